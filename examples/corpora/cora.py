"""Citations whose tokens are labelled with their fields, from the Cora project (Andrew McCallum and colleagues)."""

import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import softcfn as sc
from examples.corpora.files import CorpusError, PathName, located, numbered_lines
from examples.corpora.hmm import Hmm, Tagged

FIELDS = "author booktitle date editor institution journal location note pages publisher tech title volume".split()  # noqa: SIM905

_MONTHS = (
    r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sept?(ember)?|oct(ober)?|(nov|dec)(ember)?"
)
# A rule's name, the tokens that it is about, and the fields that they should have.
KEYWORDS = {
    "a year is a date": (r"(19|20)\d\d[a-z]?", ["date"]),
    "a month is a date": (_MONTHS, ["date"]),
    "pp is pages": (r"pp|pages?", ["pages"]),
    "vol is a volume": (r"vol|volume", ["volume"]),
    "ed is an editor": (r"eds?|editors?", ["editor"]),
    "proc is a book title": (r"proc|proceedings|conf|conference|symposium|workshop", ["booktitle"]),
    "trans is a journal": (r"journal|trans|transactions", ["journal"]),
    "report is tech": (r"tech|technical|report|thesis", ["tech"]),
    "univ is an institution": (r"university|univ|institute|department|dept|laboratory", ["institution"]),
    "press is a publisher": (
        r"press|publishers?|publishing|springer|verlag|wiley|kaufmann|wesley|prentice",
        ["publisher"],
    ),
    "to appear is a note": (r"note|submitted|appear", ["note"]),
    "quotes mark a title": (r'["`]', ["title"]),
}
_TOKEN, _TAG = re.compile(r"\w+|[^\w\s]"), re.compile(r"<(/?\w+)>")


def read_citations(path: PathName) -> list[Tagged]:
    """One citation a line, as ``<author> A. Cau. </author> <title> ...``. Punctuation marks become tokens."""
    path = located(path, "tagged_references.txt")
    citations = [_citation(place, line) for place, line in numbered_lines(path) if line]
    if not citations:
        raise CorpusError(f"{path} holds no citations")
    return citations


def _citation(place: str, line: str) -> Tagged:
    citation, field = Tagged([], []), None
    for number, piece in enumerate(_TAG.split(line)):
        if number % 2 == 0 and field:
            words = _TOKEN.findall(piece)
            citation.words.extend(words)
            citation.tags.extend([field] * len(words))
        elif number % 2 == 0:
            if re.search(r"\w", piece):  # the corpus has stray full stops between fields
                raise CorpusError(f"{place}: {piece.strip()[:40]!r} is outside any <field> ... </field>")
        elif piece.lstrip("/") not in FIELDS:
            raise CorpusError(f"{place}: unknown field <{piece}>; the fields are {', '.join(FIELDS)}")
        elif piece == f"/{field}" or (field is None and piece in FIELDS):
            field = None if field else piece
        else:
            raise CorpusError(f"{place}: <{piece}> comes " + (f"before </{field}>" if field else "without its start"))
    if field or not citation.words:
        raise CorpusError(f"{place}: " + (f"</{field}> is missing" if field else "the citation has no text"))
    return citation


def split(citations: Sequence[Tagged], size: int, seed: int) -> tuple[list[Tagged], list[Tagged]]:
    """``size`` training citations and a fifth of the corpus for testing, drawn at random.

    Neither uses the first fifth of the corpus, on which the rules were chosen.
    """
    fifth = len(citations) // 5
    if not fifth or size > len(citations) - 2 * fifth:
        raise CorpusError(f"{len(citations)} citations are too few to train on {size} and test on others")
    drawn = [citations[i] for i in np.random.default_rng(seed).permutation(range(fifth, len(citations)))]
    return drawn[fifth : fifth + size], drawn[:fifth]


def train_hmm(citations: Sequence[Tagged]) -> Hmm:
    return Hmm(citations, FIELDS)


def cues(words: Sequence[str]) -> dict[str, np.ndarray]:
    """What the rules need to know: for each cue, one truth value per token."""
    patterns = {"punctuation": r"""[.,:;?)\]"']""", **{name: pattern for name, (pattern, _) in KEYWORDS.items()}}
    return {name: np.array([bool(re.fullmatch(p, word, re.I)) for word in words]) for name, p in patterns.items()}


def no_return(seen: sc.Labels) -> Any:
    """The last token continues its field, or starts one that has not appeared."""
    return len(seen) < 3 or (seen[-1] == seen[-2]) | (seen[:-2] != seen[-1]).all()


def appears_once(fields: Sequence[str]) -> bool:
    runs = [field for field, _ in itertools.groupby(fields)]
    return len(runs) == len(set(runs))


@functools.cache
def returns_cost() -> "sc.CostFunction":
    """How badly ``appears_once`` is broken, learned on five tokens. Longest chains are left out as slow to decode."""
    from softcfn.icn import ALL

    return sc.learn_cost(appears_once, n=5, domain=FIELDS[:4], operations=ALL.without("off_block_chain"))


def add_rules(m: sc.Model, y: sc.Labels, cue: Mapping[str, Any], penalty: float = 1.0, once: str = "prefix") -> None:
    """State every rule at one penalty; ``math.inf`` makes them hard.

    ``once`` is how a field that comes back is paid for: per "prefix", at a flat "0-1", or by a "learned" measure.
    """
    m.soft(y[0].isin(["author", "editor"]), penalty, name="starts with author or editor")
    if once == "prefix":
        m.soft_prefix(y, no_return, penalty, name="each field appears once")
    else:
        measure = returns_cost().on(y) if once == "learned" else None
        m.soft(sc.one_run_per_label(y), penalty, measure=measure, name="each field appears once")
    m.soft((y[:-1] != y[1:]).implies(cue["punctuation"][:-1]), penalty, name="fields change at punctuation")
    for name, (_, fields) in KEYWORDS.items():
        m.soft(sc.implies(cue[name], y.isin(fields)), penalty, name=name)


def citation_model(
    words: Sequence[str], scores: Any, transitions: Any, penalty: float | None = 1.0, once: str = "prefix"
) -> sc.Model:
    """The model of one citation, whose variable is "field". A penalty of None leaves the rules out."""
    m = sc.Model()
    y = m.labels(len(words), FIELDS, name="field")
    m.maximize(y.score(scores) + y.transition_score(transitions))
    if penalty is not None:
        add_rules(m, y, cues(words), penalty, once)
    return m
