"""The planning report: settings, figures and sentences."""
