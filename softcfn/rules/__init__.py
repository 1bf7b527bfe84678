"""Global rules, one per file. Each is a truth value like any other, so it can be hard, soft, negated or nested."""

from softcfn.rules.all_different import all_different
from softcfn.rules.all_equal import all_equal
from softcfn.rules.base import GlobalRule
from softcfn.rules.circuit import circuit
from softcfn.rules.counting import cardinality, count, linear_sum
from softcfn.rules.cumulative import cumulative
from softcfn.rules.no_crossing import no_crossing
from softcfn.rules.no_overlap import no_overlap
from softcfn.rules.one_run_per_label import one_run_per_label
from softcfn.rules.ordered import ordered
from softcfn.rules.predicate import holds
from softcfn.rules.regular import regular
from softcfn.rules.tree import tree
from softcfn.rules.tuples import joint_score, table, table_cost

__all__ = [
    "GlobalRule",
    "all_different",
    "all_equal",
    "cardinality",
    "circuit",
    "count",
    "cumulative",
    "holds",
    "joint_score",
    "linear_sum",
    "no_crossing",
    "no_overlap",
    "one_run_per_label",
    "ordered",
    "regular",
    "table",
    "table_cost",
    "tree",
]
