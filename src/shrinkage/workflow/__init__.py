"""From a raw table to a fitted, assessed and saved model."""
