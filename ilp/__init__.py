"""Sparse integer linear programs and their solvers."""
