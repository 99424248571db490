"""UK Biobank exports: their column names, their codes, and ready-made choices of fields."""
