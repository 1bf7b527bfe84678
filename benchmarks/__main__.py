"""Run every benchmark, each in a process of its own."""

import subprocess
import sys

from benchmarks.common import options

BENCHMARKS = (
    "building",
    "decoding",
    "trees",
    "local_search",
    "scheduling",
    "scheduling_quality",
    "routing",
    "rostering",
    "auto",
    "toulbar2",
    "beliefs",
    "spans",
    "reading",
    "icn_paper",
    "icn_general",
    "icn_data",
    "learned_guides",
    "marginals",
    "penalties",
    "penalties_recovery",
    "unlabelled",
    "training",
    "conflicts",
    "interfaces",
    "installing",
)

options(__doc__).parse_args()
failed = []
for name in BENCHMARKS:
    print(f"\n## benchmarks.{name}", flush=True)
    if subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *sys.argv[1:]]):
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
