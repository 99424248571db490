"""The sections of a report. Each takes an Analysis, and gives the paragraphs and tables that show one part of it."""

from smcca.analysis.sections.people import design, missingness, overlaps, participants

__all__ = ["design", "missingness", "overlaps", "participants"]
