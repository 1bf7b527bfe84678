"""Moved to ``base``."""

from softcfn.rules.base import domain_of

__all__ = ["domain_of"]
