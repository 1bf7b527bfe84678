"""The names that choose an engine. The command's help reads them, so nothing is imported here."""

SOLVERS = ("auto", "cbc", "cpsat", "highs", "local")
