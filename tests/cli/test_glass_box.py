"""run, patch, lens, heads and --zero. tests/python checks their numbers; this checks the front."""

import numpy as np
import pytest
from safetensors.numpy import load_file

PATCH = ["patch", "--clean", "the dog", "--corrupt", "the x", "--answer", "a", "--foil", "b"]


@pytest.fixture
def tiny(fixtures):
    return ["-m", fixtures / "gpt2"]


@pytest.mark.parametrize(
    ("model", "head", "hook"),
    [
        ("gpt2", "1.2", "blocks.1.attn.hook_z"),
        ("bart", "encoder.1.2", "encoder.1.attn.hook_z"),
        ("bart", "cross.1.2", "decoder.1.cross_attn.hook_z"),
    ],
)
def test_zero_switches_off_that_head_alone(clearhead, fixtures, tmp_path, model, head, hook):
    path = tmp_path / "run.safetensors"
    clearhead(
        "run", "the dog", "--keep", "*hook_z", "--zero", head, "-o", path, "-m", fixtures / model
    )
    silent = [
        (name, h)
        for name, z in load_file(path).items()
        for h in range(z.shape[1])
        if not z[:, h].any()
    ]
    assert silent == [(hook, 2)]


@pytest.mark.parametrize(
    ("model", "arguments"),
    [
        *(
            ("gpt2", [command, "a dog"])
            for command in ("attend", "generate", "predict", "score", "lens", "embed")
        ),
        ("gpt2", ["compare", "a", "b"]),
        ("gpt2", ["heads"]),
        ("gpt2", PATCH),
        ("llama", ["chat", "a", "-n", "3"]),
        ("bert-classifier", ["classify", "a"]),
    ],
)
def test_every_command_takes_zero(clearhead, fixtures, model, arguments):
    arguments = [*arguments, "-m", fixtures / model]
    assert clearhead.json(*arguments, "--zero", "0.1") != clearhead.json(*arguments)
    assert clearhead(*arguments).strip()


def test_a_head_that_is_not_there(clearhead, fixtures, tiny):
    assert "layers are 0 to 1, and their heads 0 to 2" in clearhead.error(
        "predict", "a", "--zero", "0.3", *tiny
    )
    assert "LAYER.HEAD" in clearhead.error("predict", "a", "--zero", "x", *tiny, status=2)
    assert "cross." in clearhead.error("predict", "a", "--zero", "0.0", "-m", fixtures / "bart")


def test_a_table_of_cases_adds_an_axis(clearhead, tiny, tmp_path):
    one = clearhead.json(*PATCH, *tiny)
    table = "clean;corrupt;answer;foil\r\nthe dog;the x;a;b\r\n\r\nthe x;the dog;b;a\r\n"
    (tmp_path / "cases.csv").write_text(table, encoding="utf-8-sig")
    both = clearhead.json("patch", "--file", tmp_path / "cases.csv", *tiny)
    assert np.shape(both["effects"]) == (2, 2, 3)
    assert (both["effects"][0], both["clean"]) == (one["effects"], [one["clean"], -one["corrupt"]])
    assert f"{one['recovered'][1][2]:.2f}" in clearhead(*PATCH, *tiny)
    assert '"t"' in clearhead(*PATCH, "--site", "resid", *tiny)


def test_the_lens_shows_direct_shares(clearhead, tiny):
    arguments = ["lens", "the dog", "--answer", "a", "--foil-id", "7", *tiny]
    result = clearhead.json(*arguments)
    direct = result["direct"]
    total = (
        np.sum(direct["heads"]) + np.sum(direct["mlps"]) + direct["embedding"] + direct["biases"]
    )
    assert total == pytest.approx(result["metric"][-1], abs=1e-5)
    assert f"{direct['heads'][1][0]:.2f}" in clearhead(*arguments)
