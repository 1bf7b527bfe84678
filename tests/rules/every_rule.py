"""A model with each global rule of the first release under each measure."""

import softcfn as sc


def model_with_every_rule():
    m = sc.Model()
    x, y, b = m.ints(4, 0, 3, name="x"), m.labels(4, ["O", "B-X", "I-X"], name="y"), m.bools(4, name="b")
    rules = {
        "all_different": sc.all_different(x),
        "all_different, ignoring": sc.all_different(y, ignore=["O"]),
        "all_different, far apart": sc.all_different(x[:3] * 1000),
        "all_equal": sc.all_equal(y),
        "ordered": sc.ordered(x),
        "no_overlap": sc.no_overlap(x, [1, 2, 0, 1]),
        "no_overlap, negated": ~sc.no_overlap(3 * x[:3], 2),
        "no_overlap, optional": sc.no_overlap(x, 2, present=b),
        "no_overlap, present by a comparison": sc.no_overlap(x[:3], 5, present=x[1:] >= 1),
        "no_overlap, in halves": sc.no_overlap(x[:3], [0.5, 1.5, 1.25]),
        "no_overlap, fixed": sc.no_overlap([0, 1, 2, 2], [3, 3, 0, 1], present=b),
        "linear_sum": sc.linear_sum(x, 5),
        "cardinality": sc.cardinality(y, {"O": (1, 2), "B-X": 1}),
        "table": sc.table(x[:3], [(0, 1, 2), (3, 3, 1)]),
        "regular": sc.regular(y, {(0, "O"): 0, (0, "B-X"): 1, (1, "I-X"): 0}, 0, [0]),
        "one_run_per_label": sc.one_run_per_label(y),
        "bio": sc.bio(y).all(),
        "holds": sc.holds(lambda v: v.sum() % 3 == 0, x),
    }
    for name, rule in rules.items():
        for measure in (None, "amount", "hamming", 2 * x[0]):
            m.soft(rule, 1.5, measure=measure, name=f"{name}: {measure if not isinstance(measure, sc.Expr) else 'x'}")
    m.penalize(sc.table_cost(x[:2], {(0, 1): 2.5}, default=1), name="table_cost")
    return m
