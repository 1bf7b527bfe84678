"""From what a model states to the network that engines solve."""
