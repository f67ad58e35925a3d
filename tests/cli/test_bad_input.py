import json
import shutil
import subprocess

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file


@pytest.fixture
def copy(fixtures, tmp_path):
    return shutil.copytree(fixtures / "gpt2", tmp_path / "model")


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["attend", ""], "the prompt is empty"),
        (["score", "--file", "-"], "the prompt is empty"),
        (["predict", b"\xe6\xad"], "not valid UTF-8"),
        (["predict", "--file", "absent.txt"], "cannot open absent.txt"),
        (["score", "--ids", "1,301"], "301 is outside the vocabulary, which is 0 to 300"),
        (["score", "--ids=-1"], "-1 is outside the vocabulary"),
        (["attend", "x" * 701], "701 tokens, but the model's context is 700"),
        (["generate", "x" * 701], "701 tokens, but the model's context is 700"),
        (["attend", "a", "--layer", "2"], "layers are 0 to 1"),
        (["attend", "a", "--head", "3"], "heads are 0 to 2"),
        (["attend", "a", "--position", "1"], "no position 1"),
        (["generate", "a", "--stop", ""], "stop string is empty"),
        (["score", "ab", "--window", "4", "--stride", "4"], "stride is 4"),
        (["predict", "a", "--device", "cuda"], "not available"),
    ],
)
def test_failures(clearhead, fixtures, args, words):
    assert words in clearhead.error(*args, "-m", fixtures / "gpt2")


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["generate", "a", "--top-p", "nan"], "--top-p must be 0 or more"),
        (["attend", "a", "--tpo", "3"], 'no flag "--tpo"'),
        (["atend"], "did you mean attend"),
        (["attend"], "give a text"),
        (["attend", "two", "words"], "needs quotes"),
        (["attend", "a", "--ids", "1"], "only one of"),
        (["attend", "--ids", "1,x"], "whole numbers"),
        (["generate", "a", "-n", "many"], "--max-tokens takes a whole number"),
        (["predict", "a", "--dtype", "f8"], "--dtype takes"),
    ],
)
def test_wrong_usage(clearhead, args, words):
    assert words in clearhead.error(*args, status=2)


def test_missing_and_damaged_files(clearhead, copy):
    predict = ("predict", "a", "-m", copy)
    weights = copy / "model.safetensors"
    (copy / "tokenizer.json").unlink()
    assert "has no tokenizer" in clearhead.error(*predict)
    assert clearhead.json("predict", "--ids", "1", "-m", copy)["predictions"]
    weights.write_bytes(weights.read_bytes()[:-100])
    assert "truncated" in clearhead.error(*predict)
    weights.rename(copy / "pytorch_model.bin")
    assert "pickled" in clearhead.error(*predict)
    (copy / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"a": "../x"}}))
    assert "not a plain path" in clearhead.error(*predict)
    (copy / "config.json").write_text("[" * 100_000)
    assert "nested" in clearhead.error(*predict)
    shutil.rmtree(copy)
    assert "was not found" in clearhead.error(*predict)


def test_weights_that_are_not_finite(clearhead, copy):
    tensors = load_file(copy / "model.safetensors")
    tensors["transformer.h.0.ln_1.bias"][0] = np.nan
    save_file(tensors, copy / "model.safetensors")
    for command in ("predict", "generate", "score", "attend"):
        assert "not finite" in clearhead.error(command, "xyz", "-m", copy)


def test_a_tied_head_loads_from_either_tensor_or_both(clearhead, copy):
    def predict(**matrices):
        save_file(rest | matrices, copy / "model.safetensors")
        return clearhead.json("predict", "a", "-m", copy)

    expected = clearhead.json("predict", "a", "-m", copy)
    rest = load_file(copy / "model.safetensors")
    table = rest.pop("transformer.wte.weight")
    assert predict(**{"lm_head.weight": table}) == expected
    assert predict(**{"lm_head.weight": table, "wte.weight": table}) == expected
    assert predict(**{"lm_head.weight": -table, "wte.weight": table}) != expected


def test_output_that_cannot_be_written(clearhead):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [clearhead.program, "blend", "a"], stdout=full, stderr=subprocess.PIPE
        )
    assert done.returncode == 1
    assert b"No space left" in done.stderr
