"""Files: what R saved, and ordinary tables."""
