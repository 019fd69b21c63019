"""Newton's method over the quadratic solvers, for every family but the Gaussian."""
