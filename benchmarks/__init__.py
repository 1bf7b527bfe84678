"""Speed and memory measurements. Each module runs with ``python -m benchmarks.<name>``."""
