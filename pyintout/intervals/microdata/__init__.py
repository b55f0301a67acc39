"""Aggregation of raw records to intervals, in memory and on Dask."""
