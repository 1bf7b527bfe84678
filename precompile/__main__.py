"""``python -m precompile`` fills this checkout's cache. Given a folder, it writes a wheel's kernels there."""

import sys
from pathlib import Path

from precompile.workers import compile_all

compile_all(Path(sys.argv[1]) if sys.argv[1:] else None)
