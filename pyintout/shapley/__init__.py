"""Shapley values of squared distances, and the explanations built on them."""
