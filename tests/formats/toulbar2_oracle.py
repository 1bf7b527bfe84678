"""pytoulbar2's answers. It keeps global state and can abort, so each question gets a process of its own."""

import json
import os
import subprocess
import sys


def ask(questions):
    """For each (path, assignments), the cost of each assignment: None if forbidden. An empty one gives the optimum."""
    text = json.dumps([(str(path), assignments) for path, assignments in questions])
    done = subprocess.run([sys.executable, __file__], input=text, capture_output=True, text=True, check=True)
    answers = [json.loads(line[5:]) for line in done.stdout.splitlines() if line.startswith("cost=")]
    costs = [["failed"] * len(assignments) for _, assignments in questions]
    for question, place, cost in answers:
        costs[question][place] = cost
    return costs


def _in_child(work, *arguments):
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        work(*arguments)
    finally:
        os._exit(0)


def _answer_all(question, path, assignments):
    def reply(place, cost):
        print("\ncost=" + json.dumps([question, place, cost]), flush=True)

    def answer(place):
        try:
            if assignments[place]:
                network.Parse("".join(f",{variable}={value}" for variable, value in enumerate(assignments[place])))
            found = network.Solve(timeLimit=20)
        except network.Contradiction:
            found = None
        if found and ".uai" in path:
            wcsp = network.CFN.wcsp
            found = None, -(wcsp.Cost2LogProb(wcsp.getSolutionCost()) + network.Option.markov_log)
        reply(place, found and found[1])

    network = pytoulbar2.CFN()
    try:
        network.Read(path)
    except network.Contradiction:
        for place in range(len(assignments)):
            reply(place, None)
    else:
        for place in range(len(assignments)):
            _in_child(answer, place)


if __name__ == "__main__":
    import pytoulbar2

    for number, (name, rows) in enumerate(json.load(sys.stdin)):
        _in_child(_answer_all, number, name, rows)
