"""Sphinx's settings. The README is the site's first page, and the API reference is written from the public names."""

import importlib
import inspect
import re
from pathlib import Path

from sphinx.ext.autodoc.mock import mock

import softcfn

project, release = "softcfn", softcfn.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc"]
html_theme, html_title, html_show_copyright = "furo", "softcfn", False
root_doc, include_patterns = "README", ["README.md", "docs/*.md"]
myst_heading_anchors = 3
default_role = "literal"
autodoc_member_order, autodoc_mock_imports = "bysource", ["torch"]
autodoc_typehints_format, python_use_unqualified_type_names = "short", True
autodoc_default_options = {"undoc-members": True}

# A public name stands under the first heading that lists the start of its module's name.
SECTIONS = {
    "Models and solutions": ("inference.model", "inference.solution", "engines", "model"),
    "Expressions": ("expressions",),
    "Rules": ("rules",),
    "Many instances": ("inference.compiled", "inference.decoder", "inference.batch"),
    "Probabilities": ("inference.probabilities",),
    "Comparing engines": ("inference.comparison",),
    "Learned cost functions": ("icn", "learning"),
    "Learned penalties": ("penalties",),
    "Explanations": ("explanations", "display"),
    "Errors": ("_support", "formats"),
}
OTHER_MODULES = ("softcfn.torch", "softcfn.icn", "ilp")
# Methods that only other parts of softcfn call.
INTERNAL = [
    "blocks",
    "cell_names",
    "check_owns",
    "declared",
    "encode",
    "numeric",
    "numpy_functions",
    "rearranged",
    "recoded",
    "rows",
    "term_values",
    "value_under",
    "variables_many",
    "with_function",
    "with_learned_guides",
]


def entry(module, name):
    value = getattr(importlib.import_module(module), name)
    if not inspect.isclass(value):
        return f".. autofunction:: {module}.{name}\n" if callable(value) else ""
    bases = "BaseException, BaseEstimator, Mapping, Module, Sequence, _MetadataRequester, str, tuple"
    options = {"members": "", "inherited-members": bases, "exclude-members": ", ".join(INTERNAL)}
    return f".. autoclass:: {module}.{name}\n" + "".join(f"   :{key}: {text}\n" for key, text in options.items())


def section(title, module, names):
    return f"\n## {title}\n\n```{{eval-rst}}\n" + "\n".join(entry(module, name) for name in names) + "```\n"


def reference():
    grouped = {title: [] for title in SECTIONS}
    for name in softcfn.__all__:
        home = getattr(softcfn, name).__module__.removeprefix("softcfn.")
        grouped[next(title for title, starts in SECTIONS.items() if home.startswith(starts))].append(name)
    yield from (section(title, "softcfn", names) for title, names in grouped.items())
    for module in OTHER_MODULES:
        yield section(f"`{module}`", module, sorted({*importlib.import_module(module).__all__} - {*softcfn.__all__}))


def complete_page(_app, name, source):
    if name == "README":  # its table of pages gives their order
        pages = dict.fromkeys(re.findall(r"^\| \[.*?\]\((docs/[\w-]+)\.md\)", source[0], re.MULTILINE))
        source[0] += "\n```{toctree}\n:hidden:\n\n" + "\n".join(pages) + "\n```\n"
    elif name == "docs/api":
        with mock(autodoc_mock_imports):
            source[0] += "".join(reference())


def write_index(app, _error):
    Path(app.outdir, "index.html").write_text('<meta http-equiv="refresh" content="0; url=README.html">\n')


def setup(app):
    app.connect("source-read", complete_page)
    app.connect("build-finished", write_index)
