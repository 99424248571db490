"""Find and read params files, the user's own and those that come with smcca."""

from importlib import import_module
from pathlib import Path
from typing import Any

from smcca.errors import DataError
from smcca.settings.validation import M, suggest, validate
from smcca.settings.yaml_text import parse_yaml

_MAX_BYTES = 1_000_000


def shipped_folder(name: str) -> Path:
    """The folder `notebooks` or `params`: inside an installed package, or beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def shipped_params() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped_folder("params").glob("*.yaml"))}


def find_params(name: str | Path) -> Path:
    """The file at this path or, failing that, the shipped params file of this name."""
    if Path(name).is_file():
        return Path(name).absolute()
    shipped = shipped_params()
    if str(name) not in shipped:
        raise DataError(
            f"There is no params file {str(name)!r} in {Path.cwd()}, and none is shipped under that name. "
            f"{suggest(Path(name).stem, shipped)}"
        )
    return shipped[str(name)]


def read_params(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MAX_BYTES:
        raise DataError(f"{path.name} is over {_MAX_BYTES:,} bytes, too large for a params file. Is it data?")
    values = parse_yaml(path.read_bytes(), path.name)
    if not isinstance(values, dict):
        raise DataError(f"{path.name} holds no `key: value` lines. `smcca init` writes a file to start from.")
    return values


def notebook_names() -> list[str]:
    """The notebooks that run from params files: each has a schema that defines `Settings`."""
    schemas = (Path(__file__).parents[1] / "runner" / "schemas").glob("*.py")
    return sorted(path.stem for path in schemas if "\nclass Settings(" in path.read_text("utf-8"))


def schema_of(notebook: str) -> Any:
    """The class of a notebook's settings. Schemas are looked up by name, and import nothing heavy."""
    names = notebook_names()
    if notebook.endswith((".py", ".ipynb")):
        raise DataError(f"notebook takes one of: {', '.join(names)}. Give your own copy as notebook_file.")
    if notebook not in names:
        raise DataError(f"There is no notebook {notebook!r}. {suggest(notebook, names)}")
    return import_module(f"smcca.runner.schemas.{notebook}").Settings


def read_part(name: str | Path, part: type[M]) -> M:
    """The settings of a params file that belong to `part`. A key that its notebook lacks is still refused."""
    path = find_params(name)
    values = read_params(path)
    others = {"grid", *schema_of(str(values.get("notebook") or "cohort")).model_fields} - {*part.model_fields}
    if varied := [key for key in values.get("grid") or () if str(key).split(".")[0] in part.model_fields]:
        raise DataError(f"{path.name} has a grid over {varied[0]}, so it holds several studies. Keep one.")
    return validate(part, {key: values[key] for key in values if key not in others}, path.parent, path.name)
