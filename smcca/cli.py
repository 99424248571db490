"""The `smcca` command. Each subcommand imports what it needs, so that the others start quickly."""

import atexit
import gc
import io
import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import smcca
from smcca.errors import DataError
from smcca.runner.signals import Stopped, signals_raise
from smcca.runner.terminal import RunError, explain, tell
from smcca.words import series

app = typer.Typer(
    help="CCA and PLS for cohort data in which whole sub-studies are missing.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"smcca {smcca.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
def report(
    params: Annotated[list[str], Argument(help="Params files, or names of shipped ones such as nhanes.")],
    out: Annotated[Path, Option(metavar="DIR", help="Each report gets a folder in here.")] = Path("reports"),
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a setting. Dots reach inside: blocks.a.file=a.csv"),
    ] = None,
    grids: Annotated[
        list[str] | None,
        Option("--grid", metavar="KEY=A,B", help="One report per value. Several give every combination."),
    ] = None,
    jobs: Annotated[int | None, Option(min=1, metavar="N", help="Cores to use. By default, all.")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A dask.distributed scheduler on which to run sweeps.")
    ] = None,
    debug: Annotated[bool, Option("--debug", help="Show the traceback of a failure.")] = False,
) -> None:
    """Make a report from each params file."""
    # jsonschema would spend a second on this grammar for addresses, which no notebook's schema uses.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    from smcca.runner.batch import make_reports
    from smcca.runner.run import Workplace

    raise typer.Exit(make_reports(params, changes or [], grids or [], Workplace(out, jobs, scheduler), debug))


@app.command()
def init(
    name: Annotated[
        str | None, Argument(help="A shipped params file or notebook. Leave it out to list them.")
    ] = None,
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where to write.")] = Path(),
    notebook: Annotated[
        bool, Option("--notebook", help="Write the notebook too, as a paired .ipynb and .py.")
    ] = False,
) -> None:
    """Write a commented params file to start from."""
    from smcca.runner.starter import summaries, write_starter

    if name is None:
        print("Run `smcca init NAME`, with one of these:")
        for shipped, summary in summaries().items():
            print(f"  {shipped:20} {summary}")
        return
    written = write_starter(name, folder, notebook)
    print(f"Wrote {series(written)}. Edit, then run: smcca report {written[0]}")


@app.command()
def sample_size(
    px: Annotated[int | None, Option(help="Variables on the first side.")] = None,
    py: Annotated[int | None, Option(help="Variables on the second side.")] = None,
    r: Annotated[float | None, Option(help="The true correlation: find the participants needed.")] = None,
    n: Annotated[int | None, Option(help="Participants enrolled: find the weakest correlation.")] = None,
    method: Annotated[str | None, Option(metavar="cca|pls", help="The analysis. By default, CCA.")] = None,
    decay: Annotated[
        str, Option(metavar="X[,Y]", help="Exponent of each side's variance spectrum, such as -1. 0 is flat.")
    ] = "0",
    power: Annotated[float, Option(help="The least chance of p < 0.05.")] = 0.9,
    error: Annotated[float, Option(help="The largest mean error in the estimates.")] = 0.1,
    p_sm: Annotated[
        str, Option("--p-sm", "--p_sm", metavar="X[,Y]", help="Share of participants who lack each side.")
    ] = "0",
    p_um: Annotated[float, Option("--p-um", "--p_um", help="Share of the other cells that are missing.")] = 0,
    overlap: Annotated[
        float | None, Option(help="Share with both sides, if the design fixes it. With --n, or their number.")
    ] = None,
    design_effect: Annotated[float, Option(help="How much clustering or weights inflate variances.")] = 1,
    pilot: Annotated[
        Path | None, Option(metavar="MODEL.npz", help="A saved model, whose covariance is simulated.")
    ] = None,
    criterion: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Require only this row of the table. It may be given several times."),
    ] = None,
    seed: Annotated[int, Option(min=0, help="Fixes the simulation.")] = 0,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Find how many participants to enrol, or what a given number can find, by simulating the design."""
    if r is None and n is None:
        raise DataError("Give --r, to find the participants needed, or --n, to find the weakest correlation.")
    decays, absent = _per_side("--decay", decay), _per_side("--p-sm", p_sm)
    design = (method, decays, power, error, absent, p_um, criterion or None, seed)
    options = {"design_effect": design_effect, "overlap": overlap, "pilot": pilot and smcca.load_model(pilot)}
    weakest = None if n is None else smcca.weakest_correlation(px, py, n, *design, **options)
    if n and overlap and overlap > 1:
        options["overlap"] = overlap / n
    needed = None if r is None else smcca.sample_size(px, py, r, *design, **options)
    found = [result for result in (needed, weakest) if result is not None]
    if as_json:
        second = {"weakest_correlation": found[1].to_dict()} if found[1:] else {}
        print(json.dumps(found[0].to_dict() | second, indent=2))
    else:
        print(*found, sep="\n\n")


def _per_side(option: str, text: str) -> tuple[float, float]:
    try:
        x, y = text.split(",") if "," in text else (text, text)
        return float(x), float(y)
    except ValueError:
        raise DataError(
            f"{option} is {text!r}. Give one number, or one per side with a comma between."
        ) from None


def main() -> None:
    atexit.register(gc.freeze)  # Python need not look for garbage on its way out
    if isinstance(sys.stdout, io.TextIOWrapper):  # a log file on Windows cannot hold every character
        sys.stdout.reconfigure(errors="replace")
    try:
        with signals_raise():
            app(prog_name="smcca")
    except Stopped as stop:
        tell("\nStopped. Earlier reports are as they were.")
        sys.exit(128 + stop.args[0])
    except (DataError, RunError, OSError) as error:
        message, status = explain(error)
        tell(f"Error: {message}")
        sys.exit(status)
