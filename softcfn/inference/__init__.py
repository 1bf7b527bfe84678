"""The calls that users make to solve models, and what they return."""
