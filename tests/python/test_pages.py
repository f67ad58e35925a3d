"""The viewer from Python. tests/fronts/view drives the page itself."""

import json
import re
import shutil

import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

import clearhead


def answers(page, name):
    data = json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', page.html, re.S)[1])
    return [entry for entry in data["answers"] if entry["name"] == name]


def test_a_plain_run_shows_every_view(tiny):
    model = tiny("gpt2")
    page = model.run("the cat sat").show()
    assert len(answers(page, "pattern")) == model.config.layers * model.config.heads
    assert answers(page, "lens")


def test_an_edited_run_shows_what_it_kept(tiny):
    edits = [clearhead.zero("blocks.0.attn.hook_z", head=1)]
    keep = [clearhead.at("blocks.1.attn.hook_pattern", head=2)]
    page = tiny("gpt2").run("the cat sat", edits=edits, keep=keep).show()
    assert [entry["question"] for entry in answers(page, "pattern")] == [
        {"kind": "decoder", "layer": 1, "head": 2}
    ]
    with pytest.raises(clearhead.Error, match="kept no attention"):
        tiny("gpt2").run("the cat sat", edits=edits).show()


def test_a_page_is_saved_whole_or_not_at_all(tiny, tmp_path):
    page = tiny("bert").view("the cat sat", layer=0, attention_only=True)
    page.save(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text() == page.html
    with pytest.raises(OSError, match="cannot write"):
        page.save(tmp_path / "absent" / "page.html")
    with pytest.raises(clearhead.Error, match="the limit is"):
        tiny("bert").view("the cat sat", max_mb=0.01)


@pytest.mark.parametrize(
    ("cell", "frames"), [("run.show()", 1), ("for _ in range(2): run.show()", 2)]
)
def test_a_notebook_draws_each_page_once(tiny, cell, frames):
    shell = InteractiveShell.instance()
    shell.user_ns["run"] = tiny("gpt2").run("the cat sat")
    try:
        with capture_output() as captured:
            shell.run_cell(cell, store_history=True).raise_error()
    finally:
        InteractiveShell.clear_instance()
    assert [output.data["text/html"][:7] for output in captured.outputs] == ["<iframe"] * frames


def test_a_page_cannot_replace_the_models_files(fixtures, tmp_path):
    shutil.copytree(fixtures / "bert", folder := tmp_path / "model")
    page = clearhead.load(folder).view("the cat", layer=0, attention_only=True)
    with pytest.raises(clearhead.Error, match="would replace the input"):
        page.save(folder / "model.safetensors")
    page.save(folder / "page.html")
    page.save(folder / "page.html")
