"""The example notebook, against the heads of Wang et al. 2022."""

import json
from pathlib import Path

import pytest

NOTEBOOK = Path(__file__).parents[2] / "examples/find_circuits.ipynb"


def code_cells():
    cells = json.loads(NOTEBOOK.read_text(encoding="utf-8"))["cells"]
    return [cell for cell in cells if cell["cell_type"] == "code"]


def test_it_was_run_in_order_and_is_small():
    cells = code_cells()
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert all(cell["outputs"] for cell in cells)
    assert NOTEBOOK.stat().st_size < 50_000


@pytest.mark.models
@pytest.mark.filterwarnings("error::UserWarning")
def test_it_finds_the_published_heads(capsys):
    names = {}
    for cell in code_cells():
        exec("".join(cell["source"]), names)
    assert capsys.readouterr().out.startswith("Mary 70.1%, the 4.7%, John 4.5%")

    movers, inhibitors = {"9.6", "9.9", "10.0"}, {"7.3", "7.9", "8.6", "8.10"}
    assert names["heads"] >= movers | inhibitors | {"5.5", "5.8", "5.9", "6.9"}
    assert len(names["heads"]) < 50
    assert names["found"].faithfulness == pytest.approx(1, abs=0.1)
    assert names["held_out"].faithfulness == pytest.approx(1, abs=0.1)

    assert set(names["movers"]) == movers
    assert set(names["negative"]) == {"10.7", "11.10"}
    assert set(names["inhibitors"]) == inhibitors
    assert set(names["early"]["induction"]) >= {"5.5", "6.9"}
    assert set(names["early"]["duplicate token"]) >= {"0.1", "3.0"}
    assert set(names["early"]["previous token"]) == {"2.2", "4.11"}
