"""`smcca init`: a commented params file to start from, and on request the notebook."""

import textwrap
from pathlib import Path

from smcca.errors import DataError
from smcca.runner.reference import settings_of
from smcca.settings.files import read_params, schema_of, shipped_folder, shipped_params
from smcca.settings.validation import suggest


def summaries() -> dict[str, str]:
    """Each shipped params file, with the comment on its first line."""
    return {
        name: path.read_text("utf-8").splitlines()[0].lstrip("# ") for name, path in shipped_params().items()
    }


def write_starter(name: str, folder: Path, with_notebook: bool) -> list[Path]:
    """`name` is that of a shipped params file, or of a notebook. No existing file is overwritten."""
    source = _source(name)
    values = read_params(source)
    text = source.read_text("utf-8").rstrip() + "\n"
    files = {}
    if with_notebook:
        text += f"\nnotebook_file: {name}.ipynb  # your copy, run in place of the shipped notebook\n"
        pair = _notebook_texts(values["notebook"], f"{name}.yaml")
        files = {folder / f"{name}{suffix}": content for suffix, content in pair.items()}
    given = {*values, "notebook_file"}
    files = {folder / f"{name}.yaml": text + _other_settings(values["notebook"], given)} | files
    for path in files:
        if path.exists():
            raise DataError(
                f"{path} exists already, so nothing was written. Move it, or name another folder."
            )
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        with path.open("x", encoding="utf-8") as file:
            file.write(content)
    return list(files)


def _source(name: str) -> Path:
    shipped = shipped_params()
    by_notebook = {read_params(path)["notebook"]: path for path in reversed(shipped.values())}
    sources = by_notebook | shipped
    if name not in sources:
        raise DataError(f"There is nothing named {name!r} to start from. {suggest(name, sorted(sources))}")
    return sources[name]


def _other_settings(notebook: str, given: set[str]) -> str:
    lines = []
    for setting in settings_of(schema_of(notebook)):
        if setting.key not in given:
            lines += [
                "",
                *textwrap.wrap(setting.description, 100, initial_indent="## ", subsequent_indent="## "),
            ]
            lines.append(f"# {setting.key}: {setting.default}")
    heading = "\n## Other settings, with their defaults. Remove the # to change one.\n"
    return heading + "\n".join(lines) + "\n" if lines else ""


def _notebook_texts(notebook: str, params_name: str) -> dict[str, str]:
    """The paired notebook, set to read the params file beside it when it is opened in JupyterLab."""
    from smcca.runner.pairing import pair_texts, read_notebook

    node = read_notebook(shipped_folder("notebooks") / f"{notebook}.py")
    for cell in node.cells:
        if "parameters" in cell.metadata.get("tags", []):
            cell.source = f'params = "{params_name}"  # the settings are in this file'
    return pair_texts(node)
