"""The training step as CUDA graphs over batches of a few static shapes."""
