"""Faster and larger moves for networks whose terms each involve a few variables, and so fit in cost tables."""
