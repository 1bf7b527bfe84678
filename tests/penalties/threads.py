import sys
from concurrent.futures import ThreadPoolExecutor


def in_threads(work):
    """The results of four threads that do the same work, and take turns as often as Python allows."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(lambda _: work(), range(4)))
    finally:
        sys.setswitchinterval(interval)
