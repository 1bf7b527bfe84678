"""What ties learned cost functions to models and engines."""

from softcfn.learning.race import Race, race
from softcfn.learning.rule_spaces import learn_rule_cost, rule_space

__all__ = ["Race", "learn_rule_cost", "race", "rule_space"]
