"""Engines: each is a function ``solve(network, settings) -> Outcome`` that minimises a compiled network."""
