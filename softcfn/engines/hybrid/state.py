"""What the threads of one solve share: the incumbent, the assignment being worked on, and who has gained lately."""

import threading

import numpy as np

from softcfn.compiler.network import Network
from softcfn.engines.base import Settings
from softcfn.engines.hybrid import tuning
from softcfn.engines.incumbent import Incumbent, Point, saving


class SharedState(Incumbent):
    def __init__(self, network: Network, settings: Settings) -> None:
        super().__init__(network, settings)
        self.seconds = settings.budget.remaining()  # in all
        self.ended = threading.Event()
        self.budget = settings.budget.share(until=self.ended.is_set)
        self.current: Point | None = None  # which may be worse than the best
        self.finder = ""  # of the best
        self.improved_at = 0.0
        self.gains: dict[str, float] = {}  # by finder: how much it has lately improved the best
        self.error: BaseException | None = None  # raised in a worker

    def idle_seconds(self) -> float:
        return self.budget.elapsed() - self.improved_at

    def record(self, point: Point, route: str) -> bool:
        with self.lock:
            previous = self.best
            if not super().record(point, route):
                return False
            if previous is not None:
                kept = 0.5 ** (self.idle_seconds() / max(tuning.GAIN_HALF_LIFE_SHARE * self.seconds, tuning.POLL))
                self.gains = {finder: kept * gain for finder, gain in self.gains.items()}
                self.gains[route] = self.gains.get(route, 0.0) + saving(self.network, previous, point)
            self.current, self.finder, self.improved_at = point, route, self.budget.elapsed()
            return True

    def prove(self, route: str) -> None:
        super().prove(route)
        self.ended.set()

    def move(self, origin: Point, found: Point, finder: str) -> None:
        """Go on from ``found``, keeping what other workers have changed since ``origin`` if the two fit together."""
        network = self.network
        with self.lock:
            current = self.current or origin
            if current is not origin:
                changed = found.assignment != origin.assignment
                merged = self.evaluated(np.where(changed, found.assignment, current.assignment))
                if merged is not None and saving(network, current, merged) >= min(saving(network, origin, found), 0):
                    self.record(found, finder)
                    found = merged
                elif saving(network, current, found) <= 0:
                    return
            self.record(found, finder)
            self.current = found
