"""Small tools that every layer shares. None of them knows what a model is."""
