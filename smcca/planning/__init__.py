"""Sampling error, sample size, and the appraisal of a published result."""
