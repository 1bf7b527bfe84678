"""The order in which an answer is evaluated, which skips the gates that are 0 because their row is not chosen."""

import numpy as np

from softcfn.compiler.scopes import small_scopes
from softcfn.engines.structured.items import Items
from softcfn.engines.structured.layout import CONSTANT
from softcfn.engines.structured.tuning import FEWEST_SKIPPED
from softcfn.gates.kinds import AND, IS, Circuit, Ints, gate_of, is_negated, ranges


def evaluation_order(circuit: Circuit, items: Items, owners: Ints, varying: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """Divide the gates into a plan's ``of_labels``, ``by_row``, ``row_starts`` and ``varying``."""
    gates, edges, records = circuit.gates, circuit.edges, items.items
    tests = varying[(gates["op"][varying] == IS) & (owners[varying] >= 0)]
    if len(tests) < FEWEST_SKIPPED * len(records):
        return varying[:0], varying[:0], varying[:0], varying
    own = records[owners[tests]]
    places = (gates["number"][tests] - gates["lower"][own["first"]]).astype(np.int64)
    is_row = (edges["literal"][gates["start"][tests]] == 2 * own["first"]) & (own["width"] == own["size"])
    row_of = np.full(len(gates), -1)
    row_of[tests] = np.where(is_row & (places >= 0) & (places < own["rows"]), own["first_row"] + places, -1)

    scopes, counts = small_scopes(circuit, 1)
    is_early = (owners >= 0) & (counts == 1) & (records["second"][np.maximum(owners, 0)] == scopes[:, 0])
    joints = varying[(gates["op"][varying] == AND) & (owners[varying] >= 0)]
    joint, places = ranges(gates["start"][joints], gates["stop"][joints] - gates["start"][joints])
    literals = edges["literal"][places]
    is_late = ~(is_early | (owners == CONSTANT))[gate_of(literals)]
    is_guard = is_late & ~is_negated(literals) & (np.bincount(joint, is_late, len(joints)) == 1)[joint]
    is_guard &= owners[gate_of(literals)] == owners[joints[joint]]
    row_of[joints[joint[is_guard]]] = row_of[gate_of(literals[is_guard])]

    by_row = varying[row_of[varying] >= 0]
    by_row = by_row[row_of[by_row].argsort(kind="stable")]
    row_starts = row_of[by_row].searchsorted(np.arange(len(items.slots) + 1))
    return varying[is_early[varying]], by_row, row_starts, varying[~is_early[varying] & (row_of[varying] < 0)]
