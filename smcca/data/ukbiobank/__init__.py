"""UK Biobank exports: their column names and their codes."""
