"""The command `circuit`, and the flags that it shares with `patch`."""

import json

import numpy as np
import pytest
from support.numpy_models import run_gpt2

CLEAN, CORRUPT = [5, 6, 7, 8, 9], [5, 6, 17, 18, 9]
PROMPTS = ["--clean-ids", "5,6,7,8,9", "--corrupt-ids", "5,6,17,18,9"]


def test_every_edge_keeps_the_metric_and_a_saved_circuit_is_checked(clearhead, fixtures, tmp_path):
    p, q = (run_gpt2(fixtures / "gpt2", ids)[0]["probs"][-1] for ids in (CLEAN, CORRUPT))
    flags = [*PROMPTS, "--metric", "kl", "-m", fixtures / "gpt2"]
    found = clearhead.json("circuit", *flags, "--edges", 30, "--sizes", "0,9999")
    assert found["corrupt"] == pytest.approx(np.sum(p * np.log(p / q)), abs=1e-4)
    none, chosen, every = (point["faithfulness"] for point in found["curve"])
    assert (none, every) == pytest.approx((0, 1), abs=1e-4)

    saved = tmp_path / "circuit.json"
    saved.write_text(json.dumps(found))
    checked = clearhead.json("circuit", *flags, "--check", saved)
    assert (checked["edges"], checked["faithfulness"]) == (found["edges"], chosen)


def test_a_separator_makes_sets_of_answers(clearhead, fixtures):
    model = ["-m", fixtures / "gpt2"]
    ids = [clearhead.json("tokenize", text, *model)["ids"][0] for text in "abc"]
    probs = run_gpt2(fixtures / "gpt2", CLEAN)[0]["probs"][-1][ids]
    sets = ["--metric", "prob-diff", "--separator", "|", "--answer", "a|b", "--foil", "c"]
    swept = clearhead.json("patch", *PROMPTS, *sets, "--where", "2,-1", "--site", "resid", *model)
    assert swept["clean"] == pytest.approx(probs[0] + probs[1] - probs[2], abs=1e-6)
    assert np.shape(swept["effects"]) == (2, 2)
