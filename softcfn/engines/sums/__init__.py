"""Exact sums over all assignments: the partition function, marginals, gradients and samples.

The exact engine's analysis splits a network into chains and wide terms. ``trellis`` lists the states that the wide
terms can be in, and ``forward_backward`` sums over them. Trees and spans are ``bases``, summed by ``spanning_trees``
and ``charts``. ``template`` prepares all this once per network, ``batch`` runs it on many instances, and ``gradients``
turns probabilities into derivatives. ``elimination`` takes networks of small width that are no chain, in the
``buckets`` of an ``ordering``; with maxima for sums, these also give ``best`` assignments. ``plain_chains`` and
``plain_viterbi`` are a shortcut for sequences whose rules only forbid labels and pairs of labels.
"""
