"""The grammar of a confound term: factors joined by `*`, each a column or its log, with an optional power."""

import re

MAX_POWER = 9
_LOG = re.compile(r"log\(\s*(.+?)\s*(\+\s*1\s*)?\)")


def parse_term(term: str) -> list[tuple[str, int]]:
    """`age^2*sex` -> [("age", 2), ("sex", 1)]. Nothing is evaluated."""
    factors = []
    for factor in term.split("*"):
        name, caret, power = (part.strip() for part in factor.partition("^"))
        if not name or (caret and not re.fullmatch(f"[1-{MAX_POWER}]", power)):
            raise ValueError(
                f"{term!r} is not a term such as age, log(bmi) or age^2*sex (powers are 1 to {MAX_POWER})"
            )
        factors.append((name, int(power or 1)))
    return factors


def logged(factor: str) -> tuple[str, int] | None:
    """`log(bmi)` -> ("bmi", 0); `log(units+1)` -> ("units", 1)."""
    return (found[1], int(bool(found[2]))) if (found := _LOG.fullmatch(factor)) else None
