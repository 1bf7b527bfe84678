"""The arrays of a search on cost tables, which kernels get as ``t``. A variable's least value counts as 0."""

from typing import Any, NamedTuple

from softcfn.engines.local.layout import record

SOFT, HARD = 0, 1

# Its scope is ``slots[first:last]``, and its cost now is ``entries[at]``; its least entry is 0.
# Constraint weighting raises its ``weight`` above its ``base``.
# ``place`` is one more than its place in the list of the tables of its kind that now cost something.
TABLE = record(f8="weight base", i4="at start first last place kind")
SLOT = record(i4="variable stride table")
# ``prices[price + v]`` is the weighted cost of its tables if it took the value v. Its slots are ``uses[first:last]``.
# ``member`` is one more than its place in the block.
VARIABLE = record(i8="moved", i4="value size price first last member", i1="listed unsaved")
SIDE = record(f8="cost best", i8="count")  # per kind of table
# ``hot`` and ``cold`` bound the noise of a block, and ``slack`` is the temperature at which a worse result is kept.
# A block has at most ``block_size`` variables, and messages of ``block_limit`` entries.
SIZES = record(
    f8="tolerance hot cold slack",
    i8="variable_count table_count entry_count listed_count unsaved_count improvements journal_size "
    "block_size block_limit cursor",
)
# A variable in a block. ``load`` is log2 of the table that eliminating it takes; ``turn`` is -1 until its fate is set,
# and -2 if it stays fixed. ``bucket`` heads a list of factors, and ``axis`` is one more than its place in ``axes``.
MEMBER = record(f8="load bits noise", i4="variable turn bucket axis choice")
FACTOR = record(i4="start first last next")  # its scope is ``parts[first:last]``, whose variables are members
AXIS = record(i4="member size digit stride")


class Tables(NamedTuple):
    run: Any  # the RUN of the search's walker
    sizes: Any
    sides: Any
    tables: Any
    variables: Any
    prices: Any
    costly: Any  # the soft tables that now cost something, and from ``table_count`` on, the hard ones
    listed: Any  # the variables that may have a cheaper value
    unsaved: Any
    best: Any
    entries: Any  # those of the tables, then room for the messages of an elimination
    slots: Any
    uses: Any
    members: Any
    adjacent: Any  # a square of flags over the members
    order: Any
    journal: Any  # the changes since the last noisy block, as slots whose stride is the old value
    factors: Any
    parts: Any
    axes: Any
