"""Robust fits, their distances, and the thresholds that flag outliers."""
