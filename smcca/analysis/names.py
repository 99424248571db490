"""The names by which sentences and figures call variables, blocks, sides and modes."""

from collections.abc import Iterable

from smcca.cohort.cohort import Cohort
from smcca.models.base import Model
from smcca.models.record import Record
from smcca.words import counted, series


def modes_text(modes: Iterable[int]) -> str:
    """Such as "mode 1", "modes 1 and 3" or "modes 2 to 5"."""
    modes = list(modes)
    if len(modes) > 2 and modes == list(range(modes[0], modes[-1] + 1)):
        return f"modes {modes[0]} to {modes[-1]}"
    return f"mode{'' if len(modes) == 1 else 's'} {series(modes)}"


def sentence(text: str) -> str:
    """With a capital and a full stop, and otherwise as written."""
    return f"{text[:1].upper()}{text[1:]}{'' if text.endswith('.') else '.'}"


def side_names(cohort: Cohort, model: Model) -> list[str]:
    """X and Y, or in a multiset model the sets' labels."""
    return [cohort.block_label(side) for side in model.solution.sides]


def side_descriptions(cohort: Cohort, model: Model) -> list[str]:
    """For each side of a fitted model, such as "Diet and Activity (15 variables)"."""
    blocks = model.solution.scorer.steps.blocks
    sides = [[block for block in blocks if block.side == side] for side in range(len(model.solution.sides))]
    return [
        f"{series((cohort.block_label(block.name) for block in side), 12)} "
        f"({counted(sum(len(block.kept) for block in side), 'variable')})"
        for side in sides
    ]


def unmet_pairs(cohort: Cohort, record: Record) -> list[str]:
    """Each pair of blocks or variables that never meet, such as "Metals and Caffeine"."""
    blocks = [series(map(cohort.block_label, pair)) for pair in record.unmet_blocks]
    return blocks + [series(map(cohort.label, pair)) for pair in record.unmet_variables]
