"""Learn cost functions from predicates, choose among them, and use them in models.

python -m examples.learn_cost [--cora PATH] [--plot FILE]
"""

import argparse
from collections.abc import Sequence
from itertools import combinations, groupby
from pathlib import Path

import numpy as np

import softcfn as sc
from examples.corpora import cora
from examples.corpora.files import CorpusError


def no_overlap(starts: Sequence[int], length: int) -> bool:
    return all(abs(a - b) >= length for a, b in combinations(starts, 2))


def each_field_once(fields: Sequence[str]) -> bool:
    return len(list(groupby(fields))) == len(set(fields))


def scheduling(plot: Path | None) -> None:
    """Learn on three tasks; then move as few of ten as is worth it."""
    paper = sc.learn_cost(no_overlap, n=3, domain=range(1, 9), parameter=2, operations="paper")
    cost = sc.learn_cost(no_overlap, n=3, domain=range(1, 9), parameter=2)
    print(f"With the paper's operations:\n{paper!r}\n\nWith all operations:\n{cost.report()}\n")
    if plot:
        cost.plot().savefig(plot)

    wished = np.array([1, 2, 3, 9, 10, 10, 20, 21, 30, 33])
    m = sc.Model()
    starts = m.ints(10, 1, 35, name="start")
    m.minimize(abs(starts - wished).sum())
    m.soft(sc.no_overlap(starts, 3), 2.5, measure=cost.on(starts, parameter=3), name="no overlap")
    solution = m.solve(time_limit=10)
    print(f"wished  {wished.tolist()}: {cost(wished, domain=range(1, 36), parameter=3)} tasks in the way")
    print(f"planned {solution[starts].tolist()}\n{solution}")


def bins_hold(bins: np.ndarray, data: dict) -> bool:
    return np.bincount(bins, data["sizes"]).max() <= data["capacity"]


def packing() -> None:
    """Learn on four items; then pack twelve others, moving as few as possible out of overloaded bins."""
    cost = sc.learn_cost(bins_hold, n=4, domain=range(3), parameter={"sizes": np.array([3, 1, 4, 2]), "capacity": 5})
    data = {"sizes": np.array([7, 5, 6, 4, 3, 8, 2, 5, 4, 6, 3, 2]), "capacity": 15}
    packed = np.array([0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 3])
    print(f"\n{cost!r}\n{packed.tolist()}: {cost(packed, domain=range(4), parameter=data)} items must leave their bins")

    m = sc.Model()
    bins = m.ints(12, 0, 3, name="bin")
    m.minimize((bins != packed).sum())
    m.penalize(cost.on(bins, parameter=data), 10.0)
    repacked = m.solve(time_limit=10)[bins]
    print(f"{repacked.tolist()}: loads {np.bincount(repacked, data['sizes']).astype(int).tolist()}")


def citations(path: Path) -> None:
    """Grade "each field appears once" by a function learned over four tokens, and tag citations with it."""
    learned = sc.learn_cost(each_field_once, n=4, domain=cora.FIELDS)
    print(f"\nEach field appears once:\n{learned.alternatives}\n")
    cost = min((one for one in learned.alternatives if one.faithful), key=lambda one: one.ilp_size(20))
    print(f"The faithful function with the smallest program is {cost}")
    for row in ("author title title date", "author title author date", "author title author title date author"):
        print(f"  {row}: {cost(row.split())}")

    train, test = cora.split(cora.read_citations(path), size=20, seed=0)
    hmm = cora.train_hmm(train)
    for title, measure in (("no rule", None), ("0-1 penalty", lambda y: None), ("learned cost", cost.on)):
        right = broken = 0
        for words, gold in test:
            m = cora.citation_model(words, hmm.scores(words), hmm.transitions, penalty=None)
            y = m.variable("field").array
            if measure:
                m.soft(sc.one_run_per_label(y), 4.0, measure=measure(y))
            fields = m.solve(time_limit=5)[y]
            right, broken = right + (fields == gold).sum(), broken + (not each_field_once(fields))
        accuracy = right / sum(len(words) for words, _ in test)
        print(f"{title:13} token accuracy {accuracy:.1%}; {broken} of {len(test)} citations repeat a field")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cora", type=Path, help="the Cora citations, to add the tagging example")
    parser.add_argument("--plot", type=Path, help="where to save a picture of predicted against true cost")
    arguments = parser.parse_args(argv)
    scheduling(arguments.plot)
    packing()
    if arguments.cora:
        try:
            citations(arguments.cora)
        except (CorpusError, OSError) as error:
            parser.error(str(error))


if __name__ == "__main__":
    main()
