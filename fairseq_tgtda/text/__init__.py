"""Raw text to model pieces and back. Nothing here imports torch or fairseq."""
