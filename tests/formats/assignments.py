"""Assignments as rows of value positions, in the order of a model's variables."""

import itertools

import numpy as np

import softcfn as sc
from softcfn.compiler.network import compile_network
from softcfn.inference.solving import evaluated


def read_text(folder, name, text, **options):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return sc.read(folder / name, **options)


def domain_sizes(model):
    count = model.tape.variable_count
    return (model.tape.upper[:count] - model.tape.lower[:count] + 1).tolist()


def every_row(model):
    return [list(row) for row in itertools.product(*map(range, domain_sizes(model)))]


def some_rows(model, random, count):
    return [[random.randrange(size) for size in domain_sizes(model)] for _ in range(count)]


def costs(model, rows=None):
    """The objective of each row; None where a hard rule is broken."""
    network = compile_network(model)
    solutions = [evaluated(network, network.lower + np.array(row, np.int64)) for row in rows or every_row(model)]
    return [solution.objective if solution.feasible else None for solution in solutions]
