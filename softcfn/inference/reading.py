"""A model from a file."""

from softcfn.formats import read

__all__ = ["read"]
