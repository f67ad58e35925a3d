"""Which files a name leads to, and what happens when the Hub cannot say whether one exists."""

import json
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

TASKS = json.loads((Path(__file__).parents[2] / "expected/tasks.json").read_text())
EMBED = next(task for task in TASKS if task["model"] == "embedder")  # From sentence-transformers.
TEXT, VECTOR = EMBED["arguments"][1], EMBED["fields"]["embeddings"][0]
BUSY = (429, {"Retry-After": 0})
MAIN = "a" * 40


def fill_as_auto_model(hub):
    for name in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"):
        huggingface_hub.hf_hub_download(
            hub.name, name, cache_dir=hub.cache, endpoint=hub.url(hub.hub), token=False
        )


def assert_embeds(clearhead, *flags):
    done = clearhead.run("embed", TEXT, "--json", *flags)
    assert (done.returncode, done.stderr) == (0, b"")
    np.testing.assert_allclose(json.loads(done.stdout)["embeddings"][0], VECTOR, atol=1e-4)


@pytest.mark.parametrize("name", ["org/tiny", "org/tiny@" + MAIN])
@pytest.mark.parametrize("refusals", [1, 3])
def test_a_busy_hub_does_not_make_a_file_absent(clearhead, serve, name, refusals):
    hub = serve("embedder")
    fill_as_auto_model(hub)
    hub.refusals = [BUSY] * refusals
    assert_embeds(clearhead, "-m", name)


def test_vectors_are_not_guessed_while_the_hub_stays_busy(clearhead, serve):
    hub = serve("embedder")
    fill_as_auto_model(hub)
    hub.refused_files = {"": BUSY}
    for command in (["embed", TEXT], ["pull"]):
        done = clearhead.run(*command, "-m", "org/tiny")
        assert (done.returncode, done.stdout) == (1, b"")
        for words in (b"modules.json", b"HTTP 429", b"--offline"):
            assert words in done.stderr.splitlines()[-1]
    clearhead("attend", TEXT, "-m", "org/tiny")
    hub.refused_files = {"modules.json": BUSY}
    assert "HTTP 429" in clearhead.error("embed", TEXT, "-m", "org/tiny")


def test_offline_mode_names_the_files_in_doubt_where_they_matter(clearhead, serve):
    fill_as_auto_model(serve("embedder"))
    offline = (TEXT, "-m", "org/tiny", "--offline")
    assert clearhead.run("embed", *offline).stderr.count(b"has modules.json") == 1
    assert b"modules.json" not in clearhead.run("attend", *offline).stderr
    assert b"special_tokens_map.json" in clearhead.run("tokenize", *offline).stderr


@pytest.mark.parametrize("is_mirror", [False, True])
def test_a_pulled_model_leaves_no_doubt(clearhead, serve, is_mirror):
    hub = serve("embedder")
    hub.is_mirror = is_mirror
    clearhead("pull", "org/tiny")
    assert_embeds(clearhead, "-m", "org/tiny", "--offline")
    hub.stop()
    assert_embeds(clearhead, "-m", "org/tiny")


def test_a_cache_from_the_first_release_works_without_the_hub(clearhead, serve):
    hub = serve("embedder")
    clearhead("pull", "org/tiny")
    # It never asked for these two.
    (hub.folder / f".no_exist/{MAIN}/adapter_config.json").unlink()
    (hub.folder / f"snapshots/{MAIN}/3_Normalize/config.json").unlink()
    hub.stop()
    assert_embeds(clearhead, "-m", "org/tiny", "--offline")
    done = clearhead.run("embed", TEXT, "-m", "org/tiny")
    assert (done.returncode, b"adapter_config.json" in done.stderr) == (0, True)


def test_pythons_listing_of_a_whole_download_leaves_no_doubt(clearhead, serve):
    hub = serve("embedder")
    for name in hub.files:
        huggingface_hub.hf_hub_download(
            hub.name, name, cache_dir=hub.cache, endpoint=hub.url(hub.hub), token=False
        )
    (hub.folder / "trees").mkdir(exist_ok=True)
    listing = {"format_version": 1, "files": {name: {} for name in hub.files}}
    (hub.folder / f"trees/{MAIN}.json").write_text(json.dumps(listing))
    assert_embeds(clearhead, "-m", "org/tiny", "--offline")


SHORT_NAMES = [
    ("bert-base-cased", "google-bert/bert-base-cased"),
    ("tiny", "sentence-transformers/tiny"),
    ("old-name", "org/tiny"),
]


@pytest.mark.parametrize(("short", "full"), SHORT_NAMES)
@pytest.mark.parametrize("short_first", [True, False])
def test_a_short_name_shares_the_full_names_files(clearhead, serve, short, full, short_first):
    hub = serve("embedder")
    hub.name = full
    for name in (short, full) if short_first else (full, short):
        assert clearhead.json("pull", name)["model"] == name
    assert hub.downloads() == [None]
    assert [repo.repo_id for repo in huggingface_hub.scan_cache_dir(hub.cache).repos] == [full]
    assert_embeds(clearhead, "-m", short, "--offline")


def test_a_short_name_is_not_taken_for_a_strangers_model(clearhead, hub):
    clearhead("pull", "org/tiny")
    assert "model tiny was not found" in clearhead.error("pull", "tiny")
    assert "not in the cache" in clearhead.error("pull", "tiny", "--offline")


def test_what_python_cached_under_a_short_name_is_used(clearhead, hub):
    hub.name = "gpt2"
    fill = {"cache_dir": hub.cache, "endpoint": hub.url(hub.hub), "token": False}
    for name in hub.files:
        huggingface_hub.hf_hub_download("gpt2", name, **fill)
    hub.name = "openai-community/gpt2"
    clearhead("info", hub.name)
    clearhead("predict", "a", "-m", "gpt2", "--offline")


def test_vectors_made_under_one_name_are_searched_under_the_other(clearhead, serve, tmp_path):
    serve("embedder")
    clearhead(
        "embed", TEXT, "-m", "old-name", "--prompt-name", "document", "-o", tmp_path / "v.npy"
    )
    search = ("compare", "--query", TEXT, "--vectors", tmp_path / "v.npy", "-m", "org/tiny")
    done = clearhead.run(*search)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.fixture
def pickled(hub):
    hub.converted = dict(hub.files)
    del hub.files["model.safetensors"]
    hub.files["pytorch_model.bin"] = b"never opened"
    return hub


def test_weights_come_from_the_converters_pull_request(clearhead, fixtures, pickled):
    wrong = pickled.converted | {"model.safetensors": b"other weights"}
    pickled.convert("b" * 40, MAIN, wrong, author={"name": "someone"})
    pickled.convert("c" * 40, "0" * 40, wrong)
    pickled.convert("d" * 40, MAIN, wrong, status="closed")
    pickled.convert("e" * 40, MAIN, wrong, title="Better weights")
    message = clearhead.error("pull", "org/tiny")
    assert "only pickled weights" in message
    assert "no pull request" in message

    pickled.convert("f" * 40, MAIN, pickled.converted)
    local = clearhead.json("predict", "a", "-m", fixtures / "gpt2")
    for flags in ([], ["--offline"]):
        result = clearhead.json("predict", "a", "-m", "org/tiny", *flags)
        assert result == local | {"model": "org/tiny", "revision": MAIN}


def test_a_private_models_conversion_may_be_anyones(clearhead, pickled):
    pickled.private = True
    pickled.convert("b" * 40, MAIN, pickled.converted, author={"name": "a-colleague"})
    clearhead("pull", "org/tiny")


def test_a_busy_hub_does_not_hide_a_conversion(clearhead, pickled):
    pickled.refused_files = {"discussions?p=0": BUSY}
    assert "HTTP 429" in clearhead.error("pull", "org/tiny")


@pytest.mark.parametrize(
    ("command", "saved_as", "words"),
    [
        ("classify", "BertForTokenClassification", "is a token-classification model"),
        ("classify", "BertForQuestionAnswering", "is a question-answering model"),
        ("generate", "BertForMaskedLM", "fills in masked tokens"),
        ("score", "BertModel", "only turns text into vectors"),
    ],
)
def test_the_wrong_kind_of_model_costs_no_download(clearhead, serve, command, saved_as, words):
    hub = serve("bert")
    config = json.loads(hub.files["config.json"]) | {"architectures": [saved_as]}
    hub.files["config.json"] = json.dumps(config).encode()
    assert words in clearhead.error(command, "a", "-m", "org/tiny")
    assert not any("safetensors" in path for _, path, *_ in hub.requests)


@pytest.mark.parametrize("is_mirror", [False, True])
def test_gguf_on_the_hub_is_named(clearhead, hub, is_mirror):
    hub.is_mirror = is_mirror
    hub.commits["c" * 40] = {"config.json": hub.files["config.json"], "tiny.Q4_K_M.gguf": b"GGUF"}
    message = clearhead.error("pull", "org/tiny@" + "c" * 40)
    assert 'as org/tiny:FILE, out of "tiny.Q4_K_M.gguf"' in message
    assert hub.downloads() == []
