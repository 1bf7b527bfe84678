"""Cost functions for predicates with data: learned on 4 or 5 variables, tested on 6 to 12 with other data."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from statistics import mean

from benchmarks.common import duration, options, print_table, timed
from benchmarks.icn_data_held_out import HELD_OUT
from benchmarks.icn_data_predicates import DEVELOPMENT, DataCase, Draw
from softcfn._support.errors import ModelError
from softcfn.icn import Space, complete_space, learn_cost


def drawn_space(case: DataCase, n: int, domain: range, first_seed: int) -> Space:
    """The complete space for the first data that leave both solutions and other rows."""
    for seed in range(first_seed, first_seed + 20):
        with suppress(ModelError):
            return complete_space(case.predicate, n, domain, case.data(Draw(n, domain, seed)))
    raise ValueError(f"no data make {case.name!r} a rule on {n} variables")


def rows(cases: Sequence[DataCase]) -> Iterator[list[str]]:
    results = []
    for case in cases:
        (n, domain), *tests = case.shapes
        data = drawn_space(case, n, domain, 0).instance.parameter
        seconds, cost = timed(lambda: learn_cost(case.predicate, n, domain, data, progress=False))  # noqa: B023
        tested = cost.checked_on(*(drawn_space(case, *shape, 100) for shape in tests))
        error = mean(check.error for check in tested.checks)
        results.append((tested.faithful, error, seconds))
        yield [case.name, "yes" if tested.faithful else "no", f"{error:.3f}", duration(seconds), f"`{cost}`"]
    faithful, errors, times = zip(*results, strict=True)
    yield ["**all**", f"{sum(faithful)} of {len(cases)}", f"{mean(errors):.3f}", f"at most {duration(max(times))}", ""]


def main(argv: Sequence[str] | None = None) -> None:
    parser = options(__doc__)
    parser.add_argument("--only", choices=["development", "held-out"], help="one of the two lists")
    arguments = parser.parse_args(argv)
    for title, cases in (("development", DEVELOPMENT), ("held-out", HELD_OUT)):
        if arguments.only in (None, title):
            header = ["predicate", "faithful", "error", "time", "function"]
            print_table(f"The {title} predicates with data", header, rows(cases[:2] if arguments.quick else cases))


if __name__ == "__main__":
    main()
