"""The records that the kernels of sums share. A variable is named by its gate, so 0 means none."""

from typing import NamedTuple

from softcfn.gates.kinds import Flags, Floats, Ints, Records, record

# A step of a trellis reads one variable. Before it the machine is in one of ``states`` states, and a *node* is a state
# with one of ``rows`` labels of the variable before in the chain. An *arc* is a state with a label of this variable.
STEP = record(longs="first_arc first_node", integers="variable states rows")
# ``target`` is a node of the next step, or 0 if a hard term forbids the arc. Its charges end at the next arc's first.
ARC = record(integers="target first_charge")
CHARGE = record(reals="amount", longs="term")  # a soft term's value less its origin

# A base is a tree or a set of spans. Each operand takes one of ``classes`` values: a head, or absent and present. The
# weight of value c of operand i is in cell ``i * classes + c`` of the chart; a cell of 0 and a cell of 1 follow these.
SPANNING_TREE, PROJECTIVE_TREE, DISJOINT_SPANS, NESTED_SPANS = range(4)
BASE = record(integers="kind has_single_root classes cells first_operand last_operand first_rule last_rule")
# Its value at each value of the variable is listed from ``first_leaf`` on; -1 is no head. A constant has one value.
# A plain operand is its variable itself, so the two have the same values.
OPERAND = record(reals="start end", integers="variable size first_leaf is_plain")
# cells[target] = sum over j < count of cells[left + j * left_stride] * cells[right + j * right_stride]
RULE = record(integers="target left left_stride right right_stride count")
GENERATOR = record(longs="random")

ELIMINATION = "variable elimination"  # the route's name
SUMMED, OUT_OF_RANGE, INVALID, PENDING = range(4)  # statuses; invalid data have a NaN or an infinite reward


class Trellis(NamedTuple):
    """The steps and the arcs each end with one more, which marks the end."""

    steps: Records
    arcs: Records
    charges: Records
    is_live: Flags  # per node: whether an arc leads to it


class Bases(NamedTuple):
    bases: Records
    operands: Records
    leaves: Ints
    rules: Records  # a cell's rule comes after those of the cells that it reads, and a base's last gives its total


class Instance(NamedTuple):
    """Source j begins at ``starts[j]`` in the data, and in the gradient at ``gradient_starts[j]``, if not -1."""

    data: Floats
    starts: Ints
    scales: Floats  # per group of costs
    gradient: Floats  # of the log-partition
    gradient_starts: Ints
    totals: Floats  # per group: its expected cost, unscaled
    first_group: int  # the totals of earlier groups are not wanted, and may lack their scores


class Room(NamedTuple):
    """What the sums work in, beside the exact engine's workspace. Weights are numbers, or logarithms of them."""

    emissions: Floats  # per value of a variable: its weight under the terms over that variable alone
    marginals: Floats  # per value of a variable
    transitions: Floats  # the arena's tables of steps, which are turned into weights, transposed: [before, label]
    offsets: Floats  # at the place of each such table: its least cost, which has the weight 1
    betas: Floats  # per node: the weight of all ways on from it
    visits: Floats  # per node: its probability
    onward: Floats  # per arc: the weight of its label, its charges and its target
    scalings: Floats  # per step: what ``onward`` was divided by
    pairs: Floats  # the expected counts of one table's cells
    rows: Floats  # three rows of the greatest length needed, with slack: one of the weight 1, and two to work in
    expected: Floats  # per term: its value less its origin
    adjoints: Floats  # per gate: the derivative of the log-partition
    cells: Floats  # of a chart
    flows: Floats  # per cell: the probability that it is used
    generator: Records
