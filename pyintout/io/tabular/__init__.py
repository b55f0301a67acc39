"""Readers for delimited text, Excel and Parquet."""
