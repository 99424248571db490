"""Sentences and tables of the reports that need no study."""
