"""Where the next models of a batch are solved, and how many at once, going by how long the latest ones took."""

from collections import deque
from typing import Any, Literal

from softcfn.model.problem import Problem

Place = Literal["loop", "threads", "processes"]

# Seconds per model. Solvers release the interpreter lock, so threads suit slow models; Python's work needs processes.
_WORTH_SENDING, _WORTH_A_THREAD, _SOLVER_BOUND = 1.5e-3, 4e-3, 0.1
_PROCESS_START = 2.0  # seconds until new processes have loaded the kernels
TASK = 0.05  # seconds of work that are sent at once
_ROUND = 1.0  # seconds of work that are read ahead of the results
_MOST_AHEAD = 1024  # models per job
_LOCAL_OPTIONS = ("stop", "on_solution", "start", "verbose")  # these may refer to objects of this process
_SMALL_MODEL = 20_000  # gates


class Pacing:
    """``total`` is the number of models, or 0 if that is not known."""

    def __init__(self, jobs: int, total: int, solver: str, options: dict[str, Any]) -> None:
        self._jobs, self._total = jobs, total
        self._may_be_quick = solver == "auto" and options.get("time_limit") is None
        self._may_be_sent = all(options.get(name) is None or options[name] is False for name in _LOCAL_OPTIONS)
        self._latest: deque[float] = deque(maxlen=64)  # seconds
        self._work, self._done = 0.0, 0
        self._has_processes = False

    def note(self, seconds: float) -> None:
        if self._done:  # the first model pays for loading the engine
            self._latest.append(seconds)
            self._work += seconds
        self._done += 1

    def _pace(self) -> float:
        return max(sum(self._latest) / len(self._latest), 1e-6) if self._latest else _SOLVER_BOUND

    def round_size(self) -> int:
        return min(max(int(self._jobs * _ROUND / self._pace()), 8 * self._jobs), _MOST_AHEAD * self._jobs)

    def task_size(self, count: int) -> int:
        """How many of ``count`` models to send at once."""
        return max(1, min(int(TASK / self._pace()), count // (2 * self._jobs)))

    def place(self, model: Problem) -> Place:
        if self._jobs == 1:
            return "loop"
        if not self._latest:
            return "loop" if self._may_be_quick and size(model) < _SMALL_MODEL else "threads"
        pace = self._pace()
        ahead = pace * (self._total - self._done) if self._total else self._work
        in_python = pace < _SOLVER_BOUND or (isinstance(model, Problem) and bool(model.tape.predicates))
        pays = self._has_processes or ahead * (1 - 1 / self._jobs) > 2 * _PROCESS_START
        if pace > _WORTH_SENDING and in_python and pays and self._may_be_sent:
            self._has_processes = True
            return "processes"
        return "threads" if pace > _WORTH_A_THREAD else "loop"


def size(model: Problem) -> int:
    return model.tape.gate_count if isinstance(model, Problem) else 0
