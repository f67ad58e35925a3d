"""The training view, on a small run of the lesson."""

import subprocess

import numpy as np
import pytest
from viewer_tab import numbers

import clearhead as package

pytestmark = pytest.mark.browser
SMALL = ["--lesson", "induction", "--width", 16, "--batch", 2, "--held-out", 0.0002]


def test_a_saved_page_shows_each_snapshot(clearhead, visit, tmp_path):
    run, page = tmp_path / "<b>run", tmp_path / "page.html"
    clearhead("train", *SMALL, "--out", run, "--steps", 40, "--snapshots", 3)
    clearhead("view", "abcabc", "--training", run, "--html", page)
    assert package.view_training(run, "abcabc").html == page.read_text()
    tab = visit(page.as_uri())
    assert "<b>run" in tab.page.text_content("main")
    for step in (40, 20, 0):
        model = package.load(run / f"training/snapshots/{step}")
        assert tab.texts("#heads h3") == [f"Every head at step {step}"]
        assert tab.texts("#sample h3") == [f"What it makes at step {step}"]
        shown = np.array(tab.texts("#heads .induction .number"), float)
        assert shown == pytest.approx(model.heads().induction.flatten(), abs=0.006)
        tip = tab.hover("#heads .head image >> nth=3", 1.5 / 6, 4.5 / 6)
        expected = model.attend("abcabc").weights[1, 1, 4, 1]
        assert numbers(tip)[-1] == pytest.approx(expected, abs=6e-4)
        tab.page.focus("input[type=range]")
        tab.press("ArrowLeft")


def test_the_live_page_follows_a_run(clearhead, live, visit, tmp_path):
    flags = ["train", *SMALL, "--out", tmp_path / "run", "--steps", 600, "--snapshots", 61]
    with subprocess.Popen([clearhead.program, *map(str, flags)], stdout=subprocess.PIPE) as run:
        for _ in range(6):
            run.stdout.readline()
        run.terminate()
    tab = visit(live("--training", tmp_path / "run"))
    assert tab.texts("#heads h3") != ["Every head at step 600"]
    clearhead(*flags, "--resume")
    tab.page.wait_for_selector("text=Every head at step 600")
    assert tab.page.get_attribute("input[type=range]", "max") == "60"
    tab.page.close()


def test_a_run_without_snapshots_and_a_folder_without_a_run(clearhead, visit, tmp_path):
    page = tmp_path / "page.html"
    assert "no training run" in clearhead.error("view", "--training", tmp_path, "--html", page)
    clearhead("train", *SMALL, "--out", tmp_path / "run", "--steps", 5, "--snapshots", 0)
    clearhead("view", "--training", tmp_path / "run", "--html", page)
    tab = visit(page.as_uri())
    assert package.view_training(tmp_path / "run").html == page.read_text()
    assert "--snapshots" in tab.page.text_content("main")
    assert tab.texts("figure h3") == ["Loss", "What it makes at step 5"]


def test_the_viewer_explains_a_classifier_as_attribute_does(
    clearhead, fixtures, live, visit, tmp_path
):
    rows, model = tmp_path / "rows.csv", tmp_path / "out"
    rows.write_text("text,label\n" + "the dog,pet\nthe bank,cash\n" * 4)
    columns = ["--column", "text", "--label-column", "label"]
    clearhead("train", "--file", rows, *columns, "-m", fixtures / "bert", "--out", model)
    tab = visit(live("the dog", "-m", model), view="attribution")
    expected = clearhead.json("attribute", "the dog", "-m", model)["scores"]
    assert tab.values("#attribution [data-tip]") == pytest.approx(expected, rel=0.01, abs=1e-4)
