"""Weights under which every gold assignment is optimal, if there are any.

They form a polytope, with a face for each rival. Its centre of mass errs less on new data than the point of largest
margin, which the few nearest ties alone decide.
"""

from collections.abc import Generator

import numpy as np
from numpy.random import Generator as Random
from scipy.optimize import linprog

from softcfn.gates.kinds import Flags, Floats
from softcfn.penalties.corpus import RULES, SCORE, Step
from softcfn.penalties.pool import TYPICAL, Pool, filled

_PROBE = 0.1  # the margin, in units of score, at which inference finds the rivals that nearly win
_FLAT = 1e-6  # a polytope that is thinner than this has no inside: gold ties with rivals
_WALKERS, _WALK = 64, 100
_FEWEST_FACES = 256


def exact_fit(pool: Pool, signed: Flags, random: Random) -> Generator[Step, None, Step | None]:
    """Yield a step per pass. Return the last if it makes gold optimal everywhere, or None once no weights can."""
    probing = True
    while (weights := _centre(pool, signed, random)) is not None:
        known = len(pool.rows)
        step = pool.decode(weights, _PROBE * pool.unit() if probing else 0.0)
        yield step
        new = pool.rows[known:]
        if (new[:, SCORE] + new[:, RULES] @ step.weights >= -_FLAT * pool.unit()).all():
            if not probing:
                return step
            probing = False
    return None


def _centre(pool: Pool, signed: Flags, random: Random) -> Floats | None:
    """The centre of the weights that no rival in the pool refutes."""
    unit, informed = pool.unit(), pool.informed()
    sizes, weights = pool.sizes()[informed], np.ones(len(informed))
    # Gold wins where offsets + faces @ x >= 0, for x = weights * sizes / unit.
    faces, offsets = pool.rows[:, RULES][:, informed] / sizes, pool.rows[:, SCORE] / unit
    lengths = np.linalg.norm(faces, axis=1)
    if (offsets[lengths == 0] < -_FLAT).any():
        return None
    if not informed.any():
        return weights
    faces, offsets = faces[lengths > 0] / lengths[lengths > 0, None], offsets[lengths > 0] / lengths[lengths > 0]
    signed, count = signed[informed], len(sizes)
    # A rule that gold never breaks has no upper face, so close the polytope well beyond its least point.
    halves = np.hstack([faces, -faces[:, signed]])
    least = linprog(np.ones(halves.shape[1]), -halves, offsets)
    if not least.success:
        return None
    reach = TYPICAL + 3 * least.x[:count]
    reach[signed] += 3 * least.x[count:]
    faces, offsets = np.vstack([faces, np.eye(count), -np.eye(count)]), np.concatenate([offsets, reach * signed, reach])
    ball = linprog([0] * count + [-1], np.column_stack([-faces, np.ones(len(faces))]), offsets, bounds=(None, None))
    if not ball.success:
        return None
    centre = _centre_of_mass(faces, offsets, ball.x[:-1], random) if ball.x[-1] > _FLAT else ball.x[:-1]
    weights[informed] = np.where(signed, centre, np.maximum(centre, 0)) * unit / sizes
    return filled(weights, informed)


def _centre_of_mass(faces: Floats, offsets: Floats, inside: Floats, random: Random) -> Floats:
    """By hit-and-run: each walker picks a line through its place, and jumps to a random point of it.

    Lines and distances follow an ellipsoid that is shaped like the polytope. Most faces are too far to cut any line.
    """
    points, means, count = np.tile(inside, (_WALKERS, 1)), [], _FEWEST_FACES
    for step in range(_WALK):
        if step % 10 == 0:
            middle = points.mean(0)
            _, widths, axes = np.linalg.svd(faces / (offsets + faces @ middle)[:, None], full_matrices=False)
            distances = (offsets + faces @ middle) / np.linalg.norm(faces @ axes.T / widths, axis=1)
            order = distances.argsort()
            normals, limits = faces[order], offsets[order]
        lines = random.normal(size=points.shape) / widths @ axes
        while True:
            nearness = -(lines @ normals[:count].T) / np.maximum(limits[:count] + points @ normals[:count].T, 1e-15)
            back, ahead = nearness.min(1), nearness.max(1)
            if count >= len(faces):
                break
            if (back < 0).all() and (ahead > 0).all():
                ends = points - middle + lines / np.stack([back, ahead])[..., None]
                if np.linalg.norm(ends @ axes.T * widths, axis=-1).max() <= distances[order[count]]:
                    break
            count *= 2
        points = points + lines * random.uniform(1 / back, 1 / ahead)[:, None]
        means.append(points.mean(0))
    return np.mean(means[_WALK // 2 :], axis=0)
