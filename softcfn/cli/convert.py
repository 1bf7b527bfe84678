"""``softcfn convert``."""

from argparse import Namespace

from softcfn._support.errors import ModelError
from softcfn._support.reports import counted
from softcfn.cli.exit_codes import Exit
from softcfn.cli.output import print_json, progress, show
from softcfn.cli.reading import read_model


def run(options: Namespace) -> int:
    if options.target.exists() and options.target.samefile(options.file):
        raise ModelError(f"{options.target} is the file that is read; name another to write")
    model = read_model(options)
    with progress(f"Writing {options.target.name}"):
        model.write(options.target)
    variables = int(model.declared().sum())
    if options.json:
        print_json({"target": str(options.target), "variables": variables})
    else:
        show([f"Wrote {options.target}, with {counted(variables, 'variable')}."])
    return Exit.DONE
