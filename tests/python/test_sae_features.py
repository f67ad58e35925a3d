"""`features` and `top_examples`, against NumPy on the model's own activations."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import load_file, save_file

import clearhead
from clearhead import InputError, load_sae, replace, splice, zero

SAES = Path(__file__).parent.parent / "expected/saes"
WEIGHTS = load_file(SAES / "standard/sae_weights.safetensors")
HOOK, NEURONS = "blocks.1.hook_resid_pre", "blocks.1.mlp.hook_post"
TEXT = "The dog bites the man; the man bites it."
TEXTS = ["A cat sat.", TEXT * 3, "", "Rain in Spain stays mainly in the plain, they say.", "Zoo"]
pytestmark = pytest.mark.filterwarnings("ignore:.*explains only")


@pytest.fixture
def sae():
    return load_sae(SAES / "standard")


def encode(x):
    return np.maximum((x - WEIGHTS["b_dec"]) @ WEIGHTS["W_enc"] + WEIGHTS["b_enc"], 0)


def loss(run):
    logits = run.logits[:-1].astype(np.float64)
    return np.mean(np.log(np.exp(logits).sum(-1)) - logits[range(len(logits)), run.ids[1:]])


def explained(x, rebuilt):
    return 1 - np.sum((x - rebuilt) ** 2) / np.sum((x - x.mean(0)) ** 2)


@pytest.mark.parametrize("edits", [[], [zero("blocks.0.attn.hook_z", head=1)]])
def test_a_texts_features_and_figures(tiny, sae, edits):
    model = tiny("gpt2")
    run = model.run(TEXT, keep=HOOK, edits=edits)
    features = encode(run[HOOK])
    rebuilt = features @ WEIGHTS["W_dec"] + WEIGHTS["b_dec"]
    rebuilt[0] = run[HOOK][0]

    found = model.features(TEXT, sae, top=3, edits=edits)
    assert (found.ids, found.tokens, found.dropped) == (run.ids, run.tokens, 0)
    assert [[each.index for each in row] for row in found.top] == np.argsort(-features)[
        :, :3
    ].tolist()
    values = [[each.value for each in row] for row in found.top]
    assert_allclose(values, -np.sort(-features)[:, :3], atol=1e-5)
    assert found.active == pytest.approx(np.count_nonzero(features[1:], axis=1).mean())
    assert found.explained_variance == pytest.approx(explained(run[HOOK][1:], rebuilt[1:]), 1e-4)
    assert found.loss == pytest.approx(loss(run), 1e-5)
    spliced = model.run(TEXT, edits=[*edits, replace(HOOK, rebuilt)])
    assert found.spliced_loss == pytest.approx(loss(spliced), 1e-5)


def test_only_active_features_are_listed_and_negative_ones_by_size(tiny):
    wanted = load_file(SAES / "recorded.safetensors")["abstopk/plain/features-0"]
    ids = [40, 7, 211, 98, 13, 150, 77, 260, 31]
    found = tiny("llama").features(ids, load_sae(SAES / "abstopk"), top=100)
    assert found.active == 4
    indices = np.argsort(-np.abs(wanted))[:, :4]
    assert [[each.index for each in row] for row in found.top] == indices.tolist()
    assert min(each.value for row in found.top for each in row) == pytest.approx(wanted.min(), 1e-4)


@pytest.mark.parametrize(
    ("model", "name", "part"), [("gpt2", "transcoder-skip", ...), ("llama", "z-one-head", 4)]
)
def test_the_variance_is_that_of_what_is_replaced(tiny, model, name, part):
    sae = load_sae(SAES / name)
    hook = sae.config.output_hook
    x, rebuilt = (
        tiny(model).run(TEXT, keep=hook, edits=edits)[hook][1:, part]
        for edits in ([], [splice(sae)])
    )
    found = tiny(model).features(TEXT, sae)
    assert found.explained_variance == pytest.approx(explained(x, rebuilt), 1e-4)


def test_one_token_and_too_many(tiny, sae):
    found = tiny("gpt2").features([40], sae)
    assert (len(found.top), found.loss) == (1, None)
    assert np.isnan(found.explained_variance)
    with pytest.raises(InputError, match="700"):
        tiny("gpt2").features([40] * 703, sae)
    assert tiny("gpt2").features([40] * 703, sae, truncate=True).dropped == 3


@pytest.mark.parametrize("use", ["run", "features"])
@pytest.mark.parametrize(("share", "said"), [(1, []), (0.6, []), (0.4, ["explains only 40%"])])
def test_a_poor_reconstruction_is_warned_of_once(tiny, tmp_path, use, share, said):
    """This one moves each vector towards the mean, so as to explain a known share."""
    model = tiny("gpt2")
    both_signs = np.hstack([np.eye(21), -np.eye(21)])
    tensors = {"W_enc": both_signs, "W_dec": both_signs.T * (1 - np.sqrt(1 - share))}
    tensors |= {"b_enc": np.zeros(42), "b_dec": model.run(TEXT, keep=HOOK)[HOOK][1:].mean(0)}
    tensors = {key: np.ascontiguousarray(x, np.float32) for key, x in tensors.items()}
    save_file(tensors, tmp_path / "sae_weights.safetensors")
    (tmp_path / "cfg.json").write_text(json.dumps({"metadata": {"hook_name": HOOK}}))
    sae = load_sae(tmp_path)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if use == "features":
            assert model.features(TEXT, sae).explained_variance == pytest.approx(share, abs=1e-4)
        else:
            model.run(TEXT, edits=[splice(sae)])
        model.run(TEXT, edits=[splice(sae)])
    assert len(caught) == len(said)
    assert all(words in str(each.message) for words, each in zip(said, caught, strict=True))


def search(model, hook, read, window, skipped, lead=()):
    """Each part of each text as (text, its first token's position, tokens, [token, index])."""
    for number, text in enumerate(TEXTS):
        ids = model.tokenize(text, special=False)
        for start in range(0, len(ids), window - len(lead)):
            run = model.run([*lead, *ids[start : start + window - len(lead)]], keep=hook)
            if len(run.ids) > skipped:
                yield number, start + skipped, run.tokens[skipped:], read(run[hook])[skipped:]


def assert_examples(found, parts, indices, top, context):
    everything = np.concatenate([values for *_, values in parts])
    assert (found.texts, found.tokens) == (len(TEXTS), len(everything))
    assert [each.index for each in found.indices] == indices
    for each in found.indices:
        assert each.frequency == pytest.approx(np.mean(everything[:, each.index] > 0))
        ranked = sorted(parts, key=lambda part: -part[3][:, each.index].max())
        ranked = [part for part in ranked if part[3][:, each.index].max() > 0][:top]
        assert len(each.examples) == len(ranked) > 1
        for example, (text, start, tokens, values) in zip(each.examples, ranked, strict=True):
            peak = values[:, each.index].argmax()
            around = slice(max(peak - context, 0), peak + context + 1)
            assert (example.text, example.position) == (text, start + peak)
            assert (example.tokens, example.peak) == (tokens[around], peak - around.start)
            assert_allclose(example.values, values[around, each.index], atol=1e-5)
            assert example.value == example.values[example.peak]


@pytest.mark.parametrize(("window", "top"), [(None, 3), (7, 100), (200, 2)])
def test_the_top_examples_of_features(tiny, sae, window, top):
    model = tiny("gpt2")
    found = model.top_examples(iter(TEXTS), sae, [7, 3], top=top, window=window, context=2)
    # Its files say 16 tokens. A part's first vector is left out.
    assert_examples(found, list(search(model, HOOK, encode, window or 16, 1)), [7, 3], top, 2)


def test_the_top_examples_of_neurons(tiny):
    model = tiny("gpt2")
    found = model.top_examples(TEXTS, NEURONS, [36, 0], top=4, window=11)
    assert_examples(found, list(search(model, NEURONS, np.asarray, 11, 0)), [36, 0], 4, 12)


def test_each_part_of_a_long_text_starts_with_the_bos(tiny, fixtures, sae):
    found = clearhead.load(fixtures / "gpt2", bos=True).top_examples(TEXTS, sae, 3, window=9)
    assert_examples(found, list(search(tiny("gpt2"), HOOK, encode, 9, 1, [0])), [3], 10, 12)


def test_a_corpus_is_streamed(tiny):
    read, read_when_run = [], []

    def corpus():
        for i in range(300):
            read.append(i)
            yield [1 + i] * 20

    watch = clearhead.apply(NEURONS, lambda *_: read_when_run.append(len(read)))
    found = tiny("gpt2").top_examples(corpus(), NEURONS, 5, edits=[watch])
    assert (found.texts, found.tokens) == (300, 6000)
    assert read_when_run[0] < 150


def test_an_error_in_the_corpus_comes_through(tiny, sae):
    def corpus():
        yield TEXT
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        tiny("gpt2").top_examples(corpus(), sae, 0)
    with pytest.raises(InputError, match="text 1.*301"):
        tiny("gpt2").top_examples([[1, 2], [1, 301]], sae, 0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"texts": []}, "no tokens"),
        ({"index": 24}, "24"),
        ({"index": None}, "index"),
        ({"top": 0}, "top"),
        ({"window": 701}, "window.*700"),
        ({"context": -1}, "context"),
        ({"source": "blocks.0.attn.hook_z"}, "no heads"),
        ({"source": "blocks.*.mlp.hook_post"}, "one hook point"),
        ({"source": "blocks.2.mlp.hook_post"}, "blocks.2"),
    ],
)
def test_a_search_that_makes_no_sense(tiny, sae, changes, message):
    with pytest.raises(InputError, match=message):
        tiny("gpt2").top_examples(**{"texts": TEXTS, "source": sae, "index": 0} | changes)
