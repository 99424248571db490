"""The tables of facts that ship beside this file."""

import tomllib
from pathlib import Path

PRESETS = tomllib.loads(Path(__file__).with_name("presets.toml").read_text("utf-8"))
EXAMPLES = tomllib.loads(Path(__file__).with_name("examples.toml").read_text("utf-8"))
