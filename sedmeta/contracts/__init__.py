"""What the other packages agree on.

Import from the modules: `errors` and `files` must load without torch, for a quick command line.
"""
