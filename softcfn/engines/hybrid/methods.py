"""Dividing the time among the kinds of neighbourhood, by what each has lately gained per second."""

import threading
from dataclasses import dataclass

from softcfn.engines.hybrid.neighbourhoods import Neighbourhood

_EXPLORING = 0.7  # the time that is spread evenly, beside 1 that follows the gains
_MEMORY = 0.9  # of a method's record, per use; it also halves per second of use


@dataclass(eq=False)
class Method:
    """A kind of neighbourhood, with its recent record."""

    name: str
    neighbourhood: Neighbourhood
    share: float = 1.0  # of the variables that the neighbourhood holds
    calls: int = 0
    gain: float = 0.0
    seconds: float = 0.01
    credit: float = 0.0  # the seconds that it is owed
    is_busy: bool = False


class Rota:
    def __init__(self, methods: list[Method]) -> None:
        self.methods, self._lock = methods, threading.Lock()

    def add(self, method: Method) -> None:
        with self._lock:
            self.methods.append(method)

    def choose(self) -> Method:
        """The method that is owed most; one that another worker is using comes last."""
        with self._lock:
            method = max(self.methods, key=lambda own: (not own.is_busy, own.credit))
            method.is_busy = True
            return method

    def note(self, method: Method, gain: float, seconds: float) -> None:
        with self._lock:
            method.calls, method.is_busy = method.calls + 1, False
            kept = min(_MEMORY, 1 - 1 / method.calls, 0.5**seconds)
            method.gain = kept * method.gain + (1 - kept) * gain
            method.seconds = kept * method.seconds + (1 - kept) * max(seconds, 1e-6)
            rates = [own.gain / own.seconds for own in self.methods]
            weights = [rate / (sum(rates) or 1.0) + _EXPLORING / len(rates) for rate in rates]
            for own, weight in zip(self.methods, weights, strict=True):
                own.credit += seconds * weight / sum(weights)
            method.credit -= seconds
