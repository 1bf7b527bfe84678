"""Marginals of dependency trees with a single root, beside torch-struct and SuPar.

Each library gets batches of 32 sentences in float32, in its own layout, and returns the probability of every arc.
"""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

import softcfn as sc
from benchmarks.common import duration, options, print_table, timed

BATCH = 32
LENGTHS = {"10": (10, 10), "25": (25, 25), "5 to 40": (5, 40), "40": (40, 40), "100": (100, 100)}
Run = tuple[Callable[[], Any], Callable[[Any, int, int], Any]]  # the work, and a sentence's [word, head] in its result


def ours(scores: np.ndarray, lengths: np.ndarray, projective: bool, threads: int) -> Run:
    def build(m: sc.Model, scores: np.ndarray) -> None:
        heads = m.labels(len(scores), range(len(scores) + 1), name="heads")
        m.maximize(heads.score(scores))
        m.hard(sc.tree(heads, projective))

    parser = sc.compile(build, n_jobs=threads)
    instances = [{"scores": table[:n, : n + 1].copy()} for table, n in zip(scores, lengths, strict=True)]
    return lambda: parser.marginals_many(instances)["heads"], lambda found, number, _: found[number]


def _gradient(log_partitions: Callable[[torch.Tensor], torch.Tensor], table: torch.Tensor) -> torch.Tensor:
    """The peers' own ``marginals`` do this too, but also build a graph for second derivatives, which is slower."""
    leaf = table.detach().requires_grad_()
    return torch.autograd.grad(log_partitions(leaf).sum(), leaf)[0]


def torch_struct(scores: np.ndarray, lengths: np.ndarray, projective: bool) -> Run:
    """Its scores are by [head, word], with those of the root on the diagonal."""
    from torch_struct import DependencyCRF, NonProjectiveDependencyCRF

    table, words = torch.tensor(scores[:, :, 1:]).transpose(1, 2).contiguous(), np.arange(scores.shape[1])
    table[:, words, words] = torch.tensor(scores[:, :, 0])
    given = None if lengths.min() == len(words) else torch.tensor(lengths)

    def read(found: torch.Tensor, number: int, n: int) -> np.ndarray:
        arcs = found[number, :n, :n].detach().numpy().T
        return np.column_stack([arcs.diagonal(), arcs * (1 - np.eye(n))])

    if projective:
        return lambda: _gradient(lambda leaf: DependencyCRF(leaf, given, multiroot=False).partition, table), read
    return lambda: NonProjectiveDependencyCRF(table, given, multiroot=False).marginals, read


def supar(scores: np.ndarray, lengths: np.ndarray, projective: bool) -> Run:
    """Its scores are by [word, head], with a row for the root."""
    from supar.structs import DependencyCRF, MatrixTree

    table, given = torch.tensor(np.pad(scores, [(0, 0), (1, 0), (0, 0)])), torch.tensor(lengths)
    kind = DependencyCRF if projective else MatrixTree

    def work() -> torch.Tensor:
        return _gradient(lambda leaf: kind(leaf, given, multiroot=False).log_partition, table)

    return work, lambda found, number, n: found[number, 1 : n + 1, : n + 1].numpy()


def rows(threads: int, quick: bool) -> Iterator[list[str]]:
    rng = np.random.default_rng(0)
    for projective in (False, True):
        for name, (least, most) in list(LENGTHS.items())[: 2 if quick else None]:
            lengths = np.append(rng.integers(least, most + 1, BATCH - 1), most)
            scores = rng.normal(size=(BATCH, most, most + 1)).astype(np.float32)
            runs = [ours(scores, lengths, projective, threads)]
            runs += [peer(scores, lengths, projective) for peer in (torch_struct, supar)]
            seconds, answers = [], []
            for work, read in runs:
                once, _ = timed(work, 2 if most < 100 or not seconds else 1)
                best, found = timed(work, int(np.clip(0.3 / once, 1, 200)))
                seconds.append(best)
                answers.append(np.concatenate([read(found, *pair).ravel() for pair in enumerate(lengths)]))
            error = max(np.abs(answer - answers[0]).max() for answer in answers[1:])
            ratio = f"{min(seconds[1:]) / seconds[0]:.1f}x"
            yield ["projective" if projective else "any", name, *map(duration, seconds), ratio, f"{error:.0e}"]


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--threads", type=int, default=1, help="for every library")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    warnings.filterwarnings("ignore", module="torch")  # the peers' distributions declare no constraints
    header = ["Trees", "Words", "softcfn", "torch-struct", "SuPar", "Against the faster", "Largest difference"]
    print_table(f"Marginals of {BATCH} trees", header, rows(arguments.threads, arguments.quick))
