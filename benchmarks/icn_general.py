"""Cost functions for everyday predicates: learned on 4 variables, tested on 6 to 8 against exact Hamming costs."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from statistics import mean

from benchmarks.common import duration, options, print_table, timed
from benchmarks.icn_held_out import HELD_OUT
from benchmarks.icn_predicates import DEVELOPMENT, Case
from softcfn._support.errors import ModelError
from softcfn.icn import Space, complete_space, learn_cost


def spaces_to_test(case: Case) -> list[Space]:
    spaces = []
    for n, domain in case.tests:
        with suppress(ModelError):  # no solution at this size
            spaces.append(complete_space(case.predicate, n, domain, case.test_parameter))
    return spaces


def scores(case: Case, operations: str, spaces: list[Space]) -> tuple[bool, float, float, str]:
    """Whether the learned function is faithful on the test spaces, its error there, its time, and its formula."""
    seconds, cost = timed(
        lambda: learn_cost(case.predicate, 4, case.domain, case.parameter, operations=operations, progress=False)
    )
    tested = cost.checked_on(*spaces)
    return bool(tested.faithful), mean(check.error for check in tested.checks), seconds, cost.formula


def rows(cases: Sequence[Case]) -> Iterator[list[str]]:
    ours, papers = [], []
    for case in cases:
        spaces = spaces_to_test(case)
        ours.append(scores(case, "all", spaces))
        papers.append(scores(case, "paper", spaces))
        cells = [text for found in (papers[-1], ours[-1]) for text in ("yes" if found[0] else "no", f"{found[1]:.3f}")]
        yield [case.name, *cells, duration(ours[-1][2]), f"`{ours[-1][3]}`"]
    totals = [
        text
        for found in (papers, ours)
        for text in (f"{sum(one[0] for one in found)} of {len(found)}", f"{mean(one[1] for one in found):.3f}")
    ]
    yield ["**all**", *totals, f"at most {duration(max(one[2] for one in ours))}", ""]


def main(argv: Sequence[str] | None = None) -> None:
    parser = options(__doc__)
    parser.add_argument("--only", choices=["development", "held-out"], help="one of the two lists")
    arguments = parser.parse_args(argv)
    header = ["predicate", "paper: faithful", "paper: error", "faithful", "error", "time", "function"]
    for title, cases in (("development", DEVELOPMENT), ("held-out", HELD_OUT)):
        if arguments.only in (None, title):
            print_table(f"The {title} predicates", header, rows(cases[:2] if arguments.quick else cases))


if __name__ == "__main__":
    main()
