"""``python -m softcfn``."""

import sys

from softcfn.cli import main

if __name__ == "__main__":
    sys.exit(main())
