"""The grammar of a confound term: factors joined by `*`, each with an optional whole power."""

import re

MAX_POWER = 9


def parse_term(term: str) -> list[tuple[str, int]]:
    """`age^2*sex` -> [("age", 2), ("sex", 1)]. Nothing is evaluated."""
    factors = []
    for factor in term.split("*"):
        name, caret, power = (part.strip() for part in factor.partition("^"))
        if not name or (caret and not re.fullmatch(f"[1-{MAX_POWER}]", power)):
            raise ValueError(
                f"{term!r} is not a term such as age, age^2 or age^2*sex (powers run from 1 to {MAX_POWER})"
            )
        factors.append((name, int(power or 1)))
    return factors
