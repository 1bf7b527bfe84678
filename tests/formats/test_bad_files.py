"""A bad file gets an error that names its line and the cause, and takes no more memory than it should."""

import gzip
import lzma
import re
import tracemalloc
from random import Random

import pytest

import softcfn as sc
from softcfn.formats import cfn_tables, source
from tests.formats import random_files
from tests.formats.assignments import costs, read_text, some_rows

WCSP = "p 2 2 1 9\n2 2\n"
CFN = "{problem:{name:p mustbe:<9}\nvariables:{a:[u v] b:2}\nfunctions:{\n%s}}"
BAD = [
    ("wcsp", "", 1, "the problem's name"),
    ("wcsp", "my name 1 1 0 1\n1", 1, "one-word name"),
    ("wcsp", "p 2 2 0 9\n2\n0", 3, "empty domain"),
    ("wcsp", WCSP, 2, "after 0 of 1 functions"),
    ("wcsp", WCSP + "1 2 0 0", 3, "a variable"),
    ("wcsp", WCSP + "2 1 1 0 0", 3, "twice"),
    ("wcsp", WCSP + "1 0 0 2\n0 1\n2 1", 5, "a value of the variable"),
    ("wcsp", WCSP + "1 0 0 1\n0 1.5", 4, "'1.5'"),
    ("wcsp", WCSP + "1 0 0 1\n0 -1", 4, "a cost"),
    ("wcsp", WCSP + "1 0 0 -1", 3, "shared table 1"),
    ("wcsp", WCSP + "1 0 0 0\n1 1 0 0", 4, "the end of the file"),
    ("wcsp", WCSP + "2 0 1 -1 sgrammar var 1", 3, "'sgrammar' is not supported"),
    ("wcsp", WCSP + "2 0 1 -1 salldiff edit 1", 3, "'edit' is not supported"),
    ("wcsp", WCSP + "2 0 1 -1 wsum lin 1 = 1", 3, "the comparator '='"),
    ("wcsp", WCSP + "1 0 -1 wsame lin 1", 3, "two lists"),
    ("wcsp", "p 2 2 1 9\n-2000000000 2\n2 0 1 -1 ssame 1 1 1 0 1", 3, "at most 1,000,000 values"),
    ("wcsp", WCSP + "2 0 1 0 1000000000000\n0 0 1", 4, "line 3 needs"),
    ("wcsp", WCSP + "2 0 1 -1 sregular var 1 1000000 0 0 0", 3, "limit"),
    ("wcsp", "p 2 2 1 9\n999999 999999\n2 0 1 1 0", 3, "limit"),
    ("wcsp", "p 9000000000 2 1 9\n2 2", 1, "number of variables"),
    ("cfn", CFN % "f:{scope:[a c] costs:[]}", 4, "'c' is not a variable"),
    ("cfn", CFN % "f:{scope:[a b] costs:[1 2 3]}", 4, "3 costs, but its scope needs 4"),
    ("cfn", CFN % "f:{scope:[a] costs:[1\nnan]}", 5, "'nan'"),
    ("cfn", CFN % "f:{scope:[a] defaultcost:0 costs:[u 1\nw 2]}", 5, "'w' is not a value"),
    ("cfn", CFN % "f:{scope:[a] defaultcost:0 costs:[u 1\n0 2]}", 5, "listed before"),
    ("cfn", CFN % "f:{scope:[b] defaultcost:0 costs:[0 1\n0 2]}", 5, "before with another"),
    ("cfn", CFN % "f:{scope:[b] defaultcost:0 costs:[0 1\n2 2]}", 5, "'2' is not a value"),
    ("cfn", CFN % "f:{scope:[b] defaultcost:0 costs:[0 1\n1.0 2]}", 5, "'1.0' is not a value"),
    ("cfn", CFN % "f:{scope:[b] costs:[1]}\ng:{scope:[b] costs:[1 2 3]}", 4, "1 costs"),
    ("cfn", CFN % "f:{scope:[b] costs:[1\n-inf]}", 5, "'-inf'"),
    ("cfn", CFN % "f:{scope:[a] costs:g}", 4, "no function named 'g'"),
    ("cfn", CFN % "f:{costs:[1 2] scope:[a]}", 4, "'scope'"),
    ("cfn", CFN % "f:{scope:[a b] type:MST params:{}}", 4, "'MST' is not supported"),
    ("cfn", CFN % "f:{scope:[a b] type:salldiff params:{metric:var cost:-1}}", 4, "reward"),
    ("cfn", CFN % "f:{scope:[a b] type:knapsack params:{capacity:1 weights:[1]}}", 4, "2 entries"),
    ("cfn", CFN % "}", 4, "the end of the file"),
    ("cfn", "{{p <9}\n[a 2 a 2] []}", 2, "two variables"),
    ("cfn", "{{p <9}\n[[1 0]] []}", 2, "starts with a digit"),
    ("cfn", "{{p <1e9} [] []}", 1, "exponent"),
    ("cfn", "{{p <9} [999999 999999]\n[[[0 1] 0 []]]}", 2, "limit"),
    ("cfn", b"{{p <9}\n[\xe9 2] []}", 2, "UTF-8"),
    ("cfn", "[" * 100_000, 1, "name"),
    ("uai", "MARKOF 1 2 0", 1, "MARKOV or BAYES"),
    ("uai", "MARKOV 1 2 1\n1 0\n3\n1 1 1", 3, "entries of factor 0"),
    ("uai", "MARKOV 1 2 1\n1 0\n2\n1\n-1", 5, "not negative"),
    ("uai", "MARKOV 1 2 1\n1 0\n2\n0,5 0,5", 4, "'0,5'"),
    ("uai", "MARKOV 4 999 999 999 999 1\n4 0 1 2 3\n996005996001\n1 1", 4, "ends within a table"),
    ("wcnf", "", 1, "empty"),
    ("wcnf", "p wcnf 2 2 9\n1 1 0\n", 2, "after 1 of 2 clauses"),
    ("wcnf", "p wcnf 2 1 9\n1 1 0\n1 2 0\n", 3, "no more than 1 clauses"),
    ("wcnf", "p wcnf 2 1 9\n1 3 0\n", 2, "-2 to 2"),
    ("wcnf", "1 1 0\nh 1 2\n", 2, "the file ends"),
    ("wcnf", "1 1\nh 1 2 0\n", 2, "'h'"),
    ("wcnf", "1 1 0\n-3 1 0\n", 2, "weight"),
    ("wcnf", f"{2**53} 1 0\n", 1, "exactly"),
    ("wcnf", "1 2000000000 0\n", 1, "a literal"),
    ("wcnf", "c\np wcnf 2000000000 0 9\n", 2, "limit"),
    ("wcnf", "1 1 0\n".encode("utf-16"), 1, "UTF-8"),
    ("cnf", "p cnf 2 1\n1 0\n0\n2 0\n", 4, "no more than 1 clauses"),
    ("cnf", "1 2 0\n", 1, "header"),
    ("cnf", "p cnf 2 2\n1 0\n%\n2 0\n", 3, "'%'"),
    ("json", '{"format":\n"softcfn model",', 2, "not valid JSON"),
]


@pytest.fixture
def little_memory():
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6


@pytest.mark.parametrize(("extension", "text", "line", "cause"), BAD, ids=[f"{row[0]}: {row[3]}" for row in BAD])
def test_line_and_cause(tmp_path, monkeypatch, extension, text, line, cause):
    monkeypatch.setattr(cfn_tables, "_FEWEST_IN_BULK", 0)
    with pytest.raises(sc.FormatError, match=f"line {line}: .*{re.escape(cause)}") as caught:
        read_text(tmp_path, f"a.{extension}", text)
    assert caught.value.line == line


def test_a_compression_bomb_is_not_kept(tmp_path, little_memory):
    with pytest.raises(sc.FormatError, match="expands past the limit"):
        read_text(tmp_path, "a.wcnf.gz", gzip.compress(b"1 1 0\n" * 10**6) * 1000)


def test_a_very_repetitive_file_within_the_limit_is_read(tmp_path):
    assert costs(read_text(tmp_path, "a.wcnf.gz", gzip.compress(b"1 1 0" + b" " * 10**7 + b"2 -1 0"))) == [1, 2]


@pytest.mark.parametrize("name", ["a.wcnf", "a.wcnf.gz"])
def test_the_size_limit(tmp_path, monkeypatch, name):
    monkeypatch.setattr(source, "LARGEST_FILE", 100)
    with pytest.raises(sc.FormatError, match="larger than the limit"):
        read_text(tmp_path, name, (gzip.compress if name.endswith("gz") else bytes)(b"1 1 0\n" * 100))


@pytest.mark.parametrize(("name", "pack"), [("a.wcnf.gz", gzip.compress), ("a.wcnf.xz", lzma.compress)])
def test_damaged_compression(tmp_path, name, pack):
    for data in (pack(b"1 1 0\n")[:-5], b"1 1 0\n"):
        with pytest.raises(sc.FormatError, match="cannot be unpacked"):
            read_text(tmp_path, name, data)


def test_costs_too_large_to_be_exact(tmp_path):
    with pytest.raises(sc.FormatError, match="exactly"):
        read_text(tmp_path, "a.wcsp", f"p 1 2 1 {2**60}\n2\n1 0 0 1\n0 {2**53 + 1}\n")


def test_decimals_that_cannot_be_held_beside_a_bound_are_refused(tmp_path):
    functions = "".join(f"{{[{variable}] [0.123456789 6e11]}}" for variable in "ab")
    with pytest.raises(sc.FormatError, match=r"a\.cfn: the costs have more than 3 decimals"):
        read_text(tmp_path, "a.cfn", f"{{{{p <{10**12}}} [a 2 b 2] [{functions}]}}")


def test_options_and_extensions(tmp_path):
    for name, options in [("a.txt", {}), ("a.gz", {}), ("a.wcsp", {"hard": True}), ("a.cnf", {"evidence": "e"})]:
        with pytest.raises(sc.FormatError, match=name):
            read_text(tmp_path, name, "", **options)


def samples(extension):
    kinds = [[None], *([kind] for kind in random_files.KEYWORDS + random_files.ARITHMETIC)]
    arguments = {"uai": [[]] * 5, "wcnf": [["old"], ["no top"], ["2022"]] * 2}.get(extension, kinds)
    return [getattr(random_files, extension)(Random(seed), *own) for seed, own in enumerate(arguments)]


@pytest.mark.parametrize("extension", ["wcsp", "cfn", "uai", "wcnf"])
def test_truncation_between_tokens(tmp_path, extension):
    random = Random(0)
    for text in samples(extension):
        if extension == "wcnf" and "p wcnf" not in text:
            continue  # nothing in the form of 2022 says how many clauses there are
        if extension == "wcsp" and re.search(r"-1 alldiff", text):
            continue  # its parameters are optional
        cuts = [space.start() for space in re.finditer(r"\s+(?=\S)", text)][2:]
        if extension == "cfn":
            cuts.pop()  # a file may lack its last brace
        for cut in random.sample(cuts, 12):
            with pytest.raises(sc.FormatError, match=r"line \d+"):
                read_text(tmp_path, f"a.{extension}", text[:cut])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("extension", ["wcsp", "cfn", "uai", "wcnf"])
def test_random_damage_gives_a_model_or_a_format_error(tmp_path, extension, rounds=400):
    random, texts, outcomes = Random(0), samples(extension), set()
    odd = ["", "0", "1", "-1", "-2", "7", "0 0", "1e999", "-1e300", "nan", "inf", "[", "}", "[]", '"', '""', "é", "h"]
    odd += ["9" * 9, "9" * 15, "9" * 19, "-" + "9" * 19, "9" * 5000, "\\", '"\\ud800"', "#", "c", "%", "ssame", "."]
    for _ in range(rounds):
        words = re.split(r"([\s,:]+)", random.choice(texts))
        for _ in range(random.choice([1, 1, 2])):
            words[random.randrange(len(words) // 2) * 2] = random.choice(random.choice([odd, words]))
        try:
            model = read_text(tmp_path, f"a.{extension}", "".join(words))
        except sc.FormatError as error:
            outcomes.add("refused")
            assert error.line or "exactly" in str(error)
        else:
            outcomes.add("read")
            assert all(cost is None or abs(cost) < 2**60 for cost in costs(model, some_rows(model, random, 1)))
    assert outcomes == {"read", "refused"}
