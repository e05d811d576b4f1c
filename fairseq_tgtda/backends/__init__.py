"""Implementations of the training step."""
