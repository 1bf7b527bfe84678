"""Simulated annealing on the order of a schedule's tasks or of a tour's cities. The times follow from the order.

Set-up: ``clues`` and ``recognition`` find ``schedules`` and ``tours`` in a network. Each takes out of the ``remainder``
what its orders always keep, and so do ``derived`` and ``decisions``. ``scoring`` prices what is left.
Kernels: ``task_moves`` with ``decoding``, and ``tour_moves``; both use ``annealing``.
Control: ``search``. Only ``clues`` is quick to import, so callers ask it first.
"""

ROUTE = "local search over orders"
