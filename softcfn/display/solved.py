"""What a display reads of a solution. ``Solution`` lies in the layer above, and shows itself through this one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:  # showing a model loads no Numba
    from softcfn.compiler.network import Network
    from softcfn.engines.base import Status
    from softcfn.gates.kinds import Floats, Ints
    from softcfn.model.violation import Violation


class Solved(Protocol):
    network: Network
    assignment: Ints | None
    status: Status
    feasible: bool
    route: str
    interrupted: bool
    seconds: float

    @property
    def objective(self) -> float | None: ...
    @property
    def bound(self) -> float | None: ...
    @property
    def by_priority(self) -> dict[int, float]: ...
    @property
    def term_values(self) -> Floats: ...
    @property
    def violations(self) -> list[Violation]: ...
    def __getitem__(self, key: Any, /) -> Any: ...
    def __iter__(self) -> Iterator[str]: ...
