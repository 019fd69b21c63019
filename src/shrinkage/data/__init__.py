"""What a solver may ask of the rows: moments, products with X, and scalings."""
