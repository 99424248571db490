"""Lists, plurals and names for computed sentences."""

from collections.abc import Hashable, Iterable

from smcca.data.study import Study
from smcca.models.base import Model


def series(items: Iterable[object], most: int = 99) -> str:
    """Such as "a, b and c" or, past `most` of them, "a, b and 4 more"."""
    words = [str(item) for item in items]
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str) -> str:
    """Such as "1 mode" or "3 modes". Not for participants, whose counts are masked."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def modes_text(modes: Iterable[int]) -> str:
    """Such as "mode 1", "modes 1 and 3" or "modes 2 to 5"."""
    modes = list(modes)
    if len(modes) > 2 and modes == list(range(modes[0], modes[-1] + 1)):
        return f"modes {modes[0]} to {modes[-1]}"
    return f"mode{'' if len(modes) == 1 else 's'} {series(modes)}"


def sentence(text: str) -> str:
    """With a capital and a full stop, and otherwise as written."""
    return f"{text[:1].upper()}{text[1:]}{'' if text.endswith('.') else '.'}"


def variable_name(study: Study, column: Hashable) -> str:
    return study.labels.get(str(column), str(column))


def block_name(study: Study, block: str) -> str:
    return study.block_labels.get(block, block)


def side_descriptions(study: Study, model: Model) -> list[str]:
    """For each side of a fitted model, such as "Diet and Activity (15 variables)"."""
    blocks = model.solution.scorer.steps.blocks
    sides = [[block for block in blocks if block.side == side] for side in range(len(model.solution.sides))]
    return [
        f"{series(block_name(study, block.name) for block in side)} "
        f"({counted(sum(len(block.kept) for block in side), 'variable')})"
        for side in sides
    ]


def side_names(study: Study, model: Model) -> list[str]:
    """X and Y, or in a multiset model the sets' labels."""
    sides = model.solution.sides
    return list(sides) if sides == ("X", "Y") else [block_name(study, side) for side in sides]
