"""Groups of features that enter together, and targets that share their features."""
