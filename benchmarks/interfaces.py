"""Every interface on generated input, at the usual size and at ten times that: time and peak memory.

Each row runs in fresh processes. "First" is the whole of a process's first call, imports included, with the kernels in
their cache. "Cold" is the same with an empty cache. "Warm" is the best of three further calls.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import softcfn as sc
from benchmarks.common import duration, options, print_table, timed

TAGS = list("ABCDEFGH")


def rules(m, y):
    m.hard((y[:-1] == "A").implies(y[1:] != "B"), name="order")
    m.soft((y == "C").any(), 2.0, name="some")
    m.soft((y == "D").sum() <= 2, 1.0, name="few", measure="amount")
    m.soft(y[:-1] != y[1:], 0.5, name="change")


def corpus(count, length=20):
    return list(3 * np.random.default_rng(0).normal(size=(count, length, len(TAGS))))


def sentence(scores):
    m = sc.Model()
    y = m.labels(len(scores), TAGS, name="y")
    m.maximize(y.score(scores))
    rules(m, y)
    return m


def queens(size):
    m = sc.Model()
    x = m.ints(size, 0, size - 1)
    m.hard([sc.all_different(x + slope * np.arange(size)) for slope in (-1, 0, 1)])
    return m


def conflicting(size):
    m = sc.Model()
    x = m.ints(size, 0, 9)
    m.hard(x[:-1] <= x[1:])
    m.hard(x[size // 2] > x[size // 2 + 3])
    return m


def learn_penalties(count):
    gold = [{"y": tags} for tags in sc.Decoder(TAGS, rules).decode(corpus(count), weights={"few": 3})]
    return sc.learn_penalties(map(sentence, corpus(count)), gold)


def estimator(count):
    gold = list(sc.Decoder(TAGS, rules).decode(corpus(count), weights={"few": 3}))
    return sc.ConstrainedTagger(TAGS, rules).fit(corpus(count), gold).predict(corpus(count))


def files(length, command):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        sentence(corpus(1, length)[0]).write(path)
        if command:
            return subprocess.run([sys.executable, "-m", "softcfn", "solve", path], check=True, capture_output=True)
        return sc.read(path)


def compiled(count):
    def build(m, scores):
        y = m.labels(len(scores), TAGS, name="tag")
        m.maximize(y.score(scores))
        rules(m, y)

    return sc.compile(build).solve_many([{"scores": scores} for scores in corpus(count)])


def parse(length):
    m = sc.Model()
    heads = m.labels(length, range(length + 1))
    m.hard(sc.tree(heads))
    m.maximize(heads.score(np.random.default_rng(0).normal(size=(length, length + 1))))
    return m


def solving(solver):
    return lambda length: sentence(corpus(1, length)[0]).solve(solver)


WORK = {  # title: the usual size, what it counts, and the work
    **{f"model, {solver}": (40, "labels", solving(solver)) for solver in ("auto", "cbc", "cpsat", "highs")},
    "model, local": (50, "queens", lambda size: queens(size).solve("local")),
    "solve_top(10)": (40, "labels", lambda length: sentence(corpus(1, length)[0]).solve_top(10)),
    "solve_many": (300, "sentences", lambda count: sc.solve_many(map(sentence, corpus(count)))),
    "Decoder": (2000, "sentences", lambda count: sc.Decoder(TAGS, rules).decode(corpus(count))),
    "sc.compile": (2000, "sentences", compiled),
    "sc.tree": (40, "words", lambda length: parse(length).solve()),
    "sc.marginals of a tree": (40, "words", lambda length: sc.marginals(parse(length))),
    "learn_penalties": (100, "sentences", learn_penalties),
    "ConstrainedTagger": (300, "sentences", estimator),
    "learn_cost": (
        625,
        "rows",
        lambda rows: sc.learn_cost(lambda v: v.sum() <= 9, n=4, domain=range(round(rows**0.25))),
    ),
    "explain_infeasible": (200, "rules", lambda size: sc.explain_infeasible(conflicting(size))),
    "write and read JSON": (400, "labels", lambda length: files(length, command=False)),
    "softcfn solve": (40, "labels", lambda length: files(length, command=True)),
}
COLD = ("model, auto", "model, highs", "model, local")


def measure(title, size, repeats):
    """Run in a process of its own."""
    first = timed(lambda: WORK[title][2](size))[0]  # the result is let go, or it would count in the next peak
    warm, _ = timed(lambda: WORK[title][2](size), repeats if first < 2 else min(repeats, 1))
    peak = max(resource.getrusage(whose).ru_maxrss for whose in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(json.dumps([first, warm, peak / 1024]))


def in_fresh_process(title, size, repeats, **variables):
    code = f"from benchmarks.interfaces import measure; measure({title!r}, {size}, {repeats})"
    run = subprocess.run([sys.executable, "-c", code], env=os.environ | variables, stdout=subprocess.PIPE, check=True)
    return json.loads(run.stdout)


def rows(quick):
    for title, (size, unit, _) in WORK.items():
        in_fresh_process(title, size, 0)  # fills the cache; not here, as a child inherits this process's peak memory
        first, warm, peak = in_fresh_process(title, size, 3)
        _, large, large_peak = in_fresh_process(title, 10 * size, 1)
        cold = ""
        if title in COLD and not quick:
            with tempfile.TemporaryDirectory() as empty:
                cold = duration(in_fresh_process(title, size, 0, NUMBA_CACHE_DIR=empty)[0])
        memory = f"{peak:.0f} MB", duration(large), f"{large_peak:.0f} MB"
        yield title, f"{size:,} {unit}", cold, duration(first), duration(warm), *memory


def main(argv=None):
    arguments = options(__doc__).parse_args(argv)
    header = ["Work", "Size", "Cold", "First", "Warm", "Peak", "Warm, 10x size", "Peak, 10x size"]
    print_table("Interfaces", header, rows(arguments.quick))
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "softcfn", "--help"], check=True, capture_output=True)
    print(f"\n`softcfn --help` takes {duration(time.perf_counter() - start)}.")


if __name__ == "__main__":
    main()
