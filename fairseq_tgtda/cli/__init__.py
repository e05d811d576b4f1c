"""The `tgtda` command: argument parsing, and nothing else."""
