"""One fit with its evidence, as tables and sentences."""
