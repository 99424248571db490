"""Each notebook's settings."""
