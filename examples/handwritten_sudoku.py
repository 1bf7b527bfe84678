"""Handwritten Sudoku, as `softcfn demo` runs it and with its options. The code to copy is softcfn/cli/sudoku.py."""

import sys

from softcfn.cli import main

if __name__ == "__main__":
    sys.exit(main(["demo", *sys.argv[1:]]))
