"""R's serialization format, and the conversion of R objects."""
