"""Params files to HTML reports."""
