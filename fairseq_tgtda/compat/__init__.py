"""All that stock fairseq needs on current Python, torch and numpy. Nothing else patches anything.

`startup` imports this directory under a name of its own, so nothing here may import the rest of the package.
"""
