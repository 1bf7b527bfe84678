"""What can go wrong in a solve."""


class RangeError(ValueError):
    """The program passes what the solver holds exactly."""


class SolverError(RuntimeError):
    """The solver is missing, failed, or gave an answer that does not check out."""
