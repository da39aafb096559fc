"""The records, errors and module configs that the other packages share.

Import from the modules: `errors` must load without torch, for a quick command line.
"""
