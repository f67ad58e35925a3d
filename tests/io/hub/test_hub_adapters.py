"""Adapters by name. The fake Hub has one repository, so the adapter is a branch of its base."""

import json
from pathlib import Path

import pytest

ADAPTERS = Path(__file__).parents[2] / "expected/adapters"
BASE, ADAPTER, NAME = "a" * 40, "b" * 40, "org/tiny@lora"


def publish(hub, adapter="gpt2", **changes):
    files = {path.name: path.read_bytes() for path in (ADAPTERS / adapter).glob("adapter_*")}
    config = json.loads(files["adapter_config.json"]) | {"base_model_name_or_path": "org/tiny"}
    files["adapter_config.json"] = json.dumps(config | changes).encode()
    hub.commits[ADAPTER], hub.refs["lora"] = files, ADAPTER


def fetched(hub):
    return {path.rsplit("/", 1)[1] for method, path, *_ in hub.requests if method == "GET"}


@pytest.mark.parametrize("is_mirror", [False, True])
def test_an_adapter_brings_its_base_and_then_works_offline(clearhead, hub, fixtures, is_mirror):
    hub.is_mirror = is_mirror
    publish(hub)
    local = clearhead.json("predict", "a", "-m", fixtures / "gpt2", "--adapter", ADAPTERS / "gpt2")
    expected = local | {"model": "org/tiny", "revision": ADAPTER, "base": f"org/tiny@{BASE}"}
    clearhead("info", NAME)
    assert "model.safetensors" not in fetched(hub)
    clearhead("pull", NAME)
    hub.stop()
    for flags in [("-m", NAME), ("-m", "org/tiny", "--adapter", NAME)]:
        done = clearhead.run("predict", "a", *flags, "--offline", "--json")
        assert (json.loads(done.stdout), done.stderr) == (expected, b"")


def test_the_bases_revision_is_followed(clearhead, hub):
    hub.commits["c" * 40], hub.refs["v1"] = dict(hub.files), "c" * 40
    publish(hub, revision="v1")
    assert clearhead.json("pull", NAME)["base"] == "org/tiny@" + "c" * 40


def test_a_model_beside_an_adapter_on_the_hub_is_not_its_base(clearhead, hub):
    publish(hub)
    hub.commits[ADAPTER] |= hub.files
    assert clearhead.json("pull", NAME)["base"] == f"org/tiny@{BASE}"


@pytest.mark.parametrize(
    ("adapter", "changes", "words", "needs_its_weights"),
    [
        ("llama", {}, "does not fit org/tiny", True),
        ("gpt2", {"r": 4}, "has shape [3, 21]", True),
        ("gpt2", {"peft_type": "LOHA"}, "supports only LORA", False),
        ("gpt2", {"lora_bias": True}, "lora_bias", False),
        ("gpt2", {"base_model_name_or_path": "org/gone"}, 'an adapter for "org/gone"', False),
    ],
)
def test_refusals_come_before_weights(clearhead, hub, adapter, changes, words, needs_its_weights):
    publish(hub, adapter, **changes)
    assert words in clearhead.error("predict", "a", "-m", NAME)
    assert "model.safetensors" not in fetched(hub)
    assert ("adapter_model.safetensors" in fetched(hub)) == needs_its_weights
