"""Models with curves, pairs or a logarithm: found on a sample, and fitted to the whole table."""
