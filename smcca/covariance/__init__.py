"""Blocks with gaps to a covariance matrix."""
