"""Tours within a time limit, building included, beside OR-Tools' routing solver; and first answers to vast models."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from ortools.constraint_solver import pywrapcp, routing_enums_pb2

import softcfn as sc
from benchmarks.common import duration, options, print_table, timed
from benchmarks.scheduling import read_distances, tour_arrays, tour_permutation
from benchmarks.scheduling_quality import best_known, within


def routing_solver(distances: np.ndarray, seconds: float) -> float:
    """By guided local search from the cheapest arcs, with the distances as a matrix, so that it calls no Python."""
    manager = pywrapcp.RoutingIndexManager(len(distances), 1, 0)
    routing = pywrapcp.RoutingModel(manager)
    routing.SetArcCostEvaluatorOfAllVehicles(routing.RegisterTransitMatrix(distances.tolist()))
    parameters = pywrapcp.DefaultRoutingSearchParameters()
    parameters.first_solution_strategy = routing_enums_pb2.FirstSolutionStrategy.PATH_CHEAPEST_ARC
    parameters.local_search_metaheuristic = routing_enums_pb2.LocalSearchMetaheuristic.GUIDED_LOCAL_SEARCH
    parameters.time_limit.FromMilliseconds(int(1000 * seconds))
    return routing.SolveWithParameters(parameters).ObjectiveValue()


def tours(folder: Path, seconds: float) -> Iterator[list[str]]:
    for name in ("a280", "pr1002"):
        path = folder / f"tsplib/{name}.tsp"
        distances, optimum = read_distances(path), best_known(path)
        within(0.5, partial(tour_arrays, distances))  # loads the kernels
        lengths = [within(seconds, partial(build, distances)) for build in (tour_arrays, tour_permutation)]
        lengths.append(routing_solver(distances, seconds))
        yield [name, f"{optimum:g}", *(f"{length:g} (+{length / optimum - 1:.1%})" for length in lengths)]


def quadratic_assignment(count: int) -> sc.Model:
    m, (flows, distances) = sc.Model(), np.random.default_rng(0).integers(1, 100, (2, count, count))
    site = m.ints(count, 0, count - 1)
    m.hard(sc.all_different(site))
    m.minimize((flows * sc.constant(distances)[site[:, None], site]).sum())
    return m


def one_machine(count: int) -> sc.Model:
    m, (lengths, weights) = sc.Model(), np.random.default_rng(0).integers(1, 20, (2, count))
    start = m.ints(count, 0, lengths.sum())
    m.hard(sc.no_overlap(start, lengths))
    m.minimize(weights @ (start + lengths))
    return m


def first_answers(folder: Path) -> Iterator[list[str]]:
    distances = read_distances(folder / "tsplib/a280.tsp")
    for name, model in {
        "a280 as a permutation": tour_permutation(distances),
        "quadratic assignment, 100 facilities": quadratic_assignment(100),
        "3,000 tasks on one machine": one_machine(3000),
    }.items():
        seconds, solution = timed(partial(model.solve, time_limit=2))
        yield [name, solution.status, duration(solution.trace[0][0]) if solution else "", duration(seconds)]


def main(argv: list[str] | None = None) -> None:
    arguments = options(__doc__).parse_args(argv)
    seconds, header = 1 if arguments.quick else 10, ["Instance", "Optimum", "circuit", "permutation", "Routing solver"]
    print_table(f"Tours in {seconds} s", header, tours(arguments.data, seconds))
    header = ["Model", "Status", "First answer", "Returned after"]
    print_table("Vast models with time_limit=2", header, first_answers(arguments.data))


if __name__ == "__main__":
    main()
