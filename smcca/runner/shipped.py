"""Moved to smcca.settings."""

from smcca.settings.files import notebook_names, shipped_folder, shipped_params
from smcca.settings.validation import suggest

__all__ = ["notebook_names", "shipped_folder", "shipped_params", "suggest"]
