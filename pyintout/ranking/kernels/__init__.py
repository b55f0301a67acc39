"""The loops on the distance matrix and the tree, which `_utils.jit` interprets or compiles.

Exact ties decide a tree, so no kernel fuses or reorders arithmetic. A long kernel either returns
after a fixed amount of work or polls a cancellation flag, so that Ctrl-C takes effect.
"""
