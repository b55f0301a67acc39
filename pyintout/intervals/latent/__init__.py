"""Latent variables: their moments, options, distributions and estimation."""

# Stored pickles name the class as pyintout.intervals.latent.Latent.
from pyintout.intervals.latent.moments import Latent

__all__ = ["Latent"]
