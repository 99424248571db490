"""The report on every pair of a set of sub-studies, and on all of them at once."""
