"""Solving trees, spans and matchings by their own algorithms."""
