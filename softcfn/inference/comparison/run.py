"""One solve of a comparison."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from softcfn.inference.solution import Solution


@dataclass(frozen=True)
class Run:
    """One solve. A field is None where it does not apply; times are in seconds from the start of that solve."""

    solver: str
    measure: str
    seed: int
    status: str  # a solution's status, or "refused"
    objective: float | None = None  # None unless the hard rules hold
    bound: float | None = None
    gap: float | None = None
    violations: int | None = None  # broken elements of soft rules
    hard_violations: int | None = None
    time_to_first: float | None = None
    time_to_best: float | None = None
    seconds: float | None = None
    note: str = ""  # the route, or why the engine refused
    solution: Solution | None = field(default=None, repr=False)

    @classmethod
    def of(cls, solver: str, measure: str, seed: int, solution: Solution) -> Run:
        trace, found = solution.trace, solution.assignment is not None
        hard = sum(violation.hard for violation in solution.violations)
        return cls(
            *(solver, measure, seed, solution.status.value),
            objective=solution.objective if solution.feasible else None,
            bound=_finite(solution.bound),
            gap=_finite(solution.gap),
            violations=len(solution.violations) - hard if found else None,
            hard_violations=hard if found else None,
            time_to_first=trace[0][0] if trace else None,
            time_to_best=trace[-1][0] if trace else None,
            seconds=solution.seconds,
            note=solution.route,
            solution=solution,
        )


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
