"""Learned weights: applying, showing and saving them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from os import PathLike
from typing import Any, NamedTuple

from softcfn._support.errors import ModelError
from softcfn._support.json_files import read_json, write_json
from softcfn._support.reports import Block, Report, Table, counted
from softcfn.model.problem import Problem
from softcfn.penalties.rounds import Round
from softcfn.penalties.scaling import scaled

FORMAT, VERSION = "softcfn penalties", 1


class Conflict(NamedTuple):
    """An element of a hard rule that a gold assignment breaks."""

    instance: int
    rule: str
    index: tuple[int, ...]  # type: ignore[assignment]


def conflict_blocks(conflicts: Sequence[Conflict]) -> Iterator[Block]:
    if conflicts:
        yield f"Gold breaks a hard rule in {counted(len({conflict.instance for conflict in conflicts}), 'instance')}:"
        yield Table(["instance", "rule", "at"], [(i, rule, list(at) or None) for i, rule, at in conflicts])


class Penalties(Report, Mapping[str, float]):
    """A weight for each rule name, which multiplies that rule's declared penalty."""

    def __init__(
        self,
        weights: Mapping[str, float],
        method: str | None = None,
        history: Iterable[Round] = (),
        conflicts: Iterable[Conflict] = (),
    ) -> None:
        if not isinstance(weights, Mapping):
            raise TypeError(f"weights must map rule names to numbers, not {weights!r}")
        for name, weight in weights.items():
            if not isinstance(name, str) or not isinstance(weight, Real) or not math.isfinite(weight):
                raise ModelError(f"each rule's name needs a finite number as its weight, but {name!r} has {weight!r}")
        self._weights = {name: float(weight) for name, weight in weights.items()}
        self.method, self.history, self.conflicts = method, tuple(history), tuple(conflicts)

    def __getitem__(self, name: str) -> float:
        return self._weights[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._weights)

    def __len__(self) -> int:
        return len(self._weights)

    def apply(self, target: Any) -> Any:
        """A copy of a model or a decoder with its penalties weighted; for several models, a list of copies.

        Hard rules stay hard, and a rule that has no weight here keeps its penalty.
        """
        if isinstance(target, Problem):
            return scaled(target, self._weights)
        if isinstance(target, Iterable) and not isinstance(target, str | Mapping):
            return [self.apply(each) for each in target]
        from softcfn.inference.decoder import Decoder

        if not isinstance(target, Decoder):
            raise TypeError(f"penalties apply to a model, a list of models or a decoder, not a {type(target).__name__}")
        other = object.__new__(type(target))
        vars(other).update(vars(target))  # copy.copy would pickle the rules and drop their compiled plans
        other.weights = target.weights | {
            name: before if (before := target.weights.get(name, 1.0)) == math.inf else before * weight
            for name, weight in self.items()
        }
        return other

    def blocks(self) -> Iterator[Block]:
        passes = f" in {counted(len(self.history), 'round')}" if self.history else ""
        yield f"Weights of {counted(len(self), 'rule')}" + (
            f", learned by {self.method}{passes}" if self.method else ""
        )
        yield Table(["rule", "weight"], [(name, float(f"{weight:.3g}")) for name, weight in self.items()], 100)
        yield from conflict_blocks(self.conflicts)

    def plot(self, path: str | PathLike[str] | None = None) -> Any:
        """The learning curve, as a Matplotlib figure, which is also saved if a path is given."""
        from softcfn.penalties.curve import learning_curve

        return learning_curve(self, self.history, self.method == "likelihood", path)

    def save(self, path: str | PathLike[str]) -> None:
        """Write JSON, which ``load_penalties`` reads."""
        history, conflicts = list(map(Round._asdict, self.history)), list(map(Conflict._asdict, self.conflicts))
        content = {"weights": self._weights, "method": self.method, "history": history, "conflicts": conflicts}
        write_json({"format": FORMAT, "version": VERSION, **content}, path)


def load_penalties(path: str | PathLike[str]) -> Penalties:
    """Read what ``Penalties.save`` wrote."""
    data = read_json(path)
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ModelError(f'{path} does not hold saved penalties: it lacks "format": "{FORMAT}"')
    if data.get("version") != VERSION:
        raise ModelError(f"{path} has format version {data.get('version')!r}; only version {VERSION} can be read")
    try:
        history = [_round(**entry) for entry in data.get("history", ())]
        conflicts = [
            Conflict(int(entry["instance"]), str(entry["rule"]), tuple(map(int, entry["index"])))
            for entry in data.get("conflicts", ())
        ]
        return Penalties(data["weights"], data.get("method"), history, conflicts)
    except KeyError as error:
        raise ModelError(f"{path} lacks the entry {error}") from None
    except (TypeError, ValueError, OverflowError) as error:
        raise ModelError(f"{path} is damaged: {error}") from None


def _round(weights: Any, loss: Any, margin: Any, held_out_accuracy: Any) -> Round:
    accuracy = None if held_out_accuracy is None else float(held_out_accuracy)
    return Round(dict(Penalties(weights)), float(loss), float(margin), accuracy)
