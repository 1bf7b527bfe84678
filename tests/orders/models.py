"""Small random schedules and tours, each in one of many spellings."""

import numpy as np

import softcfn as sc


def _objective(m, rng, end, kind):
    due, horizon = rng.integers(2, 12, end.shape), int(end.bounds()[1].max())
    if kind == "makespan":
        m.minimize(end.max())
    elif kind == "bounding variable":
        m.hard(end <= (makespan := m.ints((), 0, horizon)))
        m.minimize(makespan)
    elif kind == "equal variable":
        m.hard((makespan := m.ints((), 0, horizon)) == end.max())
        m.minimize(makespan)
    elif kind == "tardiness":
        m.soft(end <= due, rng.integers(1, 4, end.shape), measure="amount")
    elif kind == "tardiness variables":
        m.hard((late := m.ints(end.shape, 0, horizon)) >= end - due)
        m.minimize(late.sum())
    elif kind == "late flags":
        m.hard((late := m.bools(end.shape)) | (end <= due))
        m.minimize(late.sum() + 0.01 * end.max())
    elif kind == "priorities":
        m.soft(end <= due, priority=1)
        m.minimize(end.sum())
    elif kind == "just in time":
        m.soft(end == due + 4, measure="amount")
    elif kind == "slacks":
        early, late = m.ints(end.shape, 0, horizon), m.ints(end.shape, 0, horizon)
        m.hard(end + early - late == due + 4)
        m.minimize((early + 2 * late).sum())
    return m


REGULAR = ["makespan", "bounding variable", "equal variable", "tardiness", "tardiness variables", "late flags"]
OBJECTIVES = [*REGULAR, "priorities", "just in time", "slacks"]


def shop(rng, rule, objective):
    """Six jobs of two steps. The rules in ``WHOLE`` leave nothing open but the order."""
    m, lengths, horizon = sc.Model(), rng.integers(rule != "instants", 5, (6, 2)), 60
    machine = (rng.integers(2, size=(6, 1)) + np.arange(2)) % 2
    start = m.ints(lengths.shape, 0, horizon, name="start")
    if rule == "decimals":
        lengths = lengths - 0.25
    end = start + lengths
    if rule == "end variables":
        m.hard((end := m.ints(lengths.shape, 0, horizon + 5)) == start + lengths)
    if rule == "modes":
        is_slow = m.bools(lengths.shape)
        lengths, demands = lengths * (1 + is_slow), 2 - is_slow
        end = start + lengths
        m.hard(sc.cumulative(start, lengths, demands, 6))
    elif rule in ("flexible", "one-hot"):
        on = m.labels(lengths.shape, range(2)).onehot if rule == "flexible" else m.bools((6, 2, 2))
        m.hard((on.sum(-1) == 1).all() & ~on[0, 0, 1])
        by_machine = np.stack([lengths, rng.integers(1, 5, (6, 2))], -1)
        end = start + (on * by_machine).sum(-1)
        for k in range(2):
            m.hard(sc.no_overlap(start, by_machine[..., k], present=on[..., k]))
    elif rule in ("project", "many resources"):
        for _ in range(2 if rule == "project" else 5):
            unit = 1 if rule == "project" else 10**5
            m.hard(sc.cumulative(start, lengths, unit * rng.integers(0, 4, (6, 2)), 4 * unit))
    else:
        for k in range(2):
            _machine(m, rng, rule, start[machine == k], lengths[machine == k])
    if rule == "open shop":
        m.hard(sc.no_overlap(start, lengths, axis=1))
    else:
        m.hard(end[:, 0] <= start[:, 1])
    if rule == "windows":
        m.hard((start[:, 0] >= rng.integers(0, 6, 6)).all() & (end[2, 1] <= 16) & (end[3, 1] <= 20))
    elif rule == "time lags":
        m.hard(start[:, 1] - end[:, 0] <= 2)
    elif rule == "crew":
        m.hard(sc.cumulative(start, lengths, rng.integers(1, 3, (6, 2)), 3))
    elif rule == "other rules":
        m.hard((start[0, 0] % 3 == 1) & (start[1, 1] + start[2, 1] >= 14))
    last = end.max(1) if rule == "open shop" else end[:, 1]
    return _objective(m, rng, last, objective)


def _machine(m, rng, rule, start, lengths):
    if rule == "setup times":
        setup, (i, j) = rng.integers(0, 3, (6, 6)), np.triu_indices(6, 1)
        m.hard((start[i] + lengths[i] + setup[i, j] <= start[j]) | (start[j] + lengths[j] + setup[j, i] <= start[i]))
    elif rule == "maintenance":
        m.hard(sc.no_overlap(sc.concatenate([start, [4, 11]]), [*lengths, 2, 1]))
    elif rule == "soft":
        m.soft(sc.no_overlap(start, lengths), 500, measure="amount")
    else:
        m.hard(sc.no_overlap(start, lengths))


WHOLE = ["plain", "instants", "end variables", "project", "many resources", "setup times", "maintenance", "open shop"]
WHOLE += ["windows", "crew"]
SHOPS = [*WHOLE, "decimals", "modes", "flexible", "one-hot", "time lags", "other rules", "soft"]


def tour(rng, spelling, count=7):
    m, cities, costs = sc.Model(), np.arange(count), rng.integers(1, 30, (count, count))
    costs = costs + costs.T if rng.random() < 0.5 else costs
    x = m.labels(count, range(count)) if spelling == "labels" else m.ints(count, 0, count - 1)
    if spelling == "from one":
        x = m.ints(count, 1, count) - 1
    if spelling in PERMUTATIONS:
        m.hard(sc.all_different(x))
        legs = sc.constant(costs)[x, np.roll(x, -1)]
        legs = legs[:-1] if spelling == "path" else legs
    else:
        m.hard(sc.circuit(x))
        legs = sc.constant(costs)[cities, x]
    if spelling == "labels":
        m.minimize(x.score(np.where(rng.random(costs.shape) < 0.2, np.inf, costs / 7)))
    elif spelling == "indicators":
        m.minimize(((x[:, None] == cities) * costs).sum())
    elif spelling == "longest leg":
        m.minimize(legs.max())
    else:
        m.minimize(legs.sum())
    if spelling in ("depot", "arrivals", "fixed arc"):
        m.hard(x[0] == 3)
    elif spelling == "places":
        m.hard((x[2] != 4) & (x[1] < x[5]) & (x[3] >= 2))
    elif spelling == "forbidden arcs":
        m.hard((x != rng.integers(count, size=count)).all() & (x[1] >= 3))
    if spelling in TIMED:
        _time_windows(m, rng, spelling, x, legs, costs)
    return m


def _time_windows(m, rng, spelling, x, legs, costs):
    count = len(x)
    time, opens = m.ints(count, 0, 500), np.append(0, rng.integers(0, 80, count - 1))
    closes = opens + 40
    if spelling == "arrivals":
        m.hard(time[1:] == sc.maximum(time[:-1] + legs[:-1], sc.constant(opens)[x[1:]]))
        m.hard(time[0] == 0)
        closes = sc.constant(closes)[x]
    elif spelling == "implications":
        m.hard((x[:, None] == np.arange(1, count)).implies(time[:, None] + costs[:, 1:] <= time[1:]))
        m.hard(time >= opens)
    elif spelling == "predecessors":
        m.hard(time[1:] >= sc.maximum(time[x[1:]] + legs[1:], opens[1:]))
    elif spelling == "waiting":
        m.hard((leaving := m.ints(count, 0, 510)) == sc.maximum(time, opens) + 3)
        m.hard((x != 0).implies(time[x] == leaving + legs).all() & (time[0] == 0))
    else:
        m.hard(((x == 0) | (time[x] >= time + legs)).all() & (time >= opens).all())
    if spelling == "hard windows":
        m.hard(time <= closes + 110)
    m.soft(time <= closes, 2, measure="amount")


PERMUTATIONS = ["cycle", "path", "depot", "places", "arrivals"]
TIMED = ["arrivals", "windows", "hard windows", "implications", "predecessors", "waiting"]
TOURS = [*PERMUTATIONS, *TIMED[1:], "circuit", "labels", "from one", "indicators", "longest leg", "fixed arc"]
TOURS += ["forbidden arcs"]


def flow_shop(rng):
    """A permutation with no cost per arc, whose completion times follow from it."""
    m, lengths = sc.Model(), sc.constant(rng.integers(1, 9, (6, 3)))
    job, end = m.ints(6, 0, 5), m.ints((6, 3), 0, 150)
    m.hard(sc.all_different(job))
    work = lengths[job[:, None], np.arange(3)]
    m.hard(
        (end >= work).all() & (end[1:] >= end[:-1] + work[1:]).all() & (end[:, 1:] >= end[:, :-1] + work[:, 1:]).all()
    )
    m.minimize(end[-1, -1])
    return m
