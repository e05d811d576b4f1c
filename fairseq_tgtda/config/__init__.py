"""Typed settings of a run, the presets that fill them, and their serialization to fairseq's flags."""
