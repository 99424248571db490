from pathlib import Path
from typing import Literal

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydantic import Field, model_validator

from smcca.errors import DataError
from smcca.runner.params import plan_runs
from smcca.runner.settings import BaseSettings, OneOrMore, Scalar, Section
from smcca.settings.validation import validate
from smcca.settings.yaml_text import parse_yaml


class Block(Section):
    file: Path
    columns: OneOrMore[str] = Field(default_factory=list)


class Example(BaseSettings):
    blocks: dict[str, Block] = Field(default_factory=dict)
    ridge: float | tuple[float, float] | Literal["cv"] = 0
    n_components: int = Field(1, ge=1)
    scores: bool = False
    options: dict[str, Scalar] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _scores_need_blocks(self):
        if self.scores and not self.blocks:
            raise ValueError("Scores need blocks.")
        return self


def load(text):
    return validate(Example, parse_yaml(text, "p.yaml"), Path("/study"), "p.yaml")


def test_values_take_the_type_of_their_setting_not_yamls_guess():
    found = load("title: no\nridge: 1e-5\nblocks: {007: {file: a.csv, columns: [0123, on, 'null']}}")
    assert (found.title, found.ridge) == ("no", 1e-5)
    assert found.blocks["007"].columns == ["0123", "on", "null"]
    options = load("options: {a: 1, b: 0.5, c: true, d: text, e: }").options
    assert repr(list(options.values())) == "[1, 0.5, True, 'text', None]"


def test_paths_start_from_the_params_file():
    blocks = load("blocks: {a: {file: d/a.csv}, b: {file: /b.csv}, c: {file: ~/c.csv}}").blocks
    wanted = [Path("/study/d/a.csv"), Path("/b.csv"), Path.home() / "c.csv"]
    assert [block.file for block in blocks.values()] == wanted


def test_one_block_can_borrow_anothers_settings():
    blocks = load("blocks:\n  a: &a {file: a.csv, columns: x}\n  b: {<<: *a, columns: y}").blocks
    assert (blocks["b"].file.name, blocks["b"].columns) == ("a.csv", ["y"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n_component: 2", "no setting 'n_component'. Did you mean 'n_components'"),
        ("blocks: {file: {file: a, colums: b}}", "'blocks.file.colums'. Did you mean 'columns'"),
        ("blocks: {a: {}}", "'blocks.a.file' is required"),
        ("blocks: [a]", "blocks is .*should be a mapping"),
        ("n_components: 0", "n_components is '0', but should be greater than or equal to 1"),
        ("n_components:", "n_components is empty"),
        ("ridge: big", "ridge is 'big', but should be a valid number or be a list.* or be 'cv'"),
        ("ridge: [1, x]", r"^p.yaml: ridge\[2\] is 'x'"),
        ("ridge: nan", "finite"),
        ("scores: yes", "^p.yaml: Scores need blocks.$"),
        ("seed: a\nn_components: b", "2 mistakes"),
        ("seed: 1\nseed: 2", "line 2: 'seed' is given twice"),
        ("seed: 1\n\ttitle: a", "line 2: this is not valid YAML"),
        ("blocks: {a: {columns: [*X]}}", "quotes"),
        ("title: !!python/name:os.getcwd ''", "as a tag"),
        ("a: &a [*a]", "nested 20 deep"),
        ("- " * 2_000, "nested too deeply"),
        ("title: café".encode("cp1252"), "Save it as UTF-8"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(DataError, match=message):
        load(text)


def test_aliases_cannot_make_a_short_file_vast():
    lines = [f"k{i}: &k{i} [{', '.join([f'*k{i - 1}' if i else 'a'] * 10)}]" for i in range(12)]
    with pytest.raises(DataError, match="the limit is 200,000 values"):
        parse_yaml("\n".join(lines), "p.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_notepad_reads_the_same(encoding):
    assert load("title: Café\r\nseed: 3\r\n".encode(encoding)) == load("title: Café\nseed: 3")


def nested(leaves, keys):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=8,
    )


@given(nested(st.text() | st.none(), st.text().filter(lambda key: key != "<<")))
@settings(max_examples=100)
def test_text_survives_writing_and_parsing(value):
    assert parse_yaml(yaml.safe_dump(value), "p.yaml") == value


@given(st.binary(max_size=30) | st.text("ab:-[]{},&*!|>'\"%@?#<\\ \n\tUx1", max_size=30))
@example('"\\UFFFFFFFF"')
@settings(max_examples=300)
def test_any_input_gives_plain_values_or_a_message(source):
    def plain(value):
        if isinstance(value, dict | list):
            return all(map(plain, value.values() if isinstance(value, dict) else value))
        return value is None or isinstance(value, str)

    try:
        assert plain(parse_yaml(source, "p.yaml"))
    except DataError as error:
        assert str(error).startswith("p.yaml")


KEYS = st.sampled_from([*Example.model_fields, *Block.model_fields, "other"])


@given(
    st.dictionaries(KEYS, nested(st.sampled_from(["1", "-2", "0.5", "cv", "", "~x", None]), KEYS), max_size=2)
)
@settings(max_examples=200)
def test_any_mapping_gives_a_short_message_or_settings_that_survive_injection(values):
    try:
        found = validate(Example, values, Path("/study"), "p.yaml")
    except DataError as error:
        assert 1 <= len(str(error).splitlines()) <= 7
        assert any(key in str(error).lower() for key in values)
    else:
        injected = found.model_dump(mode="json", exclude_unset=True)
        assert validate(Example, injected, Path("/elsewhere"), "params") == found


@pytest.fixture
def params(tmp_path):
    path = tmp_path / "p.yaml"
    path.write_text("seed: 1\nblocks: {a: {file: a.csv}}\ngrid: {seed: [2, 3]}")
    return str(path)


def test_set_changes_nested_settings_and_overrides_a_grid(params):
    (run,) = plan_runs(params, ["seed=9", "blocks.a.columns=[u, v]", "title=Diet: a #1 study"])
    assert run.name == "p"
    blocks = {"a": {"file": "a.csv", "columns": ["u", "v"]}}
    assert run.values == {"seed": "9", "blocks": blocks, "title": "Diet: a #1 study"}


def test_a_grid_gives_every_combination(params):
    runs = plan_runs(params, grids=["ridge=cv,[0, 1]"])
    assert [run.name for run in runs] == [f"p_seed-{s}_ridge-{r}" for s in "23" for r in ("cv", "0-1")]
    assert [(run.values["seed"], run.values["ridge"]) for run in runs[1:3]] == [
        ("2", ["0", "1"]),
        ("3", "cv"),
    ]


def test_grid_values_give_distinct_folders_inside_the_output(params):
    names = [run.name for run in plan_runs(params, ["seed=1"], ["blocks.a.file=../a,..-a,../A"])]
    assert len({name.casefold() for name in names}) == 3
    assert all(Path(name).name == name for name in names)


@pytest.mark.parametrize(
    ("changes", "grids", "message"),
    [
        (["seed"], [], "write KEY=VALUE"),
        (["seed.a=1"], [], "seed is not a mapping"),
        ([], ["ridge="], "0 points"),
        ([], [f"{key}={'1,' * 100}" for key in "abcdef"], "from 1 to 1,000"),
    ],
)
def test_a_bad_option_is_named(params, changes, grids, message):
    with pytest.raises(DataError, match=message):
        plan_runs(params, changes, grids)
