"""Ways to choose a model. They return choices; their callers refit."""
