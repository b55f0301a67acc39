"""The data, the detectors and the tables of ``scripts/quality_benchmark.py``."""
