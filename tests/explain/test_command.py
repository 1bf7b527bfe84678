import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from rich.text import Text

import softcfn as sc
from softcfn.cli import learn, main, options
from softcfn.engines.names import SOLVERS

FILES = {
    "soft.wcnf": "h 1 2 0\n3 -1 0\n5 -2 0\n",
    "conflict.wcnf": "h 1 0\nh 2 3 0\nh -1 0\n",
    "broken.wcnf": "h 1 0\nh x 0\n",
    "rules.py": "print('hello')\ndef differ(v):\n    return len(set(v)) == len(v)\n"
    "def raises(v):\n    return 1 // 0\ndef silent(v):\n    pass\ndef never(v):\n    return False\n",
    "one.py": "from math import prod\ndef has(v, label):\n    return label in v\n",
    "syntax.py": "x = 1\ndef f(v:\n",
    "exits.py": "import sys\nsys.exit(0)\n",
}
COMMAND = [sys.executable, "-m", "softcfn"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(sc.__file__).parents[1]))
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def record(capsys):
    def run(line, code=0):
        assert main([*line.split(), "--json"]) == code
        return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)

    return run


@pytest.mark.parametrize("solver", options.SOLVERS)
def test_solve_prints_one_object(solver, record):
    answer = record(f"solve soft.wcnf --solver {solver} --time-limit 5")
    assert answer["objective"] == sum(answer["paid"].values()) == 3
    assert answer["status"] == "optimal" or (solver, answer["status"]) == ("local", "feasible")
    assert sc.read("soft.wcnf").evaluate(answer["assignment"]).objective == 3


def test_exit_codes_follow_the_status(record):
    answer = record("solve conflict.wcnf --explain", 3)
    assert (answer["status"], answer["objective"], answer["assignment"]) == ("infeasible", None, None)
    assert [element["index"] for element in answer["conflict"]] == [[0], [2]] and answer["minimal"]
    answer = record("solve soft.wcnf --solver cpsat --time-limit 0", 4)
    assert (answer["status"], answer["objective"]) == ("unknown", None)


def test_compare_and_convert(record, capsys):
    answer = record("compare soft.wcnf --solver cbc --solver highs --plot runs.svg --csv runs.csv")
    assert [(run["solver"], run["objective"]) for run in answer["runs"]] == [("cbc", 3), ("highs", 3)]
    assert "<svg" in Path("runs.svg").read_text() and "highs" in Path("runs.csv").read_text()
    assert main(["compare", "conflict.wcnf", "--solver", "cpsat"]) == 3
    assert "infeasible" in capsys.readouterr().out
    assert record("convert soft.wcnf soft.cfn") == {"target": "soft.cfn", "variables": 2}
    assert record("solve soft.cfn")["objective"] == 3


def test_learn_from_a_file(record):
    assert record("learn rules.py:differ -n 3 --domain 0..3 -o cost.json --plot cost.png")["faithful"]
    assert sc.load_cost("cost.json")([1, 1, 1, 2]) == 2 and Path("cost.png").stat().st_size
    answer = record("learn one.py --domain B,I,O --parameter I")
    assert sc.CostFunction.from_dict(answer["function"])([list("BOO"), list("BIO")]).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("rule", "kept", "broken"),
    [
        ("all-different", [1, 2, 5], [1, 2, 1]),
        ("all_equal", [2, 2, 2], [2, 2, 1]),
        ("Ordered", [1, 1, 2], [2, 1, 3]),
        ("one-run-per-label", [2, 2, 1], [2, 1, 2]),
        ("linear-sum --parameter 7", [1, 2, 4], [1, 2, 3]),
        ("minimum --parameter 2", [3, 3, 4], [1, 2, 3]),
        ("maximum --parameter 3", [1, 2, 2], [4, 2, 3]),
        ("no-overlap --parameter 2", [5, 1, 3], [1, 2, 5]),
    ],
)
def test_built_in_rules_mean_what_the_manual_says(rule, kept, broken):
    name, *rest = rule.split()
    m = sc.Model()
    m.hard(learn.BUILT_IN[name.lower().replace("_", "-")](m.ints(3, 1, 5, name="x"), *map(int, rest[1:])))
    assert m.evaluate({"x": kept}).feasible and not m.evaluate({"x": broken}).feasible


def test_learn_a_built_in_rule(capsys):
    assert main(["learn", "All_Different", "-n", "3"]) == 0
    assert "faithful on" in capsys.readouterr().out
    assert tuple(learn.BUILT_IN) == options.RULES and options.SOLVERS == SOLVERS


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "required"),
        ("solve missing.wcsp", "missing.wcsp: No such file"),
        ("solve \x1b[2J.wcsp", "\\x1b[2J.wcsp"),
        ("solve soft.wcnf \x1b[2J", "\\x1b[2J"),
        ("solve rules.py", "extension"),
        ("solve broken.wcnf --json", "line 2"),
        ("solve soft.wcnf --solver gurobi", "invalid choice"),
        ("solve soft.wcnf --time-limit nan", "at least 0"),
        ("solve soft.wcnf --threads 0", "at least 1"),
        ("compare soft.wcnf --plot runs.doc", ".png"),
        ("convert soft.wcnf nowhere/soft.cfn", "no folder"),
        ("convert soft.wcnf soft.txt", "extension"),
        ("convert soft.wcnf ./soft.wcnf", "the file that is read"),
        ("learn sorted", "all-different"),
        ("learn linear-sum", "--parameter"),
        ("learn ordered --parameter 2", "leave out --parameter"),
        ("learn linear-sum --parameter many", "many"),
        ("learn minimum --parameter 2 --domain a,b", "not numbers"),
        ("learn ordered --domain 5..1", "empty"),
        ("learn ordered --domain 5", "1..5"),
        ("learn missing.py:f", "No such file"),
        ("learn rules.py", "differ, raises"),
        ("learn rules.py:diffre", "no function 'diffre'"),
        ("learn rules.py:raises", "rules.py, line 5: ZeroDivisionError"),
        ("learn rules.py:silent", "one truth value"),
        ("learn rules.py:never", "no solution"),
        ("learn syntax.py:f", "syntax.py, line 2"),
        ("learn exits.py:f", "line 2: SystemExit"),
    ],
)
def test_a_mistake_gets_its_cause(line, cause, capsys):
    assert main(line.split()) == 2
    output = capsys.readouterr()
    assert cause in output.err and "\x1b" not in output.err and not output.out


@pytest.mark.parametrize("terminal", [False, True])
def test_names_are_never_markup(terminal, capsys, monkeypatch):
    name = "[/b]:smile:\x1b[2J"
    m = sc.Model()
    m.soft(m.labels(1, [name, "b"], name=name) != ["b"], -1, name=name)
    m.write("odd.json")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    assert main(["solve", "odd.json", "--values"]) == 0
    output = capsys.readouterr()
    assert output.out.count("[/b]:smile:\\x1b[2J") == 2 and "\x1b[2J" not in output.out and not output.err


def test_help_loads_nothing_heavy():
    script = "import sys, softcfn.cli; softcfn.cli.main(['--help']); sys.exit('numpy' in sys.modules)"
    assert b"exit codes" in subprocess.check_output([sys.executable, "-c", script])
    assert subprocess.check_output([*COMMAND, "--version"], text=True).split() == ["softcfn", sc.__version__]


@pytest.mark.skipif(os.name != "posix", reason="needs pipes and signals")
def test_a_closed_pipe_and_ctrl_c_end_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, "solve", "soft.wcnf"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")

    Path("slow.py").write_text("import time\nprint('ready', flush=True)\ntime.sleep(60)\n")
    with subprocess.Popen(
        [*COMMAND, "learn", "slow.py"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"softcfn: interrupted\n", 130)


def test_a_wide_table_is_split_to_fit_the_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "60")
    assert main(["compare", "soft.wcnf", "--solver", "highs"]) == 0
    lines = Text.from_ansi(capsys.readouterr().out).plain.splitlines()
    assert max(map(len, lines)) <= 60 and sum(line.startswith("  highs") for line in lines) > 1
    assert "integer program (highs)" in lines[-1]


@pytest.mark.parametrize(("text", "values"), [("-1..1", [-1, 0, 1]), ("-1,1", [-1, 1])])
def test_a_domain_may_start_below_zero(text, values):
    assert list(options.parser().parse_args(["learn", "ordered", "--domain", text]).domain) == values
