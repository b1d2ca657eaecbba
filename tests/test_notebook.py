import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[1] / "examples/maintenance.ipynb"


@pytest.mark.slow
def test_the_notebook_trains_searches_compares_and_beats_its_rule(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    text = "".join(output.get("text", "") for output in outputs)
    print(text)
    for words in ("Training in one process", "█", "On 2 fresh seeds", "Settings that differ"):
        assert words in text
    assert any("image/png" in output.get("data", ()) for output in outputs)
    gain, margin = map(int, re.search(r"The gain is (-?\d+) ± (\d+)", text).groups())
    assert gain > margin
