"""One module for each corpus file format. base.py defines the interface, and registry.py maps suffixes to readers."""
