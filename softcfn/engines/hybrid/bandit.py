"""A multi-armed bandit that divides the time among the kinds of neighbourhood, by their recent gains per second."""

import threading
from dataclasses import dataclass

from softcfn.engines.hybrid import tuning
from softcfn.engines.hybrid.neighbourhoods import Neighbourhood


@dataclass(eq=False)
class Arm:
    """A kind of neighbourhood, with its recent record."""

    name: str
    neighbourhood: Neighbourhood
    share: float = 1.0  # of the variables that the neighbourhood holds
    calls: int = 0
    gain: float = 0.0
    seconds: float = 0.01
    credit: float = 0.0  # the seconds that it is owed
    is_busy: bool = False


class Bandit:
    def __init__(self, arms: list[Arm]) -> None:
        self.arms, self._lock = arms, threading.Lock()

    def add(self, arm: Arm) -> None:
        with self._lock:
            self.arms.append(arm)

    def choose(self) -> Arm:
        """The arm that is owed most; one that another worker is using comes last."""
        with self._lock:
            chosen = max(self.arms, key=lambda arm: (not arm.is_busy, arm.credit))
            chosen.is_busy = True
            return chosen

    def reward(self, used: Arm, gain: float, seconds: float) -> None:
        with self._lock:
            used.calls, used.is_busy = used.calls + 1, False
            kept = min(tuning.DECAY, 1 - 1 / used.calls, 0.5**seconds)
            used.gain = kept * used.gain + (1 - kept) * gain
            used.seconds = kept * used.seconds + (1 - kept) * max(seconds, 1e-6)
            rates = [arm.gain / arm.seconds for arm in self.arms]
            weights = [rate / (sum(rates) or 1.0) + tuning.EXPLORATION / len(rates) for rate in rates]
            for arm, weight in zip(self.arms, weights, strict=True):
                arm.credit += seconds * weight / sum(weights)
            used.credit -= seconds
