"""Seeded random files of each format, written without softcfn."""

import itertools
import json

KEYWORDS = [
    *("salldiff var", "salldiff dec", "salldiff decbi", "salldiffdp var", "salldiffkp hard"),
    *("sgcc var", "sgcc dec", "sgcc wdec", "sgccdp var", "sregular var", "sregular edit", "sregulardp var"),
    *("samong var", "samongdp var", "ssame", "knapsack", "knapsackv", "gcc", "alldiff", "sgcckp hard"),
    *(
        f"{keyword} {metric}"
        for keyword in ("wamong", "wsum", "wvarsum", "woverlap", "walldiff", "wgcc", "wsame", "wsamegcc")
        for metric in ("hard", "lin", "quad")
    ),
    *("wvaramong hard", "wregular", "wdiverse", "whdiverse", "wtdiverse", "smaxdp", "max"),
]
ARITHMETIC = [">=", ">", "<=", "<", "=", "disj", "sdisj"]


class Cost(int):
    """A cost in units of the precision."""


class Uncounted(list):
    """A list that has no count before it in a .wcsp file."""


def _parameters(random, kind, scope, sizes):
    keyword, _, metric = kind.partition(" ")
    head = {"metric": metric, "cost": Cost(random.choice([1, 2, 3, 7, 60]))}
    values = range(min(sizes[variable] for variable in scope))
    if keyword.startswith("w") or keyword in ("max", "smaxdp"):
        return _weighted_parameters(random, keyword, head, scope, values)
    if keyword == "alldiff":
        return {"exceptedvalues": random.sample(values, random.randint(0, 1))}
    if keyword.startswith("salldiff"):
        return head | ({"cost": Cost(60)} if metric == "hard" else {})
    if keyword.startswith(("sgcc", "gcc")):
        chosen = random.sample(values, random.randint(1, len(values) - (metric == "var")))
        bounds = [[value, least := random.randint(0, 2), least + random.randint(0, 1)] for value in chosen]
        if keyword in ("gcc", "alldiff", "sgcckp"):
            return (head | {"cost": Cost(60)} if metric else {}) | {"bounds": [[value, 1, 2] for value in chosen[:2]]}
        weights = 2 * (metric == "wdec")
        return head | {"bounds": [row + [Cost(random.randint(0, 5)) for _ in range(weights)] for row in bounds]}
    if keyword.startswith("sregular"):
        states = range(random.randint(1, 4))
        moves = [[state, value, random.choice(states)] for state in states for value in values]
        moves = [move for move in moves if random.random() < 0.6 or move[1] == 0]
        ends = random.sample(states, random.randint(1, len(states)))
        return head | {"nb_states": len(states), "starts": [0], "ends": ends, "transitions": moves}
    if keyword.startswith("samong"):
        least = random.randint(0, 3)
        chosen = random.sample(values, random.randint(1, 2))
        return head | {"min": least, "max": least + random.randint(0, 1), "values": chosen}
    if keyword == "ssame":
        order = random.sample(scope, len(scope))
        return {"cost": head["cost"], "vars1": order[:2], "vars2": order[2:]}
    if keyword == "knapsack":
        return {"capacity": random.randint(-2, 5), "weights": Uncounted(random.choice([-3, 1, 2, 5]) for _ in scope)}
    if keyword == "knapsackv":
        items = [[variable, value, random.choice([-2, 1, 3, 4])] for variable in scope for value in values[1:]]
        return {"capacity": random.randint(0, 6), "weightedvalues": items}
    if keyword == "knapsackp":
        items = [[[value, random.choice([-2, 1, 3, 4])] for value in values[1:]] for _ in scope]
        return {"capacity": random.randint(0, 6), "weights": Uncounted(items)}
    lengths = [random.randint(1, 3), random.randint(1, 3)]
    if keyword == "sdisj":
        lasts = [sizes[variable] - 1 for variable in scope]
        return dict(enumerate([*lengths, *lasts, Cost(random.randint(1, 9)), Cost(random.randint(1, 9))]))
    return dict(enumerate([*lengths, head["cost"]] if keyword == "disj" else [random.randint(-2, 2), lengths[0] - 1]))


def _weighted_parameters(random, keyword, head, scope, values):
    def cost():
        return Cost(random.randint(0, 4))

    if keyword in ("max", "smaxdp"):
        rows = [[variable, value, cost()] for variable in scope for value in values if random.random() < 0.7]
        return {"defaultcost": cost(), "tuples": rows}
    if keyword == "wregular":
        states = range(random.randint(2, 3))
        moves = [[*move, cost()] for move in itertools.product(states, range(4), states) if random.random() < 0.5]
        starts, ends = ([[state, Cost(cost() + by)] for state in random.sample(states, 2)] for by in (2, -2))
        return {"nb_states": len(states), "starts": starts, "ends": ends, "transitions": moves}
    if keyword.endswith("diverse"):
        return {"distance": random.randint(1, 3), "values": Uncounted(random.choice(values) for _ in scope)}
    least, chosen = random.randint(0, 2), random.sample(values, random.randint(1, 2))
    comparison = {"comparator": random.choice(["==", "!=", "<", "<=", ">", ">="])}
    bounds = {"bounds": [[value, least, least + random.randint(0, 1)] for value in chosen]}
    rest = {
        "wamong": {"values": chosen, "min": least, "max": least + random.randint(0, 1)},
        "wvaramong": {"values": chosen},
        "wsum": comparison | {"to": random.randint(2, 6)},
        "wvarsum": comparison,
        "woverlap": comparison | {"to": least},
        "wgcc": bounds,
        "wsamegcc": bounds,
    }
    return head | rest.get(keyword, {})


def _flat(value):
    """A parameter as a .wcsp file lists it."""
    if not isinstance(value, list):
        return [value]
    entries = [word for entry in value for word in (_flat(entry) if isinstance(value, Uncounted) else _row(entry))]
    return entries if isinstance(value, Uncounted) else [len(value), *entries]


def _row(entry):
    return entry if isinstance(entry, list) else [entry]


def _network(random, kind):
    """Domain sizes, and the scope and parameters of the one function given by a keyword."""
    sizes = [2] * 5 if kind == "knapsack" else [random.randint(2, 4) for _ in range(5)]
    if kind is None:
        return sizes, None, None
    scope = random.sample(range(5), 2 if kind in ARITHMETIC else 4)
    if kind.startswith(("sregulardp", "sgccdp", "salldiffdp")):
        sizes = [random.randint(3, 4)] * 5
    return sizes, scope, _parameters(random, kind, scope, sizes)


def _tuples(random, shape):
    every = list(itertools.product(*map(range, shape)))
    return random.sample(every, random.randint(0, min(len(every), random.choice([2, 12]))))


def wcsp(random, kind=None):
    sizes, scope, parameters = _network(random, kind)
    bound, functions, shared = random.choice([18, 30, 60]), [], []
    for _ in range(random.randint(1, 3) if kind else 6):
        own = random.sample(range(5), random.randint(0, 2 if kind else 5))
        shape, default = [sizes[variable] for variable in own], random.choice([0, 0, 1, 3])
        if shape in shared:
            functions.append([len(own), *own, default, -1 - shared.index(shape)])
            continue
        rows = [[*row, random.choice([0, 1, 2, 5, 9, 9, bound, 10**12])] for row in _tuples(random, shape)]
        if is_shared := bool(own and rows) and random.random() < 0.7:
            shared.append(shape)
        table = "".join("\n" + " ".join(map(str, row)) for row in rows)
        functions.append([-len(own) if is_shared else len(own), *own, default, f"{len(rows)}{table}"])
    if kind == "ssame":
        functions.append([4, *scope, -1, kind, parameters["cost"], 2, 2, *parameters["vars1"], *parameters["vars2"]])
    elif kind:
        words = [word for value in parameters.values() for word in _flat(value)]
        words = list(map(abs, words)) if kind == "wregular" else words  # toulbar2 drops a .wcsp file's negative costs
        functions.append([len(scope), *scope, -1, kind.split()[0], *words])
    lines = [["random", 5, max(sizes), len(functions), bound], sizes, *functions]
    return "".join(" ".join(map(str, line)) + "\n" for line in lines)


def cfn(random, kind=None):
    """In strict JSON."""
    sizes, scope, parameters = _network(random, kind)
    plain = kind in ARITHMETIC
    decimals, sign = (0, 1) if plain else (random.randint(0, 3), random.choice([1, -1]))

    def written(value):
        if isinstance(value, list):
            return [written(entry) for entry in value]
        return f"{sign * value / 10**decimals:.{decimals}f}" if isinstance(value, Cost) else value

    def cost():
        return written(Cost(random.choice([-4, -1, 0, 0, 1, 2, 5, 9, 9, 5000])))

    variables = {f"v{i}": [f"n{k}" for k in range(size)] if i % 2 else size for i, size in enumerate(sizes)}
    functions = {}
    for number in range(random.randint(1, 3) if kind else 6):
        own = random.sample(range(5), random.randint(0, 2 if kind else 4))
        shape = [sizes[variable] for variable in own]
        table = {"scope": [random.choice([variable, f"v{variable}"]) for variable in own]}
        if len(own) > 3 or (own and random.random() < 0.5):
            table["defaultcost"], table["costs"] = written(Cost(random.choice([-1, 0, 3]))), []
            for row in _tuples(random, shape):
                table["costs"] += [f"n{k}" if i % 2 and k % 2 else k for i, k in zip(own, row, strict=True)] + [cost()]
        else:
            table["costs"] = [cost() for _ in itertools.product(*map(range, shape))]
        twins = [pair for pair in itertools.permutations(range(5), 2) if [sizes[i] for i in pair] == shape]
        if twins and random.random() < 0.5:
            functions[f"copy{number}"] = {"scope": list(random.choice(twins)), "costs": f"f{number}"}
        functions[f"f{number}"] = table
    if kind:
        given = {tag: written(value) for tag, value in parameters.items()}
        given |= {"deltacosts": [], "lb": 0, "assigneddeltas": 0} if kind == "knapsackv" else {}
        functions["g"] = {"scope": scope, "type": kind.split()[0], "params": list(given.values()) if plain else given}
    bound = written(Cost(random.choice([12, 25, 50] if sign > 0 else [10**decimals + 12, 10**decimals + 25])))
    problem = {"name": "random", "mustbe": "<>"[sign < 0] + bound}
    return json.dumps({"problem": problem, "variables": variables, "functions": functions}, indent=1) + "\n"


def uai(random):
    sizes, bayes = [random.randint(2, 3) for _ in range(5)], random.random() < 0.5
    if bayes:
        scopes = [[*random.sample(range(child), random.randint(0, min(child, 3))), child] for child in range(5)]
    else:
        scopes = [random.sample(range(5), random.randint(1, 4)) for _ in range(5)]
    lines = ["BAYES" if bayes else "MARKOV", 5, " ".join(map(str, sizes)), len(scopes)]
    lines += [" ".join(map(str, [len(scope), *scope])) for scope in scopes]
    for scope in scopes:
        entries = []
        for _ in itertools.product(*(range(sizes[variable]) for variable in scope[:-1])):
            row = [
                random.choice([0.3, 2]),
                *(random.choice([0, 1, 1e-5, 0.5, 40]) for _ in range(sizes[scope[-1]] - 1)),
            ]
            entries += [entry / sum(row) if bayes else entry for entry in row]
        lines += ["", len(entries), " ".join(map(str, entries))]
    return "".join(f"{line}\n" for line in lines)


def wcnf(random, form="old"):
    """``form`` is "old", "no top", "2022" or "cnf"."""
    hard = {"old": "1000 ", "2022": "h "}.get(form)
    lines = []
    for _ in range(8):
        literals = [random.choice([-1, 1]) * random.randint(1, 5) for _ in range(random.randint(0, 5))]
        weight = hard if hard and len(literals) > 1 and random.random() < 0.3 else f"{random.randint(1, 20)} "
        lines.append(("" if form == "cnf" else weight) + " ".join(map(str, [*literals, 0])))
    lines.append("5 0" if form == "cnf" else "1 5 0")
    header = {"old": ["p wcnf 5 9 1000"], "no top": ["p wcnf 5 9"], "2022": [], "cnf": ["p cnf 5 9"]}[form]
    return "\n".join(["c random", *header, *lines]) + "\n"
