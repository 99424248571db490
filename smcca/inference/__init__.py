"""Whether a mode is real, how large it is, and how stable."""
