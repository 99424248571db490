"""Print every benchmark beside its target: `python -m benchmarks [TOPIC ...] [--only TEXT]`.

Run it on an otherwise idle machine. The exit status is 1 if a target is missed.
"""

import argparse
import os
from importlib import import_module

from benchmarks.harness import g_seconds

TOPICS = ("fits", "inference", "planning", "reading", "reports", "shapes", "wide")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(TOPICS)}; by default all"
    )
    parser.add_argument("--only", default="", metavar="TEXT", help="only rows whose name holds this text")
    arguments = parser.parse_args()
    if unknown := set(arguments.topics) - set(TOPICS):
        parser.error(f"no such topic: {', '.join(unknown)}")

    print(f"G = {g_seconds():.3f} s on {os.cpu_count()} cores\n\n| Work | Measured | Target |\n|---|---|---|")
    missed = False
    for topic in arguments.topics or TOPICS:
        for row in import_module(f"benchmarks.{topic}").ROWS:
            if arguments.only not in row.name:
                continue
            value = float(row.measure())
            miss = row.target is not None and value > row.target
            missed |= miss
            target = "" if row.target is None else f"{row.target:,g} {row.unit}{' MISSED' * miss}"
            print(f"| {row.name} | {float(f'{value:.3g}'):,g} {row.unit} | {target} |", flush=True)
    return int(missed)


raise SystemExit(main())
