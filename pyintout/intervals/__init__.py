"""Interval data: the container, its latent variables, covariance and distances."""
