"""Car sequencing instances, in the format of problem 1 of CSPLib (csplib.org; CC BY 4.0)."""

from typing import NamedTuple

import numpy as np

from examples.corpora.files import CorpusError, PathName, read_text


class Cars(NamedTuple):
    """Of any ``window[o]`` cars in a row, at most ``capacity[o]`` should have option ``o``."""

    capacity: np.ndarray  # per option
    window: np.ndarray  # per option
    demand: np.ndarray  # how many cars of each class are to be built
    options: np.ndarray  # whether each class has each option


def read_cars(path: PathName) -> Cars:
    try:
        cars, options, classes, *rest = map(int, read_text(path).split())
        numbers = np.array(rest, np.int64)
    except CorpusError:
        raise
    except (ValueError, OverflowError):
        raise CorpusError(f"{path} must hold whole numbers: those of cars, options and classes first") from None
    if min(cars, options, classes) < 1 or len(numbers) != 2 * options + classes * (2 + options):
        raise CorpusError(f"{path} does not list the {options} options and {classes} classes that it announces")
    capacity, window = numbers[: 2 * options].reshape(2, options)
    rows = numbers[2 * options :].reshape(classes, -1)
    if numbers.min() < 0 or window.min() < 1 or rows[:, 2:].max() > 1:
        raise CorpusError(f"{path} has a negative number, an empty window, or an option that is neither 0 nor 1")
    if rows[:, 1].sum() != cars:
        raise CorpusError(f"{path} announces {cars} cars, but its classes have {rows[:, 1].sum()}")
    return Cars(capacity, window, rows[:, 1], rows[:, 2:] == 1)
