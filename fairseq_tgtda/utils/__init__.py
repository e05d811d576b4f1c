"""File I/O, child processes and hardware detection."""
