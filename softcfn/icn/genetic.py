"""The paper's genetic algorithm (its section 3.3), on DEAP's operators."""

import heapq
from collections.abc import Callable, Sequence
from operator import attrgetter
from random import Random
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn._support.progress import tracked

# The transformations chosen, and the operation chosen in each exclusive layer.
Choice = tuple[tuple[int, ...], tuple[int, ...]]

POPULATION = 100
GENERATIONS = 400
CROSSOVER_RATE = 0.8
ELITE_SHARE = 0.05
_RETURNED = 60


class _Individual(bytearray):
    __slots__ = ("fitness",)
    fitness: float


def _drawing_from(rng: Random, *functions: Any) -> list[Any]:
    """Copies of DEAP's operators that draw from ``rng``. The originals use the process-wide ``random`` module."""
    scope: dict[str, Any] = {}
    for function in functions:
        scope.update(function.__globals__)
    draw = rng.random  # far quicker than the unbiased integer draws, and as good for a hundred individuals
    scope["random"] = SimpleNamespace(
        choice=lambda items: items[int(draw() * len(items))], randint=lambda a, b: a + int(draw() * (b - a + 1))
    )
    scope.update({f.__name__: FunctionType(f.__code__, scope, f.__name__, f.__defaults__) for f in functions})
    return [scope[function.__name__] for function in functions]


class _Layout:
    """One bit per transformation; then one bit for a layer of two operations, and one bit each for a larger one."""

    def __init__(self, free: int, layers: Sequence[int]) -> None:
        self.free, self.length = free, free
        self.spans = []
        for size in layers:
            self.spans.append((self.length, self.length + (1 if size == 2 else size), size != 2))
            self.length = self.spans[-1][1]
        self.exclusive = [(start, stop) for start, stop, one_hot in self.spans if one_hot]

    def repair(self, genome: bytearray, rng: Random) -> None:
        """Leave exactly one bit set in each exclusive layer."""
        for start, stop in self.exclusive:
            if genome.count(1, start, stop) != 1:
                chosen = rng.choice([i for i in range(start, stop) if genome[i]] or range(start, stop))
                genome[start:stop] = bytes(stop - start)
                genome[chosen] = 1

    def mutate(self, genome: bytearray, rng: Random) -> None:
        """Flip one bit. Setting one in an exclusive layer clears the others there."""
        bit = int(rng.random() * self.length)
        if bit >= self.free:
            for start, stop in self.exclusive:
                if start <= bit < stop and not genome[bit]:
                    genome[start:stop] = bytes(stop - start)
        genome[bit] ^= 1
        self.repair(genome, rng)

    def decode(self, genomes: Sequence[bytes]) -> tuple[NDArray[np.uint8], NDArray[np.intp]]:
        bits = np.frombuffer(b"".join(genomes), dtype=np.uint8).reshape(len(genomes), self.length)
        picks = [
            bits[:, start:stop].argmax(axis=1) if one_hot else bits[:, start] for start, stop, one_hot in self.spans
        ]
        return bits[:, : self.free], np.array(picks, dtype=np.intp).T


def evolve(
    free: int,
    layers: Sequence[int],
    losses: Callable[[NDArray[np.uint8], NDArray[np.intp]], Any],
    rng: Random,
    *,
    generations: int = GENERATIONS,
    density: float = 0.5,
    floor: float = -1.0,
) -> tuple[dict[Choice, float], int]:
    """The best choices found with their losses, and the number of genomes tried. A loss of ``floor`` ends the run.

    ``losses`` gets a row per genome in each of two arrays: its transformation bits, and its pick in each layer.
    """
    from deap import tools

    _, tournament, crossover = _drawing_from(rng, tools.selRandom, tools.selTournament, tools.cxOnePoint)
    layout = _Layout(free, layers)
    known: dict[bytes, float] = {}

    def score(individuals: list[_Individual]) -> None:
        genomes = list(map(bytes, individuals))
        if new := [genome for genome in dict.fromkeys(genomes) if genome not in known]:
            known.update(zip(new, (-np.asarray(losses(*layout.decode(new)))).tolist(), strict=True))
        for individual, genome in zip(individuals, genomes, strict=True):
            individual.fitness = known[genome]

    chances = [density] * free + [0.5] * (layout.length - free)
    population = [_Individual(rng.random() < chance for chance in chances) for _ in range(POPULATION)]
    for individual in population:
        layout.repair(individual, rng)
    score(population)
    for _ in tracked(range(generations), "evolving"):
        elite = sorted(population, key=attrgetter("fitness"), reverse=True)[: round(ELITE_SHARE * POPULATION)]
        if -elite[0].fitness <= floor:
            break
        offspring = list(map(_Individual, tournament(population, POPULATION, 2)))
        for mother, father in zip(offspring[::2], offspring[1::2], strict=True):
            if rng.random() < CROSSOVER_RATE:
                crossover(mother, father)
        for child in offspring:
            layout.mutate(child, rng)
        score(offspring)
        population = offspring + elite
        while len(population) > POPULATION:  # the worse of two leaves
            a, b = rng.randrange(len(population)), rng.randrange(len(population))
            del population[a if population[a].fitness < population[b].fitness else b]
    best = heapq.nlargest(_RETURNED, known, key=known.__getitem__)
    decoded = zip(best, *layout.decode(best), strict=True)
    found = {
        (tuple(np.flatnonzero(bits).tolist()), tuple(picks.tolist())): -known[genome] for genome, bits, picks in decoded
    }
    return found, len(known)
