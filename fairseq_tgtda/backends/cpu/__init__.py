"""The training step on a CPU: no padding, a chunked loss, and one process for each core."""
