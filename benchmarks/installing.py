"""Building the wheel, and the first process after installing it, with no home folder and no cache to write to."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import duration, options, print_table, timed

ROOT = Path(__file__).parents[1]


def rows(folder):
    site = folder / "site"
    install = [sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-deps", "--target", site, ROOT]
    yield "Build and install", duration(timed(lambda: subprocess.run(install, check=True, capture_output=True))[0]), ""
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text(encoding="utf-8"), re.S | re.M)
    commands = {
        "The README's first example": ["-c", blocks[0]],
        "With its learned cost and comparison": ["-c", "".join(blocks)],
        "`softcfn demo`": ["-m", "softcfn", "demo"],
    }
    for number, (title, arguments) in enumerate(commands.items()):
        temporary = folder / str(number)
        temporary.mkdir()
        variables = {"PYTHONPATH": str(site), "HOME": os.devnull, "TMPDIR": str(temporary)}

        def run(arguments=arguments, variables=variables):
            subprocess.run([sys.executable, *arguments], cwd=folder, env=variables, check=True, capture_output=True)

        yield title, duration(timed(run)[0]), duration(timed(run, 3)[0])
    assert all(path.parent.name == "compiled" for path in site.rglob("*.kernel")), "a kernel was compiled"


if __name__ == "__main__":
    options(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print_table("Installing and starting", ["Step", "First process", "A later one"], rows(Path(scratch)))
