"""Readers, simple scorers and rules for the language corpora that the examples and benchmarks use."""
