"""Outlier ranking by hierarchical clustering, with R's distances, trees and ties."""
