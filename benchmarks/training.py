"""The loss and its backward pass: ``ConstrainedCRF`` under rules against pytorch-crf, which takes none.

Both get the same float32 batches of 32, on one thread. Compiling the rules for each length is timed apart.
"""

import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
import torchcrf

import softcfn as sc
from benchmarks.common import duration, options, print_table, timed
from examples.corpora import uner
from softcfn.torch import ConstrainedCRF

BATCH = 32


def tags_of(count: int) -> list[str]:
    return ["O", *(f"{mark}-{kind}" for kind in range(count // 2) for mark in "BI")]


def bio_and_count(m: sc.Model, y: sc.Labels) -> None:
    m.hard(sc.bio(y))
    m.soft((y == "B-0").sum() <= 2, name="at most two of a kind")


RULES = {"BIO": sc.bio, "BIO and a count": bio_and_count}


def batches(lengths: np.ndarray, tags: list[str]) -> Iterator[tuple[torch.Tensor, torch.Tensor, torch.Tensor]]:
    """Random emissions, valid tags and the mask."""
    random, decoder = np.random.default_rng(0), sc.Decoder(tags, sc.bio)
    for own in lengths:
        mask = np.arange(own.max()) < own[:, None]
        emissions, others = 2 * random.normal(size=(2, *mask.shape, len(tags))).astype(np.float32)
        gold = decoder.decode(others, mask).padded(0)
        yield torch.tensor(emissions, requires_grad=True), torch.tensor(gold), torch.tensor(mask)


def epoch(layer: Callable[..., torch.Tensor], data: list[Any]) -> None:
    for emissions, tags, mask in data:
        emissions.grad = None
        (-layer(emissions, tags, mask)).backward()


def rows(workloads: dict[str, np.ndarray], counts: list[int], repeats: int) -> Iterator[list[object]]:
    for workload, lengths in workloads.items():
        for count in counts:
            tags = tags_of(count)
            data, peer = list(batches(lengths, tags)), torchcrf.CRF(count, batch_first=True)
            plain = ConstrainedCRF(tags, batch_first=True)
            plain.load_state_dict(peer.state_dict())
            torch.testing.assert_close(plain(*data[0]), peer(*data[0]), rtol=1e-5, atol=0)
            theirs = timed(functools.partial(epoch, peer, data), repeats)[0]
            row: list[object] = [workload, count, duration(theirs / len(data))]
            for rules in RULES.values():
                work, start = functools.partial(epoch, ConstrainedCRF(tags, rules, True, n_jobs=1), data), time.time()
                work()
                first, ours = time.time() - start, timed(work, repeats)[0]
                row += [f"{duration(ours / len(data))} ({theirs / ours:.1f}x)", duration(max(first - ours, 0))]
            yield row


def main() -> None:
    arguments = options(__doc__).parse_args()
    torch.set_num_threads(1)
    documents, count = uner.read_part(arguments.data / "uner_english_ewt", "test"), 3 if arguments.quick else 8
    lengths = [len(sentence.words) for document in documents for sentence in document]
    workloads = {
        "English Web Treebank": np.random.default_rng(0).choice(lengths, (count, BATCH), replace=False),
        "40 tokens, no padding": np.full((count, BATCH), 40),
    }
    print_table(
        "Loss and backward pass, per batch",
        ["sentences", "tags", "pytorch-crf", *(column for name in RULES for column in (name, "compiling, once"))],
        rows(workloads, [9, 73] if arguments.quick else [9, 17, 37, 73], 2 if arguments.quick else 3),
    )


if __name__ == "__main__":
    main()
