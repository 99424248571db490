"""The report that appraises published canonical correlations."""
