"""The engine behind each name that ``solve`` takes. An engine is imported when it is first asked for."""

import functools

from softcfn._support.errors import ModelError
from softcfn.engines.base import Engine
from softcfn.engines.names import SOLVERS


@functools.cache
def engine_named(solver: str) -> Engine:
    if solver not in SOLVERS:
        raise ModelError(f"unknown solver {solver!r}; the solvers are {', '.join(map(repr, SOLVERS))}")
    if solver == "auto":
        from softcfn.engines import auto

        return auto.solve
    if solver == "local":
        from softcfn.engines import local

        return local.solve
    from softcfn.engines import integer_program

    return functools.partial(integer_program.solve, solver=solver)
