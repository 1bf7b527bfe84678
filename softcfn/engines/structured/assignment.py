"""The cheapest matching of rows to columns, by shortest augmenting paths (Jonker and Volgenant).

SciPy has this algorithm too, but a kernel cannot call it.
"""

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.gates.kinds import Floats, Ints


@inner_kernel
def cheapest_assignment(
    count: int, width: int, costs: Floats, column_of: Ints, reals: Floats, room: Ints, halt: Ints
) -> bool:
    """Give each of ``count`` rows its own column. False if that is impossible. Each room needs 3 ``width`` cells."""
    prices, distances = reals, reals[width:]
    row_of, reached_from, columns = room, room[width:], room[2 * width :]
    for column in range(width):
        prices[column], row_of[column] = 0.0, -1
    for row in range(count):
        column_of[row] = -1
    for column in range(width if count == width else 0):  # every column will be taken, so offer it to its best row
        best = 0
        for row in range(count):
            best = row if costs[row * width + column] < costs[best * width + column] else best
        prices[column] = costs[best * width + column]
        if prices[column] == np.inf:
            return False
        if column_of[best] < 0:
            column_of[best], row_of[column] = column, best
    for start in range(count):
        if column_of[start] >= 0:
            continue
        for column in range(width):
            distances[column], columns[column] = np.inf, column
        # Dijkstra's algorithm, until a free column is the nearest. The settled columns move to the end of the list.
        row, waiting, offset, least, nearest = start, width, 0.0, 0.0, 0
        while row >= 0:
            least, found = np.inf, 0
            for place in range(waiting):
                column = columns[place]
                distance = offset + costs[row * width + column] - prices[column]
                if distance < distances[column]:
                    distances[column], reached_from[column] = distance, row
                if distances[column] < least or (distances[column] == least and row_of[column] < 0):
                    least, found = distances[column], place
            if least == np.inf or halt[0]:
                return False
            waiting, nearest = waiting - 1, columns[found]
            columns[found], columns[waiting] = columns[waiting], nearest
            row = row_of[nearest]
            offset = least - (costs[max(row, 0) * width + nearest] - prices[nearest])
        for place in range(waiting, width):
            prices[columns[place]] += distances[columns[place]] - least
        while row != start:
            row = row_of[nearest] = reached_from[nearest]
            column_of[row], nearest = nearest, column_of[row]
    return True
