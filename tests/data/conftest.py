import pytest

from smcca.data.load import load_study
from smcca.data.spec import StudySpec


@pytest.fixture(scope="session")
def load():
    """Load a study from settings. By default it is one block, `a`, of everything, keyed by `id`."""

    def load(file=None, block=None, **settings):
        defaults = {"file": file, "id": "id", "blocks": {"a": block or {}}}
        return load_study(StudySpec.model_validate(defaults | settings))

    return load


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write
