"""What the commands show first, and what they explain."""

import re

import numpy as np
import pytest
from support.numpy_models import run_gpt2

ANIMAL = "The animal didn't cross the street because it was too tired"
BANKS = ["a bank", "The bank of the river", "The bank raised its rates"]
IDS = [40, 41, 57, 90, 120, 33, 75, 64]


def percentages(text):
    return [float(bar) for bar in re.findall(r'^ +\d+  ".*" +([\d.]+)%', text, re.MULTILINE)]


@pytest.mark.parametrize("position", [3, 5, 7])
def test_attend_opens_with_one_head_and_then_gives_the_mean(position, clearhead, fixtures):
    rows = run_gpt2(fixtures / "gpt2", IDS)[0]["patterns"][:, :, position, : position + 1]
    others = rows[:, :, 1:position]  # Neither the first token nor the word itself.
    distant = np.where(others.argmax(-1) == position - 2, 0, others.max(-1))
    layer, head = np.unravel_index(distant.argmax(), distant.shape)
    flags = ["--ids", ",".join(map(str, IDS)), "--position", position, "-m", fixtures / "gpt2"]
    first, rest = clearhead("attend", *flags).split("Where ", 1)
    assert first.startswith(f"Head {layer}.{head} links")
    assert percentages(first) == pytest.approx(100 * rows[layer, head], abs=0.051)
    assert percentages(rest) == pytest.approx(100 * rows.mean((0, 1)), abs=0.051)


@pytest.mark.parametrize(
    "flags", [[], ["--position", 2], ["--position", 7, "--layer", 0, "--head", 1]]
)
def test_attend_names_no_head_where_there_is_no_choice(flags, clearhead, fixtures):
    shown = clearhead("attend", "--ids", ",".join(map(str, IDS)), *flags, "-m", fixtures / "gpt2")
    assert "links" not in shown


@pytest.mark.models
def test_the_first_command_links_it_to_animal(clearhead):
    shown = clearhead("attend", ANIMAL, "--token", "it")
    assert re.match(r'Head \d+\.\d+ links " it" to " animal"', shown)


def test_compare_explains_the_causal_mask(clearhead, fixtures):
    flags = ["--word", "bank", "-m", fixtures / "gpt2"]
    shown = " ".join(clearhead("compare", *BANKS, *flags).split())
    assert 'texts 1 and 2 have the same tokens up to "bank"' in shown
    assert "-m google-bert/bert-base-uncased" in shown
    assert b"causal mask" in clearhead.run("compare", *BANKS, *flags, "--json").stderr
    assert "mask" not in clearhead("compare", *BANKS[:2], BANKS[0], *flags)
    assert "mask" not in clearhead("compare", *BANKS, "--word", "bank", "-m", fixtures / "bert")


def test_negative_attributions_point_left(clearhead, fixtures):
    shown = clearhead("attribute", "the cat sat on the mat", "-m", fixtures / "gpt2")
    rows = re.findall(r'" +(-?)[\d.]+ +(░*)│(.*)', shown)
    assert any(left for _, left, _ in rows)
    assert not any(right.strip() if minus else left for minus, left, right in rows)
