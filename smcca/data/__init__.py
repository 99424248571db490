"""Files to tables keyed by participant."""
