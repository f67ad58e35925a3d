"""Each task's head on each family, and its analyses: see tests/reference/make_task_heads.py."""

import functools
import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file
from support.task_checkpoints import CHECKPOINTS, RECORDS

import clearhead

RESULTS = load_file(RECORDS / "results.safetensors")
IDS = RESULTS["ids"].tolist()
OTHER = [*IDS[:1], 66, *IDS[2:]]
POSITION = 4
QUESTION, CONTEXT = "it bites the", "the man bites the dog in the river bank"
every_head = pytest.mark.parametrize("name", CHECKPOINTS)


@pytest.fixture(scope="session")
def load(task_folder):
    return functools.cache(lambda name: clearhead.load(task_folder(name)))


def place(name):
    """The row of the logits that is explained, and the option that chooses it."""
    return (0, {}) if CHECKPOINTS[name].task == "labels" else (POSITION, {"position": POSITION})


def edited_copy(folder, tmp_path, **changes):
    copy = shutil.copytree(folder, tmp_path / "copy")
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | changes))
    return copy


@every_head
def test_logits_match_transformers(load, name):
    model, expected = load(name), RESULTS[f"{name}/logits"]
    outputs = {"labels": "labels", "tags": "token-labels", "span": "answer-span"}
    assert model.config.output == outputs[CHECKPOINTS[name].task]
    assert model.config.labels == CHECKPOINTS[name].labels
    alone = model.run(IDS).logits
    np.testing.assert_allclose(alone, expected, atol=1e-4 * max(1, abs(expected).max()))
    np.testing.assert_array_equal(model.run([[5, 2], IDS, OTHER])[1].logits, alone)
    if model.config.output == "labels":
        found = {label.label: label.logit for label in model.classify([[5, 2], IDS])[1]}
        assert [found[label] for label in model.config.labels] == alone[0].tolist()


@every_head
def test_attribution_matches_autograd(load, name):
    model, expected = load(name), RESULTS[f"{name}/scores"]
    options = {"answer": model.config.labels[1], **place(name)[1]}
    result = model.attribute(IDS, method="gradient", **options)
    assert result.metric == pytest.approx(RESULTS[f"{name}/metric"][0], abs=2e-4)
    assert np.log(result.answer.prob) == pytest.approx(result.metric, abs=1e-4)
    scores = [*(result.source_scores if model.config.encoder_layers else ()), *result.scores]
    np.testing.assert_allclose(scores, expected, atol=3e-4 * max(1, abs(expected).max()))


@every_head
@pytest.mark.filterwarnings("ignore:the clean and corrupt")
def test_every_form_of_a_metric_reads_the_same_logit(load, name):
    model, (row, chosen) = load(name), place(name)
    logits, keep = RESULTS[f"{name}/logits"], model.hook_names[0]
    weights = np.zeros_like(logits)
    weights[row, 1] = 1
    by_label = model.gradients(IDS, keep=keep, answer=model.config.labels[1], **chosen)
    by_weights = model.gradients(IDS, keep=keep, logit_gradients=weights)
    assert [by_label.metric, by_weights.metric] == pytest.approx([logits[row, 1]] * 2, abs=5e-4)
    np.testing.assert_allclose(by_label.gradients[keep], by_weights.gradients[keep], atol=1e-4)
    by_function = model.patch(IDS, OTHER, metric=lambda logits: logits[row, 1], layer=0)
    assert by_function.clean == pytest.approx(logits[row, 1], abs=5e-4)
    assert by_function.corrupt == pytest.approx(model.run(OTHER).logits[row, 1], abs=1e-4)


@every_head
@pytest.mark.filterwarnings("ignore:the clean and corrupt")
def test_a_sweep_gives_what_each_edit_gives(load, name):
    model, (row, chosen) = load(name), place(name)
    answer = model.config.labels[1]
    for stack in ["encoder", "decoder"] if model.config.encoder_layers else ["blocks"]:
        site = "encoder.resid" if stack == "encoder" else "resid"
        swept = model.patch(IDS, OTHER, answer=answer, site=site, **chosen)
        assert swept.clean == pytest.approx(RESULTS[f"{name}/logits"][row, 1], abs=5e-4)
        hook = f"{stack}.1.hook_resid_pre"
        clean = model.run(IDS, keep=hook)[hook]
        edits = [clearhead.replace(hook, clean[i], position=i) for i in range(len(IDS))]
        expected = [model.run(OTHER, edits=edit).logits[row, 1] for edit in edits]
        np.testing.assert_allclose(swept.effects[1], expected, atol=1e-4)


@every_head
def test_the_lens_ends_in_the_models_own_logit(load, name):
    model, (row, chosen) = load(name), place(name)
    options = {"answer": model.config.labels[1], **chosen}
    if CHECKPOINTS[name].config.get("classifier_pooling") == "mean":
        with pytest.raises(clearhead.Error, match="the mean of all its tokens' vectors"):
            model.lens(IDS, **options)
        return
    lens = model.lens(IDS, **options)
    assert lens.metric[-1] == pytest.approx(RESULTS[f"{name}/logits"][row, 1], abs=5e-4)


@pytest.mark.parametrize("name", ["gpt2-labels", "gpt2-tags", "llama-span", "modernbert-mean"])
@pytest.mark.filterwarnings("ignore:the clean and corrupt")
def test_a_circuit_of_all_edges_is_the_model(load, name):
    model, (row, chosen) = load(name), place(name)
    found = model.circuit(IDS, OTHER, answer=model.config.labels[1], edges=10_000, **chosen)
    expected = RESULTS[f"{name}/logits"][row, 1]
    assert [found.clean, found.kept] == pytest.approx([expected] * 2, abs=1e-3)


def test_the_words_of_an_answer_are_its_start_and_end(load):
    model = load("bert-span")
    run = model.run(QUESTION, pair=CONTEXT)
    words = [token.strip() for token in run.tokens]
    dog, man = words.index("dog"), words.index("man")
    first, last = words.index("river"), words.index("bank")
    options = {"pair": CONTEXT, "method": "gradient"}
    lead = model.attribute(QUESTION, answer="river bank", foil="dog", **options)
    expected = run.logits[first, 0] + run.logits[last, 1] - run.logits[dog].sum()
    assert (lead.answer.token, lead.metric) == ("river bank", pytest.approx(expected, abs=1e-4))
    swept = model.patch(QUESTION, "it bites in", pair=CONTEXT, answer="man", foil="dog")
    assert swept.clean == pytest.approx(run.logits[man].sum() - run.logits[dog].sum(), abs=1e-4)

    best = model.answer(QUESTION, CONTEXT)[0]
    own = model.attribute(QUESTION, **options)
    assert own.answer.token in best.text
    assert [np.exp(own.metric), own.answer.prob] == pytest.approx([best.score] * 2, rel=1e-4)
    ends = [model.attribute(QUESTION, answer=end, **options) for end in ("start", "end")]
    np.testing.assert_allclose(np.add(ends[0].scores, ends[1].scores), own.scores, atol=1e-4)
    assert model.lens(QUESTION, pair=CONTEXT).positions == [end.answer.id for end in ends]


def test_a_questions_lens_ranks_the_contexts_tokens(load):
    model = load("bert-span")
    run = model.run(QUESTION, pair=CONTEXT)
    allowed = [0, *range(run.tokens.index("[SEP]") + 1, len(run.tokens) - 1)]
    odds = np.exp(run.logits[allowed])
    last = model.lens(QUESTION, pair=CONTEXT, top=100).guesses[-1]
    for guesses, expected in zip(last, (odds / odds.sum(0)).T, strict=True):
        assert [guess.prob for guess in guesses] == pytest.approx(sorted(expected)[::-1], abs=1e-5)


def test_a_zero_shot_label_is_explained_as_a_pair(load):
    model, text = load("bart-labels"), "the dog bites"
    label = model.classify(text, labels=["dog"], hypothesis_template="it was {}")[0]
    options = {"pair": "it was dog", "answer": "entailment", "foil": "contradiction"}
    result = model.attribute(text, **options)
    assert 1 / (1 + np.exp(-result.metric)) == pytest.approx(label.score, abs=1e-5)
    total = sum(result.scores) + sum(result.source_scores)
    assert total == pytest.approx(result.metric - result.baseline_metric, abs=0.05)
    cross = model.attend(text, pair="it was dog", kind="cross")
    assert cross.ids == [2, *cross.key_ids[:-1]]


def test_bart_still_runs_where_it_can_give_no_labels(load):
    model = load("bart-labels")
    for options, words in (({}, "end it with id 2"), ({"target": [9]}, "leave out `target`")):
        with pytest.warns(UserWarning, match=f"no logits.*{words}"):
            run = model.run([5, 6], keep="*hook_pattern", **options)
        assert run.logits is None
        assert run.kept
        with pytest.raises(clearhead.InputError, match=words):
            model.attribute([5, 6], **options)


@pytest.mark.parametrize(
    ("name", "call", "words"),
    [
        ("bert-tags", lambda m: m.attribute("a b"), "choose one with `position`"),
        ("bert-tags", lambda m: m.patch("a", "b", answer="O"), "choose one with `position`"),
        ("bert-tags", lambda m: m.lens("a b", answer="O"), "choose one with `position`"),
        ("bert-tags", lambda m: m.tag([5, 6]), "use run"),
        ("bert-tags", lambda m: m.tag("a", window=91), "the model's context, 90"),
        ("bert-tags", lambda m: m.tag("a", window=2), "no room for text"),
        ("bert-tags", lambda m: m.tag("a", window=10, overlap=8), "from 0 to 7"),
        ("bert-tags", lambda m: m.classify("a"), r"\(use tag\)"),
        ("bert-tags", lambda m: m.answer("a", "b"), "distilled-squad"),
        ("bert-span", lambda m: m.tag("a"), r"\(use answer\)"),
        ("bert-span", lambda m: m.answer("a", " "), "the context is empty"),
        ("bert-span", lambda m: m.answer("", "a"), "the question is empty"),
        ("bert-span", lambda m: m.answer("a " * 90, "a"), "leaves none for the context"),
        ("bert-span", lambda m: m.attribute("a"), "the context as `pair`"),
        ("bert-span", lambda m: m.attribute("a", pair="b", answer="a"), "no run of the context"),
        ("bert-span", lambda m: m.attribute("a", pair="b", position=3), 'answer="start"'),
        ("bert-span", lambda m: m.attribute("a", pair="b", answer="end", position=1), "at 3 to 3"),
        ("bert-span", lambda m: m.patch(IDS, OTHER, metric=clearhead.kl()), "no prob-diff or kl"),
        ("gpt2-span", lambda m: m.answer("a", "b", allow_empty=True), "no CLS token"),
        ("gpt2-labels", lambda m: m.generate("a"), "classifies texts"),
        (
            "bart-labels",
            lambda m: m.patch(IDS, answer=1, noise=1, subject=[1]),
            "reads the text too",
        ),
        ("bart-labels", lambda m: m.classify("a", labels=[]), "labels is empty"),
        ("bart-labels", lambda m: m.classify("a", labels="a,a"), "twice"),
        ("bart-labels", lambda m: m.classify("a", labels="a", pair="b"), "leave out `query`"),
        ("bart-labels", lambda m: m.classify("a", multi_label=True), "need `labels`"),
    ],
)
def test_refusals(load, name, call, words):
    with pytest.raises(clearhead.Error, match=words):
        call(load(name))


def test_a_label_alone_needs_contradiction_by_name(task_folder, tmp_path):
    names = {0: "entailment", 1: "other", 2: "unknown"}
    model = clearhead.load(edited_copy(task_folder("bert-labels"), tmp_path, id2label=names))
    assert sum(label.score for label in model.classify("a", labels="b,c")) == pytest.approx(1)
    with pytest.raises(clearhead.Error, match="against contradiction"):
        model.classify("a", labels="b,c", multi_label=True)


def test_a_decoder_without_padding_reads_its_last_token(load, task_folder, tmp_path):
    model = clearhead.load(edited_copy(task_folder("gpt2-labels"), tmp_path, pad_token_id=None))
    np.testing.assert_allclose(model.run(IDS[:-2]).logits, RESULTS["gpt2-labels/logits"], atol=1e-4)
    assert model.lens(IDS).positions == [len(IDS) - 1]


def test_windows_never_cut_a_word_or_repeat_one(load):
    text = "Zebras née Quaggas\nbite 日本 " * 40
    spans = load("bert-tags").tag(text, window=12, overlap=3)
    assert spans[-1].end > len(text) - 30
    assert all(a.end <= b.start for a, b in zip(spans, spans[1:], strict=False))
    for span in spans:
        assert text[span.start : span.end] == span.text
        assert set(span.text.replace("日", "").replace("本", "").split()) <= set(text.split())


@pytest.mark.parametrize("name", ["bert-span", "llama-span"])
def test_any_white_space_is_blank(load, name):
    with pytest.raises(clearhead.Error, match="context is empty"):
        load(name).answer(QUESTION, "\xa0\u3000")
    found = load(name).answer(QUESTION, CONTEXT.replace(" ", "\xa0 \u3000"), top=20)
    assert all(x.text and x.text == x.text.strip() for x in found)


def test_lists_blanks_edits_and_progress(load):
    model, reports = load("bert-tags"), []
    found = model.tag([CONTEXT, "", " \n"], progress=lambda *report: reports.append(report))
    assert found == [model.tag(CONTEXT), [], []]
    assert reports == [("reading", 1, 1)]
    off = clearhead.zero("blocks.0.attn.hook_z")
    assert model.tag(CONTEXT, edits=off) != found[0]
    reader = load("bert-span")
    assert reader.answer(QUESTION, CONTEXT, edits=off) != reader.answer(QUESTION, CONTEXT)
    assert {len(x.text.split()) for x in reader.answer(QUESTION, CONTEXT, max_tokens=1)} == {1}
