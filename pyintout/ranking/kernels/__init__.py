"""The sequential loops, which run interpreted on small inputs and compiled on large ones.

Exact ties decide a tree, so no kernel fuses or reorders arithmetic. A long kernel either returns
after a fixed amount of work or polls a cancellation flag, so that Ctrl-C takes effect.
"""
