"""What the calculator returns, as numbers, tables and sentences."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from smcca import __version__
from smcca.display import Captioned, Paragraph, Part, Shown
from smcca.planning.design import ALPHA, CRITERIA, NAMES, Design, Goal
from smcca.planning.linear_model import PUBLISHED
from smcca.planning.search import required_overlaps
from smcca.planning.simulation import Simulation
from smcca.simulation.generative import check_correlation
from smcca.words import series

_SIDE_EFFORT = 0.1  # the share of the draws, for curves and for other correlations


@dataclass(frozen=True, repr=False)
class _Plan(Shown):
    design: Design
    goal: Goal
    binding: str
    by_criterion: dict[str, Any]
    intervals: dict[str, Any]

    @property
    def interval(self) -> tuple[Any, Any]:
        """The answer's 95% Monte Carlo interval."""
        return self.intervals[self.binding]

    def _table(self, label: str) -> pd.DataFrame:
        rows = {
            name: (
                self.goal.target(name),
                name in self.goal.required,
                at,
                *(self.intervals[name] or [at] * 2),
            )
            for name, at in self.by_criterion.items()
        }
        columns = ["target", "required", label, "low", "high"]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns, dtype=object)

    def _captioned(self, label: str, caption: str, name: str) -> Captioned:
        table = self._table(label).rename(index=NAMES).rename_axis("criterion")
        digits = dict.fromkeys(table.columns, 3) | {"target": "g"}
        return Captioned(
            table, f"{caption} Low to high is the 95% Monte Carlo interval.", name=name, digits=digits
        )

    def _to_dict(self, *names: str) -> dict[str, Any]:
        own = {
            name: getattr(self, name) for name in (*names, "interval", "binding", "by_criterion", "intervals")
        }
        return {"format_version": 1, **self.design.to_dict(), **asdict(self.goal), **own}


@dataclass(frozen=True, repr=False)
class SampleSize(_Plan):
    """How many participants to enrol. `smcca.sample_size` returns it, and has an example.

    Attributes
    ----------
    n, interval : the most that any required criterion asks for, and its 95% Monte Carlo interval.
    overlap : how many of them are expected to have both sides.
    binding : the criterion that asks for n.
    by_criterion, intervals : the same for each criterion; None where no feasible size meets it.
    """

    seed: int

    @property
    def n(self) -> int:
        return self.by_criterion[self.binding]

    @property
    def overlap(self) -> int:
        return int(self.n * self.design.overlap_share + 1e-9)

    def table(self) -> pd.DataFrame:
        """By criterion: its target, whether it is required, and n with its interval."""
        return self._table("n")

    def to_dict(self) -> dict[str, Any]:
        """The design, the targets and the answer, ready for JSON."""
        return self._to_dict("n", "overlap")

    def curves(self, sizes: Iterable[int] | None = None) -> pd.DataFrame:
        """Power and each mean error, by the number enrolled. The default sizes span every criterion's."""
        design = self.design
        if sizes is None:
            fewest = design.enrolment(1.3 * design.fewest)
            needed = [n for n in self.by_criterion.values() if n and n > fewest] or [fewest]
            sizes = np.unique(np.geomspace(max(min(needed) / 2.5, fewest), 2.2 * max(needed), 10).astype(int))
        rows = {}
        for n in map(design.check_size, sizes):  # one seed for every size keeps the curves smooth
            simulation = Simulation(design, round(design.effective(n)), self.seed)
            rows[n] = [simulation.expected(name, _SIDE_EFFORT) for name in CRITERIA]
        return pd.DataFrame.from_dict(rows, "index", columns=CRITERIA).rename_axis("n")

    def by_correlation(self, other_r: Iterable[float]) -> pd.DataFrame:
        """The number to enrol at other true correlations, beside the fitted lines of Helmer et al. (2020)."""
        design, rows = self.design, {self.design.r: [self.n, self.by_criterion["power"]]}
        for r in {check_correlation(r, "other_r") for r in other_r} - {design.r, 0}:
            other = replace(design, r=r)
            if other.is_possible:
                found = required_overlaps(other, self.goal, self.seed, _SIDE_EFFORT)
                sizes = max(found[name].value for name in self.goal.required), found["power"].value
                rows[r] = [design.enrolment(size) if size < math.inf else None for size in sizes]
        table = pd.DataFrame.from_dict(rows, "index", float, ["enrol", "for power alone"]).sort_index()
        for version, lines in {} if design.pilot else PUBLISHED.items():
            overlap = lines[design.method].predict(table.index, design.p, sum(design.decay))
            table[version] = np.floor(overlap / design.effective(1))
        return table.rename_axis("true r")

    def parts(self) -> Iterator[Part]:
        both = f", so that {self.overlap:,} have both sides" * (self.overlap < self.n)
        yield Paragraph(
            f"Enrol {self.n:,} participants{both}. That is for {self.design}, if the true correlation is "
            f"{self.design.r:g}.",
            "How many?",
            "answer",
        )
        why, power = f"{NAMES[self.binding]} asks for the most.", self.by_criterion["power"]
        if power and power < 0.8 * self.n:
            why += (
                f" Detecting the mode takes only {power:,}, so a smaller study can find an association that "
                "is significant and still describe it poorly."
            )
        yield Paragraph(why, "Why so many?", "answer")
        yield self._captioned("n", "Participants to enrol for each criterion.", "criteria")

    def justification(self) -> str:
        """A paragraph for a grant or a protocol."""
        design = self.design
        method = "canonical correlation analysis" if design.method == "cca" else "partial least squares"
        both = f", of whom we expect {self.overlap:,} to have both sets" * (self.overlap < self.n)
        return (
            f"We will enrol {self.n:,} participants{both}. We chose this number by simulating {method} of "
            f"{design.px:,} against {design.py:,} variables, using the generative model and error criteria "
            f"of Helmer et al. (2020, doi:10.1101/2020.08.25.265546) as implemented in smcca {__version__}. "
            "We assumed multivariate normal data with one mode of association, a true correlation of "
            f"{design.r:g}, and {_spectrum(design)}.{_allowances(design)} Under these assumptions the study "
            f"has {_guarantees(self.goal, design)}."
        )


@dataclass(frozen=True, repr=False)
class WeakestCorrelation(_Plan):
    """What n participants can do. `smcca.weakest_correlation` returns it, and has an example.

    Attributes
    ----------
    r, interval : the least true correlation that meets the criteria, and its 95% Monte Carlo interval.
    binding : the criterion that asks for r.
    by_criterion, intervals : the same for each criterion; None where no correlation meets it.
    """

    n: int

    @property
    def r(self) -> float:
        return self.design.r

    def table(self) -> pd.DataFrame:
        """By criterion: its target, whether it is required, and r with its interval."""
        return self._table("r")

    def to_dict(self) -> dict[str, Any]:
        """The design, the targets and the answer, ready for JSON."""
        return self._to_dict("n")

    def parts(self) -> Iterator[Part]:
        text = f"They meet the criteria if the true correlation is {self.r:.2g} or more."
        if (power := self.by_criterion["power"]) and self.binding != "power":
            text += f" They detect one of {power:.2g} with {_percent(self.goal.power)} power."
        yield Paragraph(text, f"What can {self.n:,} participants do?", "answer")
        caption = f"The weakest true correlation that meets each criterion, for {self.design}."
        yield self._captioned("r", caption, "weakest-correlation")


def _spectrum(design: Design) -> str:
    if design.pilot:
        return "the correlations within each set that pilot data show"
    if not any(design.decay):
        return "principal components of equal variance"
    return "principal-component variances that follow power laws with exponents {:g} and {:g}".format(
        *design.decay
    )


def _allowances(design: Design) -> str:
    gaps = [
        f"{_percent(share)} of participants to lack the {which} set"
        for share, which in zip(design.p_sm, ("first", "second"), strict=True)
        if share
    ]
    if design.p_um:
        gaps.append(f"{_percent(design.p_um)} of {'the remaining' if gaps else 'all'} values to be missing")
    text = f" We allowed for {series(gaps)}, completely at random, handled by expectation-maximisation."
    inflated = f" We multiplied the number by a design effect of {design.design_effect:g}."
    return text * bool(gaps) + inflated * (design.design_effect != 1)


def _guarantees(goal: Goal, design: Design) -> str:
    strength = "correlation" if design.method == "cca" else "covariance"
    quantities = [strength, "weights", "scores", "loadings", "cross-loadings"]
    bounded = [text for name, text in zip(CRITERIA[1:], quantities, strict=True) if name in goal.required]
    power = f"at least {_percent(goal.power)} power at the {_percent(ALPHA)} level"
    errors = f"an expected error of at most {_percent(goal.error)} in the mode's {series(bounded)}"
    return ", and ".join([power] * ("power" in goal.required) + [errors] * bool(bounded))


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
