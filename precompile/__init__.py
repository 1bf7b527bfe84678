"""Compiling softcfn's kernels ahead of their first use. This folder is not installed.

``warm_up`` calls every kernel, ``workers`` runs it on all cores, and ``hook`` puts the result in the wheel.
"""
