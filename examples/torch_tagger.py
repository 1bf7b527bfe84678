"""Train a small LSTM to find names through a CRF with rules, beside the same network with pytorch-crf's layer.

PATH is the folder of Universal NER English EWT, with a *dev.iob2 file to train on and a *test.iob2 file.
It needs two more packages: pip install torch pytorch-crf
"""

import argparse
import time
import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
import torchcrf
from torch import nn
from torch.nn.utils.rnn import pad_sequence

import softcfn as sc
from examples.corpora import uner
from examples.corpora.files import run
from examples.corpora.hmm import Tagged, shape
from softcfn.torch import ConstrainedCRF

BUCKETS, WIDTH, BATCH = 2**14, 64, 32


def rules(m: sc.Model, y: sc.Labels) -> None:
    m.hard(sc.bio(y), name="BIO")
    starts = y.isin([f"B-{kind}" for kind in uner.TYPES])
    m.soft((y[:-1] != "O").implies(~starts[1:]), name="names do not touch")
    m.soft(starts.sum() <= 2, name="at most two names")


LAYERS: dict[str, Callable[[], nn.Module]] = {
    "pytorch-crf": lambda: torchcrf.CRF(len(uner.TAGS), batch_first=True),
    "with rules": lambda: ConstrainedCRF(uner.TAGS, rules, batch_first=True),
}


class Batch(NamedTuple):
    features: torch.Tensor
    tags: torch.Tensor
    mask: torch.Tensor


def features(word: str) -> list[int]:
    parts = [word.lower(), word[:3].lower(), word[-3:].lower(), shape(word)]
    return [zlib.crc32(f"{number} {part}".encode()) % BUCKETS for number, part in enumerate(parts)]


def batches(sentences: Sequence[Tagged]) -> list[Batch]:
    """Sentences of like length share a batch."""
    ordered, made = sorted(sentences, key=lambda sentence: len(sentence.words)), []
    for start in range(0, len(ordered), BATCH):
        chosen = ordered[start : start + BATCH]
        rows = [torch.tensor(list(map(features, words))) for words, _ in chosen]
        tags = pad_sequence([torch.tensor(list(map(uner.TAGS.index, tags))) for _, tags in chosen], True, -1)
        made.append(Batch(pad_sequence(rows, batch_first=True), tags, tags >= 0))
    return made


class Tagger(nn.Module):
    def __init__(self, layer: Callable[[], nn.Module]) -> None:
        super().__init__()
        self.embedding, self.dropout = nn.Embedding(BUCKETS, WIDTH // 4), nn.Dropout(0.3)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.lstm = nn.LSTM(WIDTH, WIDTH // 2, batch_first=True, bidirectional=True)
        self.output = nn.Linear(WIDTH, len(uner.TAGS))
        self.crf = layer()

    def forward(self, batch: Batch) -> torch.Tensor:
        hidden, _ = self.lstm(self.dropout(self.embedding(batch.features).flatten(2)))
        return self.output(self.dropout(hidden))


def fit(tagger: Tagger, train: Sequence[Batch], epochs: int) -> float:
    """Returns the seconds that it took."""
    optimizer = torch.optim.Adam(tagger.parameters(), 0.01)
    start = time.perf_counter()
    for _ in range(epochs):
        for number in torch.randperm(len(train)).tolist():
            batch = train[number]
            optimizer.zero_grad()
            loss = -tagger.crf(tagger(batch), batch.tags, batch.mask, reduction="mean")
            loss.backward()
            optimizer.step()
    return time.perf_counter() - start


def measured(tagger: Tagger, test: Sequence[Batch]) -> tuple[float, int]:
    """The F1 score over names, and the number of sentences whose tags are no valid BIO."""
    right = total = invalid = 0
    for batch in test:
        for codes, gold in zip(tagger.crf.decode(tagger(batch), batch.mask), batch.tags.tolist(), strict=True):
            tags, truth = ([uner.TAGS[code] for code in own[: len(codes)]] for own in (codes, gold))
            found, names = uner.entities(tags), uner.entities(truth)
            right, total = right + len(found & names), total + len(found) + len(names)
            invalid += any(tags[first].startswith("I") for first, _, _ in found)
    return 2 * right / max(total, 1), invalid


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", metavar="PATH")
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args(argv)
    train, test = (
        batches([sentence for document in uner.read_part(arguments.path, part) for sentence in document])
        for part in ("dev", "test")
    )
    print(f"{'layer':12}{'F1':>8}{'invalid':>9}{'seconds':>9}")
    for name, layer in LAYERS.items():
        torch.manual_seed(arguments.seed)
        tagger = Tagger(layer)
        seconds = fit(tagger, train, arguments.epochs)
        f1, invalid = measured(tagger.eval(), test)
        print(f"{name:12}{f1:8.1%}{invalid:9}{seconds:9.1f}", flush=True)
    print(sc.Penalties(tagger.crf.decoder().weights))


if __name__ == "__main__":
    run(main)
