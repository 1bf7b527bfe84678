"""What the formats mean, on small files whose costs are worked out by hand."""

import bz2
import gzip
import itertools
import lzma
import math
import re
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest

import softcfn as sc
from softcfn.formats import automata, cfn_tables, dimacs, numerals, tokens
from softcfn.formats.source import Source
from tests.formats import random_files
from tests.formats.assignments import costs, every_row, read_text


def cfn(variables, functions, bound="<100"):
    return f"{{problem: {{name: p, mustbe: {bound}}}\nvariables: {{{variables}}}\nfunctions: {{{functions}}}}}\n"


def test_whole_numbers_of_every_length():
    random = Random(0)
    numbers = [random.choice([-1, 1]) * random.randrange(10**digits) for digits in range(1, 25) for _ in range(20)]
    words = ["-", "+", "1-2", "1.5", "x", "12345678x9", "x123456789", "\x011", "9" * 25, "٣"]
    text = " \t\n".join([*map(str, numbers), "+7", *words]).encode()
    clipped = [max(-numerals.HUGE, min(number, numerals.HUGE)) for number in numbers]
    assert tokens.Tokens(Source(Path(), text)).values.tolist() == [*clipped, 7, *[numerals.WORD] * len(words)]


def test_real_numbers_are_rounded_as_python_rounds_them():
    random = Random(0)
    words = ["-0", "1.", ".5", "-.5", "+1.5", "1e-3", "2.5E4", "inf", "-inf", "9" * 40, "0." + "0" * 30 + "1"]
    for before, after in itertools.product(range(1, 19), range(19)):
        head, tail = ("".join(random.choices("0123456789", k=count)) for count in (before, after))
        words.append(random.choice(["", "-"]) + head + "." * bool(after) + tail)
    wrong = [".", "-", "-.", "1.2.3", "..1", "1_0", "1,5", "1-2", ".-5", "--1", "x.5", "1.5x", "٣"]
    found = tokens.Tokens(Source(Path(), "\n".join(words + wrong).encode()), real=True).reals.tolist()
    assert found[: len(words)] == list(map(float, words))
    assert list(map(math.isnan, found[len(words) :])) == [True] * len(wrong)


@pytest.mark.parametrize("seed", range(12))
def test_cfn_tables_read_in_bulk_equal_those_read_one_by_one(tmp_path, monkeypatch, seed):
    text = re.sub(r'"(-?[\d.]+)"', r"\1", random_files.cfn(Random(seed)))
    text = re.sub(r"(?<= )-?5000\b", '"inf"', text)
    head, tag, functions = text.partition('"functions"')
    text = head + tag + re.sub(r'"n(\d)"', r"\1", functions)
    monkeypatch.setattr(cfn_tables, "_FEWEST_IN_BULK", math.inf)
    expected = costs(read_text(tmp_path, "a.cfn", text))
    monkeypatch.setattr(cfn_tables, "_FEWEST_IN_BULK", 0)
    monkeypatch.delattr(cfn_tables, "_one_by_one")
    assert costs(read_text(tmp_path, "a.cfn", text)) == expected


def test_wcsp_names_its_variables_and_functions(tmp_path):
    m = read_text(tmp_path, "a.wcsp", "p 2 3 3 10\n2 3\n0 1 0\n1 1 0 1\n2 4\n2 0 1 0 1\n1 1 10\n")
    assert [(v.name, v.index, v.paid) for v in m.evaluate({"x": [0, 2]}).violations] == [
        ("function", (0,), 1),
        ("function", (1,), 4),
    ]
    assert [(v.name, v.index) for v in m.evaluate({"x": [1, 1]}).violations if v.hard] == [("function", (2,))]


@pytest.mark.parametrize(("bound", "expected"), [(9, [7, 8, 8, None]), (8, [7, None, None, None]), (7, [None] * 4)])
@pytest.mark.parametrize("solver", ["auto", "cpsat", "local"])
def test_a_total_that_reaches_the_bound_is_forbidden(tmp_path, bound, expected, solver):
    m = read_text(tmp_path, "a.wcsp", f"p 2 2 2 {bound}\n2 2\n1 0 3 1\n1 4\n1 1 4 1\n1 5\n")
    assert costs(m) == expected
    solution = m.solve(solver, iterations=1000)
    assert solution.feasible == (bound > 7)
    assert solution.objective == 7 if bound > 7 else solution.status == "infeasible" or solver == "local"


def test_a_bound_that_cannot_bind_is_no_rule(tmp_path):
    m = read_text(tmp_path, "a.wcsp", "p 2 2 2 10\n2 2\n1 0 3 1\n1 4\n1 1 4 1\n1 5\n")
    assert [rule.name for rule in m.rules] == ["function"]


def test_a_wide_sparse_table_is_not_stored_in_full(tmp_path):
    scope, ones = " ".join(map(str, range(40))), "1 " * 40
    m = read_text(tmp_path, "a.wcsp", f"p 40 9 1 10\n{'9 ' * 40}\n40 {scope} 3 2\n{ones}7\n{ones}1\n")
    assert costs(m, [[1] * 40, [2] * 40]) == [1, 3]
    assert m.tape.table_size == 0


def test_interval_variables(tmp_path):
    m = read_text(tmp_path, "a.wcsp", "p 2 9 2 99\n-1000000000 -1000000000\n2 0 1 -1 >= 5 2\n1 0 4 1\n999999999 0\n")
    assert costs(m, [[999999999, 0], [10, 6], [10, 8]]) == [0, 5, None]


def test_what_toulbar2_appends_to_a_saved_function(tmp_path):
    head = "p 2 2 2 9\n2 2\n2 0 1 -1 "
    assert costs(read_text(tmp_path, "a.wcsp", head + "knapsack 1 1 1 0 0 0\n0 2 0\n")) == [None, 2, 2, 2]
    assert costs(read_text(tmp_path, "a.wcsp", head + "alldiff 1 0\n0 2 0\n")) == [2, 2, 2, None]
    with pytest.raises(sc.FormatError, match=r"line 3.*deltacosts"):
        read_text(tmp_path, "a.wcsp", head + "knapsack 1 1 1 1 0 1 2 0 0\n0 2 0\n")


def test_cfn_keeps_names(tmp_path):
    m = read_text(tmp_path, "a.cfn", cfn('"été":[on off] n:3 [u v]', 'dear:{scope:["\\u00e9t\\u00e9"] costs:[2 0]}'))
    assert list(m.variables) == ["été", "n", "x2"]
    assert [(v.name, v.paid) for v in m.evaluate({"été": "on", "n": 2, "x2": "v"}).violations] == [("dear", 2)]


def test_cfn_without_tags_or_names(tmp_path):
    text = "# note\n{{p <9.5} [2 -2] // note\n[[[1 0] g] g [[0 1] 0.5 [1 0 2]] {[0 1] salldiff [dec 4]}]}"
    m = read_text(tmp_path, "a.cfn", text)
    assert list(m.variables) == ["x"]
    assert costs(m) == [5, 2.5, 2.5, 5]


@pytest.mark.parametrize(
    ("bound", "table", "expected"),
    [
        ("<10.00", "0.129 -0.129 1e-1 0.29", [0.12, -0.12, 0.1, 0.29]),
        ("<10", '"9" 10 inf -3', [9, None, None, -3]),
        ("<-0.5", "-0.6 -0.5 0 0.4", [-0.6, None, None, None]),
        (">-0.5", "-0.4 -0.5 inf -inf", [-0.4, None, None, None]),
    ],
)
def test_cfn_precision_and_bound(tmp_path, bound, table, expected):
    m = read_text(tmp_path, "a.cfn", cfn("a:4", f"f:{{scope:[a] costs:[{table}]}}", bound))
    assert costs(m) == pytest.approx(expected)


def test_a_cost_past_the_bound_is_allowed_if_a_reward_makes_up_for_it(tmp_path):
    functions = "f:{scope:[a] costs:[12 0]} g:{scope:[b] costs:[-5 0]}"
    assert costs(read_text(tmp_path, "a.cfn", cfn("a:2 b:2", functions, "<10"))) == [7, None, -5, 0]


def test_cfn_comparisons_follow_the_documentation(tmp_path):
    m = read_text(tmp_path, "a.cfn", cfn("a:-3 b:-1", 'f:{scope:[a b] type:"<=" params:[0 1]}'))
    assert costs(m) == [0, 1, None]


def edit_distance(first, second):
    row = range(len(second) + 1)
    for a in first:
        above, row = row, [row[0] + 1]
        for place, b in enumerate(second):
            row.append(min(above[place] + (a != b), above[place + 1] + 1, row[-1] + 1))
    return row[-1]


@pytest.mark.parametrize("most_profiles", [0, 400])
@pytest.mark.parametrize("metric", ["var", "edit"])
def test_sregular_is_the_distance_to_the_nearest_word(tmp_path, monkeypatch, metric, most_profiles):
    monkeypatch.setattr(automata, "_MOST_PROFILES", most_profiles)
    for random in map(Random, range(15)):
        moves = random.sample(list(itertools.product(range(3), range(2), range(3))), random.randint(2, 6))
        starts, end = random.sample(range(3), 2), random.randrange(3)
        paths, words = {((), start) for start in starts}, []
        for _ in range(9):
            words += [word for word, state in paths if state == end and (metric == "edit" or len(word) == 4)]
            paths = {((*word, symbol), to) for word, state in paths for at, symbol, to in moves if at == state}
        automaton = " ".join(map(str, [3, 2, *starts, 1, end, len(moves), *itertools.chain(*moves)]))
        m = read_text(tmp_path, "a.wcsp", f"p 4 2 1 99\n2 2 2 2\n4 0 1 2 3 -1 sregular {metric} 1 {automaton}\n")
        distance = edit_distance if metric == "edit" else lambda a, b: sum(map(int.__ne__, a, b))
        assert costs(m) == [min((distance(row, word) for word in words), default=None) for row in every_row(m)]


UAI = "MARKOV\n2\n2 2\n2\n1 0\n2 0 1\n\n2\n0.5 2\n\n4\n1 0\n4 1e-2\n"


def test_uai_is_an_energy_and_zero_forbids(tmp_path):
    assert costs(read_text(tmp_path, "a.uai", UAI)) == pytest.approx([math.log(2), None, -math.log(8), math.log(50)])


@pytest.mark.parametrize("evidence", ["1 1 1\n", "1\n1 1 1\n", "2\n0 1\n1 1\n"])
def test_evidence(tmp_path, evidence):
    (tmp_path / "a.uai.evid").write_text(evidence)
    assert read_text(tmp_path, "a.uai", UAI).solve()["x"].tolist() == [1, 1]
    assert read_text(tmp_path, "a.uai.gz", gzip.compress(UAI.encode())).solve()["x"].tolist() == [1, 1]
    assert read_text(tmp_path, "b.uai", UAI, evidence=tmp_path / "a.uai.evid").solve()["x"].tolist() == [1, 1]
    assert sc.read(tmp_path / "a.uai", evidence=False).solve()["x"].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("p wcnf 2 3 9\n9 1 2 0\n3 -1 0\n4 -2 0\n", [None, 4, 3, 7]),
        ("c x\nh 1\n 2 0 3 -1 0\nc y\n4 -2 0 c z", [None, 4, 3, 7]),
        ("p wcnf 2 3\n9 1 2 0\n3 -1 0\n4 -2 0\n", [9, 4, 3, 7]),
        (f"p wcnf 2 2 {2**64}\n{2**64} 1 2 0\n2.5 -1 0\n", [None, 0, 2.5, 2.5]),
        ("p wcnf 2 2 5\n3 1 0\n4 2 0\n", [7, 3, 4, 0]),
        ("0 0\n0 1 0\n5 0\n0 0\n0 0\n2 1 -1 0\n1 -2 -2 0\n", [5, 6, 5, 6]),
        ("h 0\n1 1 0\n", [None, None]),
    ],
)
@pytest.mark.parametrize("block", [1, 2**18])
def test_wcnf(tmp_path, monkeypatch, block, text, expected):
    monkeypatch.setattr(dimacs, "BLOCK", block)
    assert costs(read_text(tmp_path, "a.wcnf", text)) == expected


def test_cnf_as_satlib_has_it(tmp_path):
    text = "c x\np cnf 2  3 \n 1 2 0\n-1 0\n-1\n-2 0\n%\n0\n\n"
    assert costs(read_text(tmp_path, "a.cnf", text)) == [1, 0, 1, 2]
    assert costs(read_text(tmp_path, "a.cnf", text, hard=True)) == [None, 0, None, None]


@pytest.mark.parametrize("extension", ["wcsp", "cfn", "uai", "wcnf"])
def test_copies_of_a_file_read_alike(tmp_path, extension):
    data = getattr(random_files, extension)(Random(1)).encode()
    expected = costs(read_text(tmp_path, f"a.{extension}", data))
    for ending, copy in [
        (".gz", gzip.compress(data)),
        (".xz", lzma.compress(data)),
        (".bz2", bz2.compress(data)),
        ("", b"\xef\xbb\xbf" + data.replace(b"\n", b" \r\n\r\n").replace(b" ", b"\t ")),
        ("", data.replace(b"\n", b"\r").rstrip()),
    ]:
        assert costs(read_text(tmp_path, f"b.{extension}{ending}".upper(), copy)) == expected


def test_reading_needs_no_compiler(tmp_path):
    for number, kind in enumerate([None, *random_files.KEYWORDS, *random_files.ARITHMETIC]):
        (tmp_path / f"{number}.cfn").write_text(random_files.cfn(Random(number), kind))
    for extension in ("wcsp", "uai", "wcnf"):
        (tmp_path / f"a.{extension}").write_text(getattr(random_files, extension)(Random(0)))
    code = "import softcfn, sys; list(map(softcfn.read, sys.argv[1:])); sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, *tmp_path.iterdir()], check=True)
