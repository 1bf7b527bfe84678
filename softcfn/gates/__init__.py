"""Scalar circuits: the tape that expressions write, and the simplified circuit that every engine reads."""
