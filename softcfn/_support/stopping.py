"""A stop event that can also follow a condition."""

import threading
from collections.abc import Callable


class Signal(threading.Event):
    """Counts as set whenever ``condition()`` holds. Engines poll ``is_set``; ``wait`` does not see the condition."""

    def __init__(self, condition: Callable[[], object]) -> None:
        super().__init__()
        self._condition = condition

    def is_set(self) -> bool:
        return super().is_set() or bool(self._condition())
