"""Whether ``auto`` is as good as the best single engine in the same time, on models of many kinds.

Where ``auto`` proves its answer, no engine can do better, and none is run.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import softcfn as sc
from benchmarks import local_search_models as models
from benchmarks import scheduling
from benchmarks.common import options, print_table
from examples import car_sequencing, exam_timetable, nurse_rostering
from examples.corpora.cars import read_cars
from examples.corpora.job_shops import read_job_shop

TOLERANCE = 0.03
Cases = dict[str, Callable[[], sc.Model]]


def sudokus(data: Path) -> Cases:
    cases: Cases = {"empty 25x25, learned cost": partial(models.soft_sudoku, 5, None, "penalize")}
    for name in ("16x16_45_0", "25x25_60_0", "25x25_45_0"):
        puzzle = models.read_sudoku(data / f"sudoku/lloyd_amos/inst{name}.txt")
        cases |= {name: partial(models.sudoku, *puzzle), f"{name}, soft": partial(models.soft_sudoku, *puzzle, "soft")}
    return cases


def timetables(_: Path) -> Cases:
    def build(exams: int, students: int, periods: int, seats: int) -> sc.Model:
        return exam_timetable.build_model(exam_timetable.simulate(exams, students, 0), periods, seats)

    sizes = (60, 600, 14, 400), (180, 2800, 24, 800), (400, 5000, 30, 1200)
    return {f"{size[0]} exams": partial(build, *size) for size in sizes}


def rosters(data: Path) -> Cases:
    def build(number: int) -> sc.Model:
        return nurse_rostering.build_model(
            nurse_rostering.read_instance(data / f"nurse_rostering/Instance{number}.txt")
        )[0]

    return {f"instance {number}": partial(build, number) for number in (1, 2, 3, 4, 5, 6, 7, 8, 13, 20)}


def cars(data: Path) -> Cases:
    paths = sorted((data / "car_sequencing").glob("*.txt"))
    return {path.stem: partial(lambda path: car_sequencing.build_model(read_cars(path)), path) for path in paths}


def networks(data: Path) -> Cases:
    paths = sorted(path for path in (data / "toulbar2").iterdir() if path.suffix in (".wcsp", ".cfn", ".uai", ".wcnf"))
    return {path.name: partial(sc.read, path) for path in paths}


def job_shops(data: Path) -> Cases:
    def build(path: Path) -> sc.Model:
        return scheduling.job_shop_arrays(*read_job_shop(path))

    return {path.stem: partial(build, path) for path in sorted((data / "job_shop").glob("*.txt"))}


def projects(data: Path) -> Cases:
    paths = sorted((data / "rcpsp").glob("*.rcp"))
    return {path.stem: partial(scheduling.project_arrays, *scheduling.read_project(path)) for path in paths}


def tours(data: Path) -> Cases:
    paths = sorted((data / "tsplib").glob("*.tsp"))
    return {path.stem: partial(scheduling.tour_arrays, scheduling.read_distances(path)) for path in paths}


def others(_: Path) -> Cases:
    return {
        "knapsack of 500 items in 10 dimensions": partial(models.knapsack, 500, 10),
        "weighted Max-3-SAT, 500 variables": partial(models.satisfiability, 500, 6, weighted=True),
        "set cover, 1,000 by 5,000": partial(models.set_cover, 1000, 5000),
    }


_FAMILIES = sudokus, timetables, rosters, cars, networks, job_shops, projects, tours, others
FAMILIES = {family.__name__: family for family in _FAMILIES}


def excess(ours: float, best: float) -> float:
    """How much more ``ours`` costs than ``best``, as a share of it. No answer costs infinitely much."""
    return 0.0 if ours <= best + 1e-9 else (ours - best) / abs(best) if best else math.inf


def rows(cases: Cases, solvers: list[str], seconds: float, seed: int) -> Iterator[list[str]]:
    close = 0
    for name, build in cases.items():
        m, cells, costs = build(), [], []
        for solver in ("auto", *solvers):
            (run,) = sc.compare(m, time_limit=seconds, solvers=[solver], seeds=[seed])
            costs.append(math.inf if run.objective is None else -run.objective if m.maximizing else run.objective)
            cells.append(run.status if run.objective is None else f"{run.objective:.8g}")
            if solver == "auto" and run.status in ("optimal", "infeasible"):
                cells = [f"{cells[0]}, proven in {run.seconds:.2f} s", *[""] * len(solvers)]
                break
        close += (gap := excess(costs[0], min(costs))) <= TOLERANCE
        yield [name, *cells, f"{gap:.1%}"]
    yield [f"within {TOLERANCE:.0%}", f"{close} of {len(cases)}", *[""] * (len(solvers) + 1)]


def main(argv: list[str] | None = None) -> None:
    parser = options(__doc__)
    parser.add_argument("names", nargs="*", help=f"families ({', '.join(FAMILIES)}), or parts of instances' names")
    parser.add_argument("--solvers", nargs="*", default=["local", "cpsat", "highs"], help="the single engines")
    parser.add_argument("--time-limit", type=float, help="seconds for each run (default: 5)")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args(argv)
    seconds = arguments.time_limit or (1 if arguments.quick else 5)
    wanted = arguments.names or (["cars", "60 exams", "instance 7"] if arguments.quick else [""])
    cases = {f"{kind}: {name}": build for kind, of in FAMILIES.items() for name, build in of(arguments.data).items()}
    cases = {name: build for name, build in cases.items() if any(part in name for part in wanted)}
    header = ["Instance", "auto", *arguments.solvers, "auto's excess"]
    print_table(f"Objective after {seconds:g} s", header, rows(cases, arguments.solvers, seconds, arguments.seed))


if __name__ == "__main__":
    main()
