"""Users' files to a prepared corpus."""
