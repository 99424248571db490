"""A covariance matrix to modes."""
