"""Trees, spans, matchings and hierarchies by their own algorithms, with any further rules on top.

``bases`` and ``groups`` recognise the structures, ``items`` divides the variables among them, and ``template`` makes
the plan that the kernels follow. ``options`` solves the bases, by ``arborescence``, ``eisner``, ``spans`` and
``assignment``. If the answer breaks other rules, ``terms`` takes those in, ``relaxation`` gives them Lagrange
multipliers, and ``search`` branches. ``attempt`` does this for one network, and ``batch`` for many instances.
"""
