"""Helpers that the tests of all tiers share."""
