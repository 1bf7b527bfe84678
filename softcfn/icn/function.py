"""A cost function: a network, the space it was learned on, and how it did."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from softcfn._support.errors import ModelError
from softcfn._support.json_files import read_json, write_json
from softcfn._support.reports import Block, Report, Table, as_text
from softcfn.expressions import Expr, Labels, as_expression, constant
from softcfn.expressions.label_sets import plain
from softcfn.icn import display, storage
from softcfn.icn.arguments import OwnValue, PerPosition
from softcfn.icn.checks import Check, Counterexample, first_counterexample, mean_error
from softcfn.icn.data import holds_labels, parts_of, read_data, same_parameter, shown
from softcfn.icn.domain import Domain, plain_rows
from softcfn.icn.export import python_source
from softcfn.icn.library import Operations
from softcfn.icn.network import Network, Term
from softcfn.icn.setting import Setting
from softcfn.icn.spaces import Space


@dataclass(frozen=True, repr=False, eq=False)
class CostFunction(Report):
    """A function from a row of values to a cost, which also runs on a model's variables.

    ``domain`` and ``parameter`` are the defaults of a call. ``checks`` holds the result on the training space, then
    on each validation space. Two functions are equal if their networks and defaults are.
    """

    network: Network
    domain: Domain | None = None
    parameter: Any = None
    checks: tuple[Check, ...] = ()
    search: str = ""  # what the search covered
    any_data: bool = False  # whether validation varied the data, so that other data may be passed even if unused
    runners_up: tuple["CostFunction", ...] = ()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, CostFunction):
            return NotImplemented
        return (self.network, self.domain) == (other.network, other.domain) and same_parameter(
            self.parameter, other.parameter
        )

    def __hash__(self) -> int:
        return hash((self.network, self.domain))

    # Building by hand

    @classmethod
    def build(
        cls,
        transformations: Any = None,
        aggregation: Any = "sum",
        comparison: Any = "C0",
        *,
        combination: str = "add",
        domain: Any = None,
        parameter: Any = None,
        operations: str | Operations = "all",
    ) -> "CostFunction":
        """A function of one term. A step is a name or ``(name, *arguments)``; several transformations make a list."""
        parts = {"aggregation": aggregation, "comparison": comparison, "combination": combination}
        term = Term.read({"transformations": transformations or [], **parts}, Operations.of(operations))
        return cls(Network((term,)), None if domain is None else Domain.of(domain), parameter)

    @classmethod
    def from_genome(cls, bits: Sequence[int] | str, *, domain: Any = None, parameter: Any = None) -> "CostFunction":
        """The paper's 29 bits: T0 to T17, multiply rather than add, sum rather than count, then C0 to C8."""
        return cls(Network.from_genome(bits), None if domain is None else Domain.of(domain), parameter)

    def replace(self, *, term: int = 0, operations: str | Operations = "all", **parts: Any) -> "CostFunction":
        """A copy in which a term has other ``transformations``, ``combination``, ``aggregation`` or ``comparison``."""
        terms = list(self.network.terms)
        old = {**vars(terms[term]), "transformations": list(terms[term].transformations)}
        if unknown := set(parts) - set(old):
            raise ModelError(f"a term has no part {unknown.pop()!r}; its parts are {', '.join(old)}")
        terms[term] = Term.read({**old, **parts}, Operations.of(operations))
        return CostFunction(Network(tuple(terms), self.network.join), self.domain, self.parameter)

    def __add__(self, other: "CostFunction") -> "CostFunction":
        if not isinstance(other, CostFunction):
            return NotImplemented
        if any(len(cost.network.terms) > 1 and cost.network.join != "add" for cost in (self, other)):
            raise ModelError("a maximum of terms cannot be added to; add the expressions that .on(x) gives")
        for mine, theirs in ((self.domain, other.domain), (self.parameter, other.parameter)):
            if mine is not None and theirs is not None and not same_parameter(mine, theirs):
                raise ModelError(f"functions with different domains or parameters cannot be added: {mine} and {theirs}")
        parameter = other.parameter if self.parameter is None else self.parameter
        return CostFunction(Network(self.network.terms + other.network.terms), self.domain or other.domain, parameter)

    def checked_on(self, *spaces: Space) -> "CostFunction":
        """A copy that reports its results on these spaces, the first standing for the training space."""
        checks = []
        for space in spaces:
            instance = space.instance
            rows = instance.domain.values_of(space.rows)
            checks.append(Check.of(space, self(rows, domain=instance.domain, parameter=instance.parameter)))
        return replace(self, checks=tuple(checks), search="", runners_up=())

    # Using

    def __call__(self, values: Any, *, domain: Any = None, parameter: Any = None) -> Any:
        """The cost of one row as an int, or of each row of an array. Rows may have any length."""
        if isinstance(values, Expr):
            raise ModelError("these are a model's variables: write cost.on(x) to get the cost as an expression")
        values = plain_rows(values)
        known = self._domain_for(values) if domain is None else self._aligned(domain)
        rows = (known or Domain(range(1))).encode(values)
        if not rows.ndim:
            raise ModelError(f"need a row of values or an array of rows; got {values!r}")
        if known is not None and (outside := known.outsiders(rows)).size:
            if domain is not None:
                raise ModelError(f"the value {known.decode(outside[:1].tolist())[0]!r} is outside the domain {known}")
            codes = None
        else:
            codes = known.codes if known else None
        *shape, n = rows.shape
        setting = self._setting(n, codes, parameter, known)
        if rows.size:
            self.network.require_entries(setting, int(rows.min()), int(rows.max()))
        costs = self.network.on_rows(rows.reshape(-1, n), setting) if n else np.zeros(shape, dtype=np.int64)
        return costs.reshape(shape) if shape else int(costs.item())

    def on(self, x: Any, *, parameter: Any = None, axis: int | None = -1) -> Expr:
        """The cost along ``axis`` as an expression, or of all the cells if that is None. The domain is x's."""
        x = as_expression(x)
        x = x.ravel() if axis is None or not x.ndim else np.moveaxis(x, axis, -1)
        if x.kind.name == "REAL":
            raise ModelError("a cost function takes whole numbers or labels, not real expressions")
        if not x.size:
            return constant(np.zeros(x.shape[:-1], dtype=np.int64))
        if isinstance(x, Labels) and self._symmetric and not self._labels:
            x = x.codes
        if isinstance(x, Labels):
            values: Sequence[Any] = x.labels
        else:
            lower, upper = x.bounds()
            values = range(int(lower.min()), int(upper.max()) + 1)
        domain = self._aligned(values)
        if domain.labels is None:
            codes = x * 1
        else:
            places, table = x.codes if isinstance(x, Labels) else x - values[0], domain.encode(list(values))
            codes = places if (table == np.arange(len(table))).all() else constant(table)[places]
        setting = self._setting(x.shape[-1], domain.codes, parameter, domain)
        self.network.require_entries(setting, setting.low, setting.high)
        return self.network(codes, setting)

    @property
    def _labels(self) -> tuple[Any, ...] | None:
        return self.domain.labels if self.domain else None

    @property
    def _symmetric(self) -> bool:
        """Whether renaming the values leaves every cost as it is."""
        return not any(step.ordered or step.names_values for step in self.network.steps())

    def _domain_for(self, values: Any) -> Domain | None:
        """The default domain, with codes for any labels in ``values`` that it lacks."""
        if self.domain is None or self.domain.labels is None:
            return self.domain
        met = [value for value in np.asarray(values, dtype=object).ravel().tolist() if not isinstance(value, list)]
        return Domain(self.domain.codes, tuple(dict.fromkeys([*self.domain.labels, *map(plain, met)])))

    def _aligned(self, values: Any) -> Domain:
        """A domain in which the labels that this function names keep their codes."""
        as_numbers = self._labels is None or (isinstance(values, range) and self._symmetric)
        domain = Domain.of(values, ordered=None if as_numbers else False)
        if domain.labels is None or (self._labels is not None and domain.labels == self._labels):
            return domain
        members, steps = domain.decode(domain.codes), list(self.network.steps())
        if self._labels is None and not self._symmetric:
            raise ModelError(
                f"this cost function is about numbers, and {members[0]!r} is a label. "
                "Learn it with the labels as its domain, or apply it to their positions (.codes)"
            )
        if not any(step.names_values for step in steps):
            return domain
        labels = tuple(dict.fromkeys([*(self._labels or ()), *members]))
        return Domain(tuple(sorted(map(labels.index, members))), labels)

    def _setting(self, n: int, codes: Sequence[int] | None, parameter: Any, domain: Domain | None) -> Setting:
        parameter, domain = self.parameter if parameter is None else parameter, domain or Domain(range(1))
        if not self.network.parts or parameter is None:
            return Setting(n, codes, self._parameter_code(parameter, domain))
        data, given, known = read_data(parameter, domain), parts_of(parameter), parts_of(self.parameter)
        for name in sorted(self.network.parts & set(given) & set(known)):
            if np.size(data[name]) and holds_labels(given[name]) != holds_labels(known[name]):
                wanted = f"labels among {domain}" if holds_labels(known[name]) else "whole numbers"
                raise ModelError(f"{name} must hold {wanted}; got {shown(given[name])}")
        return Setting(n, codes, None, data)

    def _parameter_code(self, parameter: Any, domain: Domain) -> int | None:
        code = domain.parameter_code(parameter)
        if any(step.uses_parameter for step in self.network.steps()):
            if parameter is not None and (code is None or domain.is_label(parameter) != self._names_label(parameter)):
                wanted = f"one of {domain}" if self._names_label(parameter) else "a whole number"
                raise ModelError(f"the parameter must be {wanted}; got {parameter!r}")
        elif code is None and not (
            self.parameter is None or self.any_data or same_parameter(parameter, self.parameter)
        ):
            raise ModelError(
                f"this function was learned for the parameter {shown(self.parameter)} alone; got {shown(parameter)}. "
                "Only whole numbers, labels, and arrays, tuples and dicts of them can vary"
            )
        return code

    def _names_label(self, parameter: Any) -> bool:
        return bool(self.domain and self.domain.is_label(parameter if self.parameter is None else self.parameter))

    # Reporting

    @property
    def formula(self) -> str:
        """The function as readable text."""
        return self.network.formula(self._labels)

    @property
    def genome(self) -> tuple[int, ...] | None:
        """The paper's 29 bits, or None for a function outside its space."""
        return self.network.genome

    @property
    def error(self) -> float | None:
        """The mean absolute error on the training space."""
        return mean_error(self.checks[:1])

    @property
    def validation_error(self) -> float | None:
        """The mean absolute error, averaged over the validation spaces."""
        return mean_error(self.checks[1:])

    @property
    def counterexample(self) -> Counterexample | None:
        """A row on which a check found the function unfaithful, or None."""
        return first_counterexample(self.checks)

    @property
    def faithful(self) -> bool | None:
        """Whether it was zero exactly on the solutions of every space checked; None if none was."""
        return self.counterexample is None if self.checks else None

    @property
    def alternatives(self) -> "Ranking":
        """This function and the next best, which print as a table."""
        return Ranking((self, *self.runners_up))

    def ilp_size(self, n: int | None = None, *, domain: Any = None, parameter: Any = None) -> tuple[int, int]:
        """The columns and rows of the program that minimises this cost, by default at the training size."""
        from softcfn.compiler.network import compile_network
        from softcfn.engines.linear import linearize

        if (domain := self.domain if domain is None else domain) is None:
            raise ModelError("this cost function has no domain of its own: pass domain=")
        model, x = Domain.of(domain).model(n or self._length(self.parameter if parameter is None else parameter))
        model.penalize(self.on(x, parameter=parameter))
        program = linearize(compile_network(model), for_export=True).program
        return program.n_columns, program.n_rows

    def _length(self, parameter: Any) -> int:
        """The number of positions that the data are for, or else that of the training space."""
        parts = parts_of(parameter)
        for kind, argument in (pair for step in self.network.steps() for pair in step.typed()):
            if type(kind) in (PerPosition, OwnValue) and np.ndim(entries := parts.get(kind.part(argument) or "", 0)):
                return len(entries)
        return self.checks[0].n if self.checks else 4

    def blocks(self) -> Iterator[Block]:
        yield from (self.formula, display.verdict(self.checks), display.checks_table(self.checks), self.search)

    def report(self) -> str:
        """The formula, the verdict, the result on each space, and what the search covered."""
        return as_text(self.blocks())

    def plot(self, ax: Any = None) -> Any:
        """Predicted against true cost over every space checked. Returns the Matplotlib figure."""
        return display.plot(self.formula, self.checks, ax)

    def __str__(self) -> str:
        return self.formula

    def __repr__(self) -> str:
        return f"<CostFunction {self.formula}: {display.verdict(self.checks)}>"

    # Keeping

    def to_python(self, name: str = "cost") -> str:
        """The source of a module that defines ``name(values, domain=, parameter=)`` and imports only NumPy."""
        return python_source(self.network, self.domain, self.parameter, name)

    def to_dict(self) -> dict[str, Any]:
        """The function as plain data for JSON."""
        return storage.to_dict(self.network, self.domain, self.parameter, self.checks, self.search, self.any_data)

    @classmethod
    def from_dict(cls, data: dict[str, Any], *, operations: str | Operations = "all") -> "CostFunction":
        """The function that ``to_dict`` gave. One that uses operations of your own needs them in ``operations``."""
        return cls(*storage.from_dict(data, Operations.of(operations)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the function and its results as JSON."""
        write_json(self.to_dict(), path)


class Ranking(Report, tuple[CostFunction, ...]):
    """Cost functions, best first."""

    def blocks(self) -> Iterator[Block]:
        rows = []
        for rank, cost in enumerate(self):
            size: tuple[int | None, ...] = (None, None)
            with suppress(ModelError):
                size = cost.ilp_size()
            faithful = {True: "yes", False: "no", None: None}[cost.faithful]
            errors = display.rounded(cost.error), display.rounded(cost.validation_error)
            rows.append((rank, faithful, *errors, *size, cost.formula))
        yield Table(("", "faithful", "error", "validation error", "ILP columns", "ILP rows", "formula"), rows)


def load_cost(path: str | os.PathLike[str], *, operations: str | Operations = "all") -> CostFunction:
    """Read a saved function. One that uses operations of your own needs them in ``operations``."""
    return CostFunction.from_dict(read_json(path), operations=operations)
