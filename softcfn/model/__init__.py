"""What a user states: variables, rules, their measures, and a score."""
