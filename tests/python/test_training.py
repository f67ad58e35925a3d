"""Training from Python."""

import pytest

import clearhead

SMALL = {"layers": 1, "heads": 2, "width": 8, "context": 8, "steps": 20, "progress": False}


@pytest.fixture
def text(tmp_path):
    (tmp_path / "text.txt").write_text("the cat sat on the mat\n" * 20)
    return tmp_path / "text.txt"


def test_a_callback_that_raises_saves_the_run(text, tmp_path):
    steps, evaluations = [], []
    whole = clearhead.train(
        text, tmp_path / "whole", on_step=steps.append, on_evaluation=evaluations.append, **SMALL
    )
    assert [(step.step, step.tokens) for step in steps] == [(i, 12 * 8) for i in range(1, 21)]
    assert ([now.step for now in evaluations], evaluations[-1]) == ([0, 10, 20], whole)

    def interrupt(step):
        if step.step == 13:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        clearhead.train(text, tmp_path / "parts", on_step=interrupt, **SMALL)
    later = []
    assert clearhead.train(text, tmp_path / "parts", resume=True, on_step=later.append) == whole
    assert later == steps[13:]
    assert clearhead.load(tmp_path / "parts").config.vocab == len(set(text.read_text()))


def test_a_misspelt_option_is_refused(text, tmp_path):
    with pytest.raises(TypeError, match="there is no option lr"):
        clearhead.train(text, tmp_path / "model", lr=1)


def test_python_under_mpirun_does_not_train_alone(text, tmp_path, monkeypatch):
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "2")
    with pytest.raises(clearhead.Error, match="one of 2 copies"):
        clearhead.train(text, tmp_path / "model", **SMALL)
