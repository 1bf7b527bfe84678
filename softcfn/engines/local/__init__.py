"""Local search on a network's circuit: constraint weighting to become feasible, simulated annealing to improve.

Set-up: ``landscape``, through ``domains`` and ``lowering``, fills the arrays of ``layout``.
Kernels: ``steps`` draws a move from ``moves`` at a variable found by ``blame``, and ``incremental`` evaluates it.
Control: ``portfolio`` runs a ``worker`` per core, whose ``strategy`` gives turns to methods that drive its ``walker``.
``tables`` and ``rows`` add methods for networks of small terms, and for arrays whose rules lie along rows.
``walk`` alternates between the network's portfolio and those of the versions that ``hardening`` makes.
"""

from softcfn.engines.local.walk import Walk, first_answer, solve

__all__ = ["Walk", "first_answer", "solve"]
