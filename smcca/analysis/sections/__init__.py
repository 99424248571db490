"""The sections of a report. Each takes an Analysis, and shows one part of it as paragraphs and tables."""

from smcca.analysis.sections.evidence import loadings, mode, significance, sizes, stability
from smcca.analysis.sections.further import associations, blocks, groups, sensitivity
from smcca.analysis.sections.people import design, missingness, overlaps, participants, preparation
from smcca.analysis.sections.substudies import pair_methods, shared, stability_by_model

__all__ = [
    "associations",
    "blocks",
    "design",
    "groups",
    "loadings",
    "missingness",
    "mode",
    "overlaps",
    "pair_methods",
    "participants",
    "preparation",
    "sensitivity",
    "shared",
    "significance",
    "sizes",
    "stability",
    "stability_by_model",
]
