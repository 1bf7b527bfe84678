"""Choosing how to solve a network."""

from softcfn.engines import integer_program
from softcfn.engines.base import Outcome, Settings
from softcfn.network import Network


def solve(network: Network, settings: Settings) -> Outcome:
    return integer_program.solve(network, settings)
