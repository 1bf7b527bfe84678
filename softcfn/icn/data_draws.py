"""Other data like the user's, for validation at other lengths and domains."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice
from typing import Any

import numpy as np
from numpy.random import Generator

from softcfn.icn.data import first_value, holds_labels, parts_of, with_data
from softcfn.icn.domain import Domain
from softcfn.icn.sampling import patterned, verdicts_or_none
from softcfn.icn.spaces import Concept, Instance

_PROBE_ROWS, _PROBE_DRAWS = 50, 8
_BATCHES, _BATCH = 3, 5  # of draws for one length and domain
_RARE_DRAWS = 2  # of those whose sample has no solution, how many are searched for one
_AIMS, _MOST_SOLVED = (0.02, 0.1, 0.3), 0.6  # shares of solutions

_Sample = tuple[Concept, Any, Any]  # a draw, some rows and their verdicts


class DataDraws:
    """Draws data for other instances. An array has an entry per position, an entry per value, or a fixed length."""

    def __init__(self, concept: Concept, rng: Generator) -> None:
        self.concept, self.rng = concept, rng
        self.training = training = concept.instance
        data = training.setting.data
        self.labelled = {name for name, part in parts_of(training.parameter).items() if holds_labels(part)}
        self.offered = [data]
        self.data = {"p": data["p"]} if "p" in data else data
        arrays = [name for name, entries in self.data.items() if np.ndim(entries)]
        record = isinstance(training.parameter, tuple) and "p" in data  # likelier (least, most) than an array
        self.per_value = [name for name in arrays if first_value(data[name], training.domain) is not None]
        self.per_value = [] if record else self.per_value
        lengths = (training.n,) if record else (training.n, training.n - 1)
        self.per_position = [name for name in arrays if len(data[name]) in lengths]
        doubtful = [
            name for name in self.per_position if record or name in self.per_value or len(data[name]) < training.n
        ]
        self._settle(doubtful)
        self.per_value = [name for name in self.per_value if name not in self.per_position]

    def _settle(self, doubtful: list[str]) -> None:
        """Drop from ``per_position`` those of the doubtful arrays that have their length by chance.

        The last entry of an array per position means nothing for a shorter row, where that of another still matters.
        """
        candidates = self.per_position
        for count in range(len(doubtful) if self.training.n > 1 else 0, 0, -1):
            for others in combinations(doubtful, count):
                self.per_position = [name for name in candidates if name not in others]
                if all(self._last_entry_matters(name) for name in others):
                    return
        self.per_position = candidates

    def _last_entry_matters(self, name: str) -> bool:
        training = self.training
        for _ in range(_PROBE_DRAWS):
            shorter = next(self.instances(training.n - 1, training.domain))
            rows, data = patterned(shorter, _PROBE_ROWS, self.rng), dict(shorter.setting.data)
            seen = set()
            for entry in {*self._drawn(name, training.domain, np.arange(4), 1.0).tolist(), data[name][-1]}:
                data[name] = np.append(data[name][:-1], entry)
                changed = self.concept.at(n=shorter.n, parameter=with_data(training.parameter, data, training.domain))
                if (holds := verdicts_or_none(changed, rows)) is None:
                    return False
                seen.add(holds.tobytes())
            if len(seen) > 1:
                return True
        return False

    def promising(self, n: int, domain: Domain, *, tight: bool) -> Iterator[Concept]:
        """Draws in the order to try them, judged by a sample of rows.

        Where most rows are solutions, one change mends the rest and all grades look alike. So each call aims at some
        small share of solutions, and prefers draws in which every part of the data has a say.
        """
        aim = 0 if tight else self.rng.choice(_AIMS)
        draws, partial = self.instances(n, domain), []
        rare: list[_Sample] = []
        for turn in range(_BATCHES):
            sampled: list[_Sample] = []
            for instance in islice(draws, _BATCH):
                concept, rows = Concept(self.concept.predicate, instance), patterned(instance, _PROBE_ROWS, self.rng)
                if (holds := verdicts_or_none(concept, rows)) is not None and not holds.all():
                    (sampled if holds.any() else rare).append((concept, rows, holds))
            if tight and not turn and rare:
                yield rare.pop()[0]
            for concept, rows, holds in sorted(
                sampled, key=lambda draw: abs(draw[2].mean() - aim) + self._staleness(draw[0])
            ):
                idle = sum(not self._shows(name, concept, rows, holds) for name in self.data)
                if idle or holds.mean() > _MOST_SOLVED:
                    partial.append((idle + holds.mean(), concept))
                else:
                    self.offered.append(concept.instance.setting.data)
                    yield concept
        yield from (concept for _, concept in sorted(partial, key=lambda pair: pair[0]))
        yield from (concept for concept, _, _ in rare[:_RARE_DRAWS])

    def _staleness(self, concept: Concept) -> float:
        """How much a draw's numbers repeat those of earlier ones. A number that never varies passes for a constant."""
        data = concept.instance.setting.data
        numbers = [name for name, part in data.items() if not np.ndim(part)]
        shares = [np.mean([earlier.get(name) == data[name] for earlier in self.offered]) for name in numbers]
        return float(max(shares, default=0)) ** 2

    def _shows(self, name: str, concept: Concept, rows: Any, holds: Any) -> bool:
        """Whether other data in one part would make a solution of some row that is none."""
        data, domain = concept.instance.setting.data, concept.instance.domain
        if len(self.data) == 1 or name in self.labelled:
            return True
        part = data[name]
        others = [part + 1 + abs(part), part // 2] + ([np.roll(part, 1)] if np.ndim(part) else [part + 1, part - 1])
        for other in others:
            changed = concept.at(parameter=with_data(self.training.parameter, {**data, name: other}, domain))
            if (freed := verdicts_or_none(changed, rows[~holds])) is not None and freed.any():
                return True
        return False

    def instances(self, n: int, domain: Domain) -> Iterator[Instance]:
        """Endless draws. Nothing tells whether a number is a total, a time or a count, so each is scaled at random."""
        training, rng = self.training, self.rng
        longer = n / training.n
        wider = max(domain.codes[-1] - domain.codes[0], 1) / max(training.setting.high - training.setting.low, 1)
        while True:
            # Arrays of one role share their picks, so that a release date stays with its deadline.
            picks = rng.integers(0, 2**30, max(n, len(domain) + abs(domain.codes[0])))
            unit, data = int(rng.choice([1, 1, 1, 2])), {}
            for name, entries in self.data.items():
                scale = unit * float(rng.choice([1, 1, longer, wider, longer * wider, longer / wider]))
                if name in self.per_position:
                    scale = unit * float(rng.choice([1, 1, 1, 1, 0.6, wider, wider]))
                    data[name] = self._per_position(name, domain, picks[: len(entries) + n - training.n], scale)
                elif name in self.per_value:
                    size = domain.codes[-1] + 1 - (first_value(entries, training.domain) or 0)
                    data[name] = self._per_value(name, domain, picks[:size], scale, n)
                elif np.ndim(entries):
                    data[name] = np.array([self._number(name, entry, domain, longer, wider, 1) for entry in entries])
                else:
                    data[name] = self._number(name, entries, domain, longer, wider, unit)
            yield replace(training, n=n, domain=domain, parameter=with_data(training.parameter, data, domain))

    def _number(self, name: str, number: int, domain: Domain, longer: float, wider: float, unit: int) -> int:
        rng, old = self.rng, self.training.domain
        if name in self.labelled:
            return int(rng.choice(domain.codes))
        if number == len(old) > 2 and not old.is_closed and len(self.data) > 2:
            return len(domain)  # it may be the number of bins
        scale = unit * rng.choice([1, 1, 1, longer, longer, wider, longer * wider, longer / wider])
        drawn = round(number * scale * rng.choice([1, 1, 0.7, 1.4])) + int(rng.choice([-1, 0, 0, 1, 1, 2]))
        return drawn if number < 0 else max(drawn, min(int(number), 1))

    def _drawn(self, name: str, domain: Domain, picks: Any, scale: float) -> Any:
        """Some of an array's entries, scaled and jittered. Flags stay flags, and no entry falls to 0 or below anew."""
        rng, entries = self.rng, self.data[name]
        if name in self.labelled:
            return rng.choice(domain.codes, len(picks))
        drawn = entries[picks % len(entries)]
        if np.isin(entries, (0, 1)).all():
            return np.where(rng.random(len(picks)) < 0.3, 1 - drawn, drawn)
        drawn = np.round(drawn * scale).astype(np.int64) + rng.choice([-1, 0, 0, 1], len(picks))
        return np.maximum(drawn, min(entries.min(), 1))

    def _per_position(self, name: str, domain: Domain, picks: Any, scale: float) -> Any:
        entries, own = self.data[name], np.arange(len(picks))
        if name in self.labelled or np.isin(entries, (0, 1)).all():
            return self._drawn(name, domain, picks, scale)
        earlier = (entries < np.arange(len(entries))).all()  # as predecessors are, which must form no cycle
        if -1 <= entries.min() <= 0 and entries.max() < len(entries) and (earlier or self.rng.random() < 0.6):
            # These may be positions.
            backwards = (entries <= np.arange(len(entries))).all()
            reach = own + int(entries.min() == 0) if backwards else len(picks)
            return self.rng.integers(entries.min(), reach, len(picks))
        return self._drawn(name, domain, picks, scale)

    def _per_value(self, name: str, domain: Domain, picks: Any, scale: float, n: int) -> Any:
        if self.data[name].sum() == self.training.n and self.rng.random() < 0.5:  # maybe how often each value occurs
            return np.bincount(self.rng.integers(len(picks) - len(domain), len(picks), n), minlength=len(picks))
        return self._drawn(name, domain, picks, scale)
