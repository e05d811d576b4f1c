"""Augmentations of token sequences. Nothing here imports fairseq."""
