"""The sections of a report. Each takes an Analysis, and shows one part of it as paragraphs and tables."""

from smcca.analysis.sections.evidence import loadings, mode, significance, sizes, stability
from smcca.analysis.sections.further import associations, blocks, groups, sensitivity
from smcca.analysis.sections.people import design, missingness, overlaps, participants, preparation

__all__ = [
    "associations",
    "blocks",
    "design",
    "groups",
    "loadings",
    "missingness",
    "mode",
    "overlaps",
    "participants",
    "preparation",
    "sensitivity",
    "significance",
    "sizes",
    "stability",
]
