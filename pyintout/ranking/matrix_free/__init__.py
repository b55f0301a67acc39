"""Agglomerative clustering in linear memory, with the same tree as on the matrix, bit for bit."""
