"""Compiling a function that states a model once, and solving it for many instances.

``data`` stands in for arrays while the function is traced, and ``program`` records the NumPy calls made on them.
``trace`` keeps the stated model and turns it into a template or into one instance's model. ``templates`` caches those,
and ``running`` solves a batch. ``sc.compile`` and the ``Decoder`` are two ways to hand a batch in.
"""

from softcfn.inference.compiled.interface import Compiled, compile
from softcfn.inference.compiled.solutions import Solutions

__all__ = ["Compiled", "Solutions", "compile"]
