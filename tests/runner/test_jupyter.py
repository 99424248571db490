"""Work in a real Jupyter server as JupyterLab does: open, edit, run, rerun and save."""

import json
import os
import secrets
import subprocess
import sys
import time
import uuid
from contextlib import closing
from pathlib import Path

import pytest
import requests
import websocket

from smcca.runner.pairing import pair_texts, read_notebook

TINY = Path(__file__).with_name("tiny.py")


class Lab:
    def __init__(self, folder, port, token):
        self.folder, self.address, self.token = folder, f"127.0.0.1:{port}", token
        self.http = requests.Session()
        self.http.trust_env = False  # no proxy

    def api(self, method, path, **body):
        url = f"http://{self.address}/api/{path}"
        reply = self.http.request(method, url, params={"token": self.token}, json=body or None, timeout=120)
        reply.raise_for_status()
        return reply.json() if reply.content else None

    def open(self, name):
        return self.api("GET", f"contents/{name}?type=notebook")["content"]

    def save(self, name, notebook):
        self.api("PUT", f"contents/{name}", type="notebook", format="json", content=notebook)

    def connect(self):
        url = f"ws://{self.address}/api/kernels/{self.api('POST', 'kernels')['id']}/channels"
        self.socket = websocket.create_connection(f"{url}?token={self.token}", 120, http_no_proxy=["*"])
        return self.socket

    def run(self, source):
        """The text of each output but progress, with any error's message."""
        request = uuid.uuid4().hex
        header = {"msg_id": request, "msg_type": "execute_request", "session": "test", "version": "5.3"}
        content = {"code": source, "silent": False, "stop_on_error": False}
        self.socket.send(
            json.dumps({"header": header, "parent_header": {}, "metadata": {}, "content": content})
        )
        outputs, self.progress = [], ""
        while True:
            message = json.loads(self.socket.recv())
            content = message["content"]
            if message["parent_header"].get("msg_id") != request or message["channel"] != "iopub":
                continue
            if content.get("execution_state") == "idle":
                return outputs
            if "data" in content:
                outputs.append(content["data"].get("text/html", content["data"]["text/plain"]))
            elif content.get("name") == "stderr":
                self.progress += content["text"]
            elif "evalue" in content:
                outputs.append(f"{content['ename']}: {content['evalue']}")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder, home = tmp_path_factory.mktemp("work"), tmp_path_factory.mktemp("jupyter")
    for suffix, text in pair_texts(read_notebook(TINY)).items():
        (folder / f"tiny{suffix}").write_text(text, "utf-8")
    token = secrets.token_hex()
    private = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | dict.fromkeys(private, str(home)) | {"JUPYTER_TOKEN": token}
    command = [sys.executable, "-m", "jupyter_server", "--ip=127.0.0.1", "--port=0", "--allow-root"]
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL) as server:
        try:
            while not (
                found := [text for path in home.glob("jpserver-*.json") if (text := path.read_text())]
            ):
                assert server.poll() is None, "the server did not start"
                time.sleep(0.1)
            lab = Lab(folder, json.loads(found[0])["port"], token)
            with closing(lab.connect()):
                yield lab
        finally:
            server.terminate()


def code_of(lab):
    return [cell["source"] for cell in lab.open("tiny.ipynb")["cells"] if cell["cell_type"] == "code"]


def seed_after(lab, *cells):
    """Run the cells and then the one that makes the report; return its seed, or its error."""
    for cell in cells:
        lab.run(cell)
    return "".join(lab.run("import smcca\nreport = smcca.Report()\nreport.settings.seed"))


@pytest.mark.parametrize(("edited", "twin", "seed"), [("ipynb", "py", 11), ("py", "ipynb", 12)])
def test_saving_either_file_updates_the_other(lab, edited, twin, seed):
    notebook = lab.open(f"tiny.{edited}")
    notebook["cells"][1]["source"] = f"params = None\nseed = {seed}"
    assert seed_after(lab, notebook["cells"][1]["source"]) == str(seed)
    lab.save(f"tiny.{edited}", notebook)
    cell = read_notebook(lab.folder / f"tiny.{twin}").cells[1]
    assert (cell.source, cell.metadata.tags) == (f"params = None\nseed = {seed}", ["parameters"])


def test_run_all_and_a_rerun_cell_repeat_every_output_and_write_nothing(lab):
    cells, before = code_of(lab), set(lab.folder.rglob("*"))
    first = [lab.run(cell) for cell in cells]
    assert "Four draws are few." in first[2][-1]
    assert [lab.run(cell) for cell in cells[2:]] == first[2:]
    assert [lab.run(cell) for cell in cells] == first
    assert not any(name in str(first) for name in ("draws.csv", "draws.svg"))
    assert set(lab.folder.rglob("*")) == before


def test_settings_come_from_the_parameters_cell_alone(lab):
    assert seed_after(lab, "params = None\nseed = 5", "seed = 9\ntitle = 3.5\nsead = 1") == "5"
    assert seed_after(lab, "params = None") == "0"  # the line was deleted
    assert "Did you mean 'seed'" in seed_after(lab, "params = None\nsead = 4")
    assert seed_after(lab, "params = None\nfrom math import factorial\n_k = 3\nseed = factorial(_k)") == "6"
    assert seed_after(lab, "params = None\nseed = 1\ntitle = 'A'", "seed = 2\ntitle = 'A'") == "2"


def test_a_params_file_takes_the_place_of_the_cell_and_says_so(lab, tmp_path):
    (tmp_path / "mine.yaml").write_text("seed: 4")
    shown = seed_after(lab, f"params = {str(tmp_path / 'mine.yaml')!r}\nseed = 5")
    assert shown.endswith("seed went unused.</p>4")


def test_a_rerun_cell_replaces_what_it_said(lab, tmp_path):
    seed_after(lab, f"params = None\nreport_folder = {str(tmp_path)!r}")
    for value in (1, 2):
        lab.run(f"value = {value}")
        lab.run("report.answer(f'It is {value}.')")
    lab.run("report.finish()")
    assert json.loads((tmp_path / "results.json").read_text())["summary"] == ["It is 2."]


def test_a_long_cell_shows_its_progress_and_a_failed_one_leaves_none_behind(lab):
    seed_after(lab, "params = None")
    lab.run("import time, smcca.progress as p")
    assert lab.run("1 / 0") == ["ZeroDivisionError: division by zero"]
    assert lab.run("len(p._steps)") == ["1"]
    lab.run("with p.working('Drawing', 10) as step:\n    step.update(5)\n    time.sleep(3)")
    assert "Drawing: 5 of 10, about" in lab.progress


def test_a_flood_of_like_warnings_is_cut_short(lab):
    seed_after(lab, "params = None")
    shown = lab.run("import warnings\nfor i in range(50): warnings.warn(f'EM stopped at {i / 7:.1e}.')")
    assert len(shown) == 4
    assert "more warnings like these" in shown[3]
