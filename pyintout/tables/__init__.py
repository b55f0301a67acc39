"""Data frames of any library as pandas; cell and column-name parsing; row labels."""
