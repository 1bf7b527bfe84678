"""The model that users hold: it states a problem, and solves, evaluates and saves it."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, NoReturn

from softcfn._support.progress import is_foreground, is_watched
from softcfn.expressions import Expr
from softcfn.model.editing import Editor
from softcfn.model.problem import Problem

if TYPE_CHECKING:
    import ilp
    from softcfn.inference.solution import Solution


class Model(Editor):
    """Variables, a score, and hard and soft rules over them.

    Declare variables with ``labels``, ``bools`` and ``ints``. State rules with ``hard`` and ``soft``, and any objective
    with ``maximize`` or ``minimize``. Then call ``solve``.
    """

    # The methods import what they call, so that stating a model loads no solver and no Numba.

    def solve(self, solver: str = "auto", *, progress: bool | None = None, **options: Any) -> Solution:
        """Find the best assignment, with ``solver`` one of "auto", "cbc", "cpsat", "highs" and "local".

        Options: ``time_limit`` in seconds, ``gap`` (stop once the answer is proven within this fraction of the best),
        ``seed=0``, ``threads``, ``start`` (a solution or an assignment, possibly partial), ``iterations`` (of local
        search), ``verbose=False``, ``stop`` (a ``threading.Event``), and ``on_solution`` (called with each improving
        solution, possibly from another thread).

        After two seconds, a line on standard error shows the best value and the bound. By default that happens only
        on a terminal or in a notebook; ``progress`` turns it on or off.
        """
        from softcfn.inference.solving import solve

        if progress is None:
            progress = is_watched() and not options.get("verbose") and is_foreground()
        return solve(self, solver, progress=progress, **options)

    def solve_top(self, k: int, solver: str = "auto", *, over: Any = None, **options: Any) -> list[Solution]:
        """Up to ``k`` best solutions, best first, that differ in some variable of ``over``.

        ``over`` lists arrays of variables, parts of them, or their names; by default, all declared variables. The
        other variables take their best values in each solution.
        """
        from softcfn.inference.top import solve_top

        return solve_top(self, k, solver, over=over, **options)

    def evaluate(self, assignment: Mapping[Any, Any]) -> Solution:
        """The objective and violations of an assignment, given as values by variable name."""
        from softcfn.inference.solving import evaluate

        return evaluate(self, assignment)

    def program(self, *, reference: bool = False) -> ilp.Program:
        """The integer linear program. ``reference=True`` gives each rule its indicator z <-> rule in full."""
        from softcfn.compiler.network import compile_network
        from softcfn.engines.linear import linearize

        return linearize(compile_network(self), reference=reference, for_export=True).program

    def to_pulp(self) -> Any:
        """The integer linear program as a PuLP problem."""
        return self.program().to_pulp()

    def write(self, path: str | PathLike[str]) -> None:
        """Save the model in the format that the file's extension names."""
        from softcfn.formats import write

        write(self, path)

    def _learned_measure(self, rule: Expr) -> Expr:
        from softcfn.learning.measure import learned_measure

        return learned_measure(rule)

    def with_learned_guides(self) -> Problem:
        if not any(rule.kind == "hard" and rule.is_learned for rule in self.rules):
            return self
        from softcfn.learning.guides import with_learned_guides

        return with_learned_guides(self)

    def __iadd__(self, other: Any) -> NoReturn:
        raise TypeError("a model takes no +=; write m.hard(rule), m.soft(rule, penalty) or m.minimize(cost)")

    def __repr__(self) -> str:
        from softcfn.display import model_text

        return model_text(self)

    def _repr_html_(self) -> str:
        from softcfn.display import model_html

        return model_html(self)


def read(
    path: str | PathLike[str],
    *,
    evidence: str | PathLike[str] | bool = True,
    hard: bool = False,
    bound: int | None = None,
) -> Model:
    """The model in a .wcsp, .cfn, .uai, .cnf, .wcnf, .mps, .lp or .json file, which may also end in .gz, .xz or .bz2.

    ``evidence`` is the evidence file of a .uai network: by default NAME.uai.evid if it exists, and none for False.
    ``hard`` makes every clause of a .cnf file hard; by default each costs 1, as in MaxSAT.
    ``bound`` limits the size of the columns that an .mps or .lp file leaves unbounded.
    """
    from softcfn import formats

    model = object.__new__(Model)
    vars(model).update(vars(formats.read(path, evidence=evidence, hard=hard, bound=bound)))
    return model
