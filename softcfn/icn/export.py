"""A network as the source of a Python module that needs only NumPy."""

import ast
import inspect
import keyword
import textwrap
from types import FunctionType, ModuleType
from typing import Any

from softcfn._support.errors import ModelError
from softcfn.expressions.label_sets import plain
from softcfn.icn.data import as_lists
from softcfn.icn.domain import Domain
from softcfn.icn.network import Network, Term
from softcfn.icn.operation import Operation, Step
from softcfn.icn.primitives import level_rows

_ENTRY = """
def {name}(values, {signature}):
    {formula!r}
    rows = np.asarray(values, dtype=object)
    if rows.ndim > 1:
        return np.array([{name}(row, domain, parameter) for row in rows])
{encode}
    x, n = np.array([list(map(int, rows))], dtype=object), len(rows)  # Python integers cannot overflow
    if n == 0:
        return 0
    s = SimpleNamespace(n=n, p=p, narrow=False)
    if domain is not None and all(value in domain for value in x[0]):  # else any use of the domain raises
        s.values = np.array(sorted(domain), dtype=object)
        s.low, s.high, s.d = s.values[0], s.values[-1], len(s.values)
{terms}
    return int({result})
"""
_ENCODE_LABELS = """\
    codes = {{label: code for code, label in enumerate(dict.fromkeys([*{labels!r}, *domain, *rows]))}}
    rows, domain, p = [codes[label] for label in rows], [codes[label] for label in domain], {parameter}"""

_READ_DATA = """
    data = {{{parts}}}
    data = {{name: np.vectorize({code}, otypes=[np.int64])(part)[()] for name, part in data.items()}}
    data = {{name: part if part.ndim else int(part) for name, part in data.items()}}"""


class _Sources:
    """Collects functions, and every function, module and constant that they refer to."""

    def __init__(self) -> None:
        self.imports = {"from types import SimpleNamespace", "import numpy as np"}
        self.definitions: dict[str, str] = {}
        self.owners: dict[str, Any] = {}

    def include(self, function: Any) -> str:
        name = function.__name__
        if self.owners.setdefault(name, function) is not function:
            raise ModelError(f"two functions named {name!r} cannot be exported together; rename yours")
        if name in self.definitions:
            return name
        try:
            tree = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
        except (OSError, TypeError, SyntaxError) as error:
            raise ModelError(f"the source of {name!r} cannot be found; define it with def in a file") from error
        if not isinstance(tree, ast.FunctionDef) or tree.name != name:
            raise ModelError(f"{name!r} cannot be exported; define it with def")
        tree.decorator_list, tree.returns = [], None
        arguments = [node for node in ast.walk(tree) if isinstance(node, ast.arg)]
        for argument in arguments:
            argument.annotation = None
        if ast.unparse(tree.body[-1]).startswith(("return distinct_count(", "return element(")):
            tree.body.pop()  # the branch for expressions
        self.definitions[name] = ast.unparse(tree)
        scope = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
        local = {node.id for node in names if isinstance(node.ctx, ast.Store)} | {a.arg for a in arguments}
        for used in sorted({node.id for node in names} & set(scope) - local - {"Array"}):
            self._include_value(used, scope[used])
        return name

    def _include_value(self, name: str, value: Any) -> None:
        if isinstance(value, ModuleType):
            self.imports.add(f"import {value.__name__} as {name}")
        elif isinstance(value, FunctionType | Operation):
            if (defined := self.include(value.function if isinstance(value, Operation) else value)) != name:
                self.definitions[name] = f"{name} = {defined}"
        else:
            self.definitions[name] = f"{name} = {_literal(value)}"

    def call(self, step: Step, operand: str) -> str:
        arguments = [kind.source(argument) for kind, argument in step.typed()]
        return f"{self.include(step.operation.function)}({', '.join([operand, 's', *arguments])})"

    def lines(self, term: Term, result: str) -> list[str]:
        sign = " + " if term.combination == "add" else " * "
        vector = sign.join(f"({self.call(step, 'x')} * 1).astype(object)" for step in term.transformations)
        reach = []
        if term.aggregation.operation.uses_reach:
            reach = [f"    s.reach = (lambda x: {vector})({self.include(level_rows)}(s).astype(object))"]
        return [
            *reach,
            f"    v = {self.call(term.aggregation, vector or 'x')} * 1",
            f"    {result} = {self.call(term.comparison, 'v')}[0]",
        ]


def _literal(value: Any) -> str:
    """Python text that rebuilds a constant."""
    text = repr(value.tolist() if hasattr(value, "tolist") else value)
    try:
        isinstance(value, range) or ast.literal_eval(text)
    except (ValueError, SyntaxError) as error:
        raise ModelError(f"{text} cannot be written as a constant in Python source") from error
    return f"np.array({text})" if getattr(value, "ndim", 0) else text


def _subscript(part: str) -> str:
    """The index in a name such as ``p['room']``, rewritten so that a saved file cannot bring code with it."""
    try:
        return "" if part == "p" else f"[{ast.literal_eval(part[2:-1])!r}]"
    except (ValueError, SyntaxError) as error:
        raise ModelError(f"{part} names no part of a parameter") from error


def python_source(network: Network, domain: Domain | None, parameter: Any, name: str) -> str:
    sources = _Sources()
    results = [f"term{index + 1}" for index in range(len(network.terms))]
    lines = [line for term, result in zip(network.terms, results, strict=True) for line in sources.lines(term, result)]
    taken = {*sources.definitions, "np", "SimpleNamespace", "values", "domain", "parameter", "rows", "x", "n", "p", "s"}
    taken.add("data")
    if not name.isidentifier() or keyword.iskeyword(name) or name in taken:
        raise ModelError(f"name must be a Python identifier that the exported code does not use; got {name!r}")
    labels, encode = domain.labels if domain else None, "    p = parameter"
    if domain and labels:
        encode = _ENCODE_LABELS.format(
            labels=labels, parameter="codes[parameter]" if domain.is_label(parameter) else "parameter"
        )
    default = plain(parameter) if domain is None or domain.parameter_code(parameter) is not None else None
    if network.parts:
        default = as_lists(parameter)
        parts = ", ".join(f"{part!r}: parameter{_subscript(part)}" for part in sorted(network.parts))
        code = "lambda entry: int(entry) if isinstance(entry, (int, np.number, np.bool_)) else codes[entry]"
        encode += _READ_DATA.format(parts=parts, code=code if labels else "int")
    entry = _ENTRY.format(
        name=name,
        signature=f"domain={_literal(domain and (labels or domain.codes))}, parameter={_literal(default)}",
        formula=network.formula(labels),
        encode=encode,
        terms="\n".join(lines),
        result=" + ".join(results) if network.join == "add" else f"max([{', '.join(results)}])",
    )
    header = "\n".join(sorted(sources.imports))
    return "\n\n\n".join([header, entry.strip(), *sources.definitions.values()]) + "\n"
