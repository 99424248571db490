"""Lists, plurals and suggestions, for messages and computed sentences."""

from collections.abc import Iterable
from difflib import get_close_matches


def series(items: Iterable[object], most: int = 99) -> str:
    """Such as "a, b and c" or, past `most` of them, "a, b and 4 more"."""
    words = [str(item) for item in items]
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str) -> str:
    """Such as "1 mode" or "3 modes". Not for participants, whose counts are masked."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def did_you_mean(name: object, choices: Iterable[object]) -> str:
    """A sentence with the nearest choice, after a space; or nothing, if none is near."""
    spelt = {str(choice).casefold(): str(choice) for choice in choices}
    nearest = get_close_matches(str(name).casefold(), spelt, n=1)
    return f" Did you mean {spelt[nearest[0]]!r}?" if nearest else ""
