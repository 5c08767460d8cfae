"""Every example of the manual runs, and so does every notebook. Select them with `pytest -m manual`."""

import json
import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from scsemigcn_scanpy.cli import main

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted(ROOT.glob("tutorials/*.ipynb"))
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def examples(page: Path) -> list[tuple[int, str | list[str]]]:
    """The line and the code of each Python block, or the arguments of each `scsemigcn` command, in order."""
    text, found = page.read_text(encoding="utf-8"), []
    for block in FENCE.finditer(text):
        line = text.count("\n", 0, block.start(2))
        if block[1] == "python":
            found.append((line, block[2]))
        elif block[1] in ("bash", "sh"):
            commands = [shlex.split(row, comments=True) for row in block[2].replace("\\\n", " ").splitlines()]
            found += [(line, words[1:]) for words in commands if words[:1] == ["scsemigcn"]]
    return found


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if examples(page)]


@pytest.mark.manual
@pytest.mark.filterwarnings("ignore:.*non-interactive:UserWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for line, example in examples(page):
        if isinstance(example, str):
            # The blank lines make a traceback point at the line of the page.
            exec(compile("\n" * line + example, page, "exec"), names)
        else:
            assert main(example) == 0, f"scsemigcn {shlex.join(example)}"
        plt.close("all")


@pytest.mark.manual
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
def test_notebook_runs_and_draws_its_stored_pictures(path, tmp_path, monkeypatch):
    import nbclient
    import nbformat

    def pictures(notebook):
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        return sum("image/png" in output.get("data", {}) for output in outputs)

    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    stored = pictures(notebook)
    nbclient.execute(notebook, cwd=tmp_path, timeout=900, startup_timeout=300)
    assert pictures(notebook) == stored > 0


def test_notebooks_are_stored_run_in_order_and_without_warnings():
    assert NOTEBOOKS
    for path in NOTEBOOKS:
        cells = [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]
        assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1)), path.name
        kinds = {output.get("name", output["output_type"]) for cell in cells for output in cell["outputs"]}
        assert not kinds & {"stderr", "error"}, path.name
