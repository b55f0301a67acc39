"""An R call replayed in Python, and the comparison of the two answers."""
