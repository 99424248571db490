"""What the planning report says, computed from the calculator's results."""

from smcca import __version__
from smcca.planning.design import ALPHA, Design, Goal
from smcca.planning.sample_size import SampleSize, WeakestCorrelation

NAMES = {
    "power": "Power",
    "association": "Association error",
    "weight": "Weight error",
    "score": "Score error",
    "loading": "Loading error",
    "cross_loading": "Cross-loading error",
}


def how_many(plan: SampleSize) -> str:
    both = f", so that {plan.overlap:,} have both sides" if plan.overlap < plan.n else ""
    return (
        f"Enrol {plan.n:,} participants{both}. That is for {plan.design}, if the true correlation is "
        f"{plan.design.r:g}. The simulation's own uncertainty runs from {plan.interval[0]:,} to "
        f"{plan.interval[1]:,}."
    )


def what_decides(plan: SampleSize) -> str:
    text = f"{NAMES[plan.binding]} asks for the most."
    power = plan.by_criterion["power"]
    if power and power < 0.8 * plan.n:
        text += (
            f" Detecting the mode takes only {power:,}, so a smaller study can find an association that is "
            "significant and still describe it poorly."
        )
    return text


def what_gaps_cost(plan: SampleSize, complete: SampleSize) -> str:
    return (
        f"With nothing missing, {complete.n:,} participants would do. "
        f"The gaps multiply that by {plan.n / complete.n:.2f}."
    )


def what_n_supports(weakest: WeakestCorrelation) -> str:
    text = f"They meet the criteria if the true correlation is {weakest.r:.2g} or more."
    power = weakest.by_criterion["power"]
    if power and weakest.binding != "power":
        text += f" They detect one of {power:.2g} with {_percent(weakest.goal.power)} power."
    return text


def for_a_grant(plan: SampleSize) -> str:
    design = plan.design
    method = "canonical correlation analysis" if design.method == "cca" else "partial least squares"
    both = f", of whom we expect {plan.overlap:,} to have both sets" if plan.overlap < plan.n else ""
    return (
        f"We will enrol {plan.n:,} participants{both}. We chose this number by simulating {method} of "
        f"{design.px:,} against {design.py:,} variables, using the generative model and error criteria of "
        f"Helmer et al. (2020, doi:10.1101/2020.08.25.265546) as implemented in smcca {__version__}. "
        f"We assumed multivariate normal data with one mode of association, a true correlation of "
        f"{design.r:g}, and {_spectrum(design)}.{_gaps(design)} Under these assumptions the study has "
        f"{_guarantees(plan.goal, design)}."
    )


def _spectrum(design: Design) -> str:
    if not any(design.decay):
        return "principal components of equal variance"
    x, y = design.decay
    return f"principal-component variances that follow power laws with exponents {x:g} and {y:g}"


def _gaps(design: Design) -> str:
    parts = [
        f"{_percent(share)} of participants to lack the {which} set"
        for share, which in zip(design.p_sm, ("first", "second"), strict=True)
        if share
    ]
    if design.p_um:
        parts.append(f"{_percent(design.p_um)} of {'the remaining' if parts else 'all'} values to be missing")
    if not parts:
        return ""
    return f" We allowed for {_listed(parts)}, completely at random, handled by expectation-maximisation."


def _guarantees(goal: Goal, design: Design) -> str:
    quantities = {
        "association": "correlation" if design.method == "cca" else "covariance",
        "weight": "weights",
        "score": "scores",
        "loading": "loadings",
        "cross_loading": "cross-loadings",
    }
    bounded = [text for name, text in quantities.items() if name in goal.required]
    parts = [f"at least {_percent(goal.power)} power at the {_percent(ALPHA)} level"] * (
        "power" in goal.required
    )
    if bounded:
        parts.append(f"an expected error of at most {_percent(goal.error)} in the mode's {_listed(bounded)}")
    return ", and ".join(parts)


def _listed(parts: list[str]) -> str:
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else parts[0]


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
