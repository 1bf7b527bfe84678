"""The model that the options name."""

from argparse import Namespace

from softcfn.cli.output import progress
from softcfn.inference.model import Model, read


def read_model(options: Namespace) -> Model:
    with progress(f"Reading {options.file.name}"):
        return read(options.file, evidence=options.evidence, hard=options.hard, bound=options.bound)
