"""Executes a recipe: its stages, resuming, the decoding search, studies and back-translation."""
