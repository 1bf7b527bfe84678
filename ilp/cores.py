"""How many cores this process may use."""

from functools import cache


@cache
def usable_cores() -> int:
    """Within the process's affinity and its container's CPU quota, as they are at the first call."""
    import joblib  # slow to import, and a small solve never asks

    return int(joblib.cpu_count())
