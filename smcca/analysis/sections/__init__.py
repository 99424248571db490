"""The sections of a report. Each takes an Analysis, and shows one part of it as paragraphs and tables."""

from smcca.analysis.sections.evidence import loadings, mode, significance, sizes, stability
from smcca.analysis.sections.people import design, missingness, overlaps, participants

__all__ = [
    "design",
    "loadings",
    "missingness",
    "mode",
    "overlaps",
    "participants",
    "significance",
    "sizes",
    "stability",
]
