"""What the formats mean, on small files whose costs are worked out by hand."""

import bz2
import gzip
import itertools
import lzma
import math
import re
import subprocess
import sys
from fractions import Fraction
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


def close(found, expected, **tolerance):
    pairs = zip(found, expected, strict=True)
    return all(a is b if None in (a, b) else math.isclose(a, b, **tolerance) for a, b in pairs)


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
        ("<10.00", "0.129 -0.129 1e-1 0.29", [0.129, -0.129, 0.1, 0.29]),
        ("<100", "0.9 0.1 99.999 100.001", [0.9, 0.1, 99.999, None]),
        ("<1.25", "0 1 2 3", [0, 1, None, None]),
        (f"<1.{'0' * 20}1", "0 1 2 3", [0, 1, None, None]),
        ("<1", "1e-20 3e-20 2e-300 1e30", [1e-20, 3e-20, 2e-300, None]),
        (f"<{10**18}", "0.25 0.125 1e15 1e18", [0.25, 0.125, 1e15, None]),
        ("<10", '"9" 10 inf -3', [9, None, None, -3]),
        ("<-0.5", "-0.6 -0.5 0 0.4", [-0.6, None, None, None]),
        (">-0.5", "-0.4 -0.5 inf -inf", [-0.4, None, None, None]),
    ],
)
def test_cfn_precision_and_bound(tmp_path, bound, table, expected):
    m = read_text(tmp_path, "a.cfn", cfn("a:4", f"f:{{scope:[a] costs:[{table}]}}", bound))
    assert close(costs(m), expected, rel_tol=1e-15)


@pytest.mark.parametrize("digits", [1, 7, 13, 17])
@pytest.mark.parametrize("bound", ["<1000", "<4", ">-1000", ">-4"])
def test_every_decimal_of_a_cfn_file_counts(tmp_path, digits, bound):
    random, sign = Random(digits), 1 if bound[0] == "<" else -1
    first, pair, default, listed, repeat, greatest, start, *steps = (
        [f"{sign * random.random():.{digits}f}" for _ in range(4)] for _ in range(9)
    )
    steps = [steps[0][0], steps[1][0].removeprefix("-") if sign < 0 else "-" + steps[1][0]]
    functions = f"""
        {{scope:[a] costs:[{" ".join(first[:2])}]}} {{scope:[b c] costs:[{" ".join(pair)}]}}
        {{scope:[a b c] defaultcost:{default[0]} costs:[1 0 1 {listed[0]}]}}
        {{scope:[a b c] type:salldiff params:{{metric:var cost:{repeat[0]}}}}}
        {{scope:[a c] type:max params:{{defaultcost:{greatest[0]} tuples:[[a 1 {greatest[1]}] [c 1 {greatest[2]}]]}}}}
        {{scope:[a b c] type:wregular params:{{nb_states:1 starts:[[0 {start[0]}]] ends:[[0 0]]
            transitions:[[0 0 0 {steps[0]}] [0 1 0 {steps[1]}]]}}}}"""
    m, expected = read_text(tmp_path, "a.cfn", cfn("a:2 b:2 c:2", functions, bound)), []
    for a, b, c in every_row(m):
        paid = [first[a], pair[2 * b + c], listed[0] if (a, b, c) == (1, 0, 1) else default[0], start[0]]
        paid += [*[repeat[0]] * (3 - len({a, b, c})), steps[a], steps[b], steps[c]]
        total = sum(map(Fraction, paid)) + max(Fraction(greatest[a]), Fraction(greatest[2 * c]), key=abs)
        expected.append(float(total) if sign * total < sign * int(bound[1:]) else None)
    assert close(costs(m), expected, rel_tol=0, abs_tol=1e-12)
    best = min((sign * total for total in expected if total is not None), default=None)
    assert close([m.solve().objective], [best and sign * best], rel_tol=0, abs_tol=1e-12)


def test_a_total_of_decimals_that_equals_the_bound_is_forbidden(tmp_path):
    functions = "f:{scope:[a] costs:[0.7 0.69]} g:{scope:[b] costs:[0.1 0]} h:{scope:[] costs:[0.2]}"
    assert costs(read_text(tmp_path, "a.cfn", cfn("a:2 b:2", functions, "<1"))) == pytest.approx(
        [None, 0.9, 0.99, 0.89]
    )


def test_the_gap_of_a_comparison_costs_whole_units(tmp_path):
    m = read_text(tmp_path, "a.cfn", cfn("a:1 b:3", 'f:{scope:[a b] type:">=" params:[0 5]}', "<9.00"))
    assert costs(m) == [0, 1, 2]


def test_numbers_past_64_bits_are_compared_in_full(tmp_path):
    assert costs(read_text(tmp_path, "a.wcsp", f"p 1 2 1 {10**23}\n2\n1 0 0 1\n0 {10**23}\n")) == [None, 0]
    for name, text in [
        ("a.wcsp", f"p 1 2 1 {10**23}\n2\n1 0 0 1\n0 {10**20}\n"),
        ("a.wcnf", f"p wcnf 1 1 {10**22}\n{10**20} 1 0\n"),
    ]:
        with pytest.raises(sc.FormatError, match=f"{name}.*exactly"):
            read_text(tmp_path, name, text)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("alldiff params:{}", [0, 0, None, 0]),
        ("alldiff params:{exceptedvalues:[1]}", [0, 0, 0, 0]),
        ("gcc params:{bounds:[[1 1 1]]}", [0, None, None, 0]),
        ("salldiff params:{metric:var cost:1}", [1, 0, 0, 1]),
    ],
)
def test_only_alldiff_and_gcc_compare_names(tmp_path, function, expected):
    assert costs(read_text(tmp_path, "a.cfn", cfn("a:[p q] b:[q r]", f"f:{{scope:[a b] type:{function}}}"))) == expected


def test_the_spellings_of_toulbar2s_tutorials(tmp_path):
    functions = """{scope:[a b], "type:" walldifferent, "params:" {"metric:" lin, "cost": 2}}
        {"scope:" [a b] type:gcc params:{bounds:[[0 1 2]]}} {"scope:" [a] "costs:" [0 1]}"""
    assert costs(read_text(tmp_path, "a.cfn", cfn('a:2 "b:" 2', functions).rstrip()[:-1])) == [2, 0, 1, None]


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
    ("network", "evidence"),
    [("B.UAI", "B.UAI.EVID"), ("b.uai", "B.uai.Evid"), ("b.uai", "b.uai.evid.gz"), ("B.UAI.GZ", "b.uai.EVID")],
)
def test_evidence_is_found_in_any_case(tmp_path, network, evidence):
    for name, text in ((network, UAI), (evidence, "1 # observation\n1 1\n")):
        (tmp_path / name).write_bytes((gzip.compress if name.lower().endswith("gz") else bytes)(text.encode()))
    assert sc.read(tmp_path / network).solve()["x"].tolist() == [1, 1]


def test_evidence_of_another_network_is_left_alone(tmp_path):
    (tmp_path / "A.uai").write_text(UAI)
    if (tmp_path / "a.uai").exists():
        pytest.skip("needs a file system that tells cases apart")
    (tmp_path / "A.uai.evid").write_text("1 1 1")
    assert read_text(tmp_path, "a.uai", UAI).solve()["x"].tolist() == [1, 0]
    (tmp_path / "A.uai").unlink()
    (tmp_path / "a.UAI.evid").write_text("1 1 0")
    with pytest.raises(sc.FormatError, match="evidence could be"):
        sc.read(tmp_path / "a.uai")


def test_uai_with_comments(tmp_path):
    text = "# net\nBAYES 2 2 2 2\n1 0 # rain\n2 0 1# wet 3\n2 .3 .7\n4 .9 .1 .2 .8 #"
    assert read_text(tmp_path, "a.uai", text).solve()["x"].tolist() == [1, 1]


def test_a_probability_too_small_for_a_double_does_not_forbid(tmp_path):
    m = read_text(tmp_path, "a.uai", "MARKOV 1 4 1 1 0 4 1e-400 0.0 1.234e-322 1")
    assert costs(m) == pytest.approx([400 * math.log(10), None, 322 * math.log(10) - math.log(1.234), 0])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("p cnf 2 2\n1 2 0\n-1 0\n0\n", [1, 0, 1, 1]),
        ("p cnf 2 3\n1 2 0\n-1 0\n0\n", [2, 1, 2, 2]),
        ("p cnf 1 0\n0", [0, 0]),
        ("p wcnf 1 1 9\n2 1 0\n0\nc end\n", [2, 0]),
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
        if kind != "alldiff":  # to except values, all_different asks for its operands' bounds
            (tmp_path / f"{number}.cfn").write_text(random_files.cfn(Random(number), kind))
    for extension in ("wcsp", "uai", "wcnf"):
        (tmp_path / f"a.{extension}").write_text(getattr(random_files, extension)(Random(0)))
    code = "import softcfn, sys; list(map(softcfn.read, sys.argv[1:])); sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, *tmp_path.iterdir()], check=True)
