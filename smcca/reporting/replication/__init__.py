"""The replication report: a saved model applied to a new cohort."""
