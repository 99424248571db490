"""Params files: find one, read it, and check it against a schema."""
