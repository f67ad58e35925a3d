"""The views of a tagger, a question answerer and the classifiers that read a later token."""

import re

import pytest
from support.task_checkpoints import CHECKPOINTS

pytestmark = pytest.mark.browser

TEXT, CONTEXT = "the dog bites the man", "the man was in the river bank"
SHOWN = {"rel": 2e-5, "abs": 1e-9}  # Tooltips have six digits.
GRADIENT = ["--method", "gradient"]
VIEWS = ["model", "attention", "steps", "lens", "attribution", "patch"]
NAMES = ["bert-tags", "bert-span", "gpt2-labels", "bart-labels"]


def bars(tab, region):
    """A row has its tooltip on several cells."""
    return dict(
        zip(tab.tips(f"{region} [data-tip]"), tab.values(f"{region} [data-tip]"), strict=True)
    )


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_every_view_opens(clearhead, live, visit, task_folder, tmp_path, name, saved):
    pair = [] if CHECKPOINTS[name].task == "tags" else ["--pair", CONTEXT]
    flags = [TEXT, *pair, "--corrupt", "the man bites the dog", "-m", task_folder(name)]
    if saved:
        clearhead("view", *flags, "--html", tmp_path / "page.html")
    url = (tmp_path / "page.html").as_uri() if saved else live(*flags)
    for view in VIEWS:
        tab = visit(url, view=view)
        assert tab.texts(".message") == [], view
        assert tab.page.locator("main figure").count() > 0, view


@pytest.mark.parametrize("name", NAMES)
def test_the_example_suits_the_task(live, visit, task_folder, name):
    tab = visit(live("-m", task_folder(name)), view="attention")
    assert tab.texts(".message") == []
    assert tab.page.locator("#pair").count() == (name != "bert-tags")
    assert tab.page.locator("#target").count() == 0


def test_a_taggers_spans_and_one_tokens_label(clearhead, live, visit, task_folder):
    flags = [TEXT, "-m", task_folder("bert-tags"), "--zero", "0.1"]
    tab = visit(live(*flags), view="attribution", query=2)
    spans = clearhead.json("tag", *flags)["results"][0]
    assert list(bars(tab, ".outcome").values()) == pytest.approx(
        [x["score"] for x in spans], **SHOWN
    )
    assert "With every head on" in tab.texts(".outcome")[0]
    expected = clearhead.json("attribute", *flags, "--position", 2, *GRADIENT)
    assert re.search(f"{expected['answer']}.* at .*dog", tab.texts("#attribution h3")[0])
    assert list(bars(tab, "#attribution").values()) == pytest.approx(expected["scores"], **SHOWN)


def test_a_questions_answers_and_what_leads_to_them(clearhead, live, visit, task_folder):
    model = ["-m", task_folder("bert-span")]
    tab = visit(live(TEXT, "--pair", CONTEXT, *model), view="attribution")
    answers = clearhead.json("answer", TEXT, "--context", CONTEXT, *model)["answers"]
    assert list(bars(tab, ".outcome").values()) == pytest.approx(
        [x["score"] for x in answers], **SHOWN
    )
    expected = clearhead.json("attribute", TEXT, "--pair", CONTEXT, *model, *GRADIENT)
    assert list(bars(tab, "#attribution").values()) == pytest.approx(expected["scores"], **SHOWN)

    alone = visit(live(TEXT, *model), view="attention")
    assert "Give a question and a context" in alone.texts(".outcome")[0]


def test_a_decoders_labels_lead_to_its_last_token(clearhead, live, visit, task_folder):
    flags = [TEXT, "-m", task_folder("gpt2-labels")]
    tab = visit(live(*flags), view="model")
    labels = clearhead.json("classify", *flags)["results"][0]
    assert tab.values("#model .result") == pytest.approx([x["score"] for x in labels], **SHOWN)
    assert "Labels, read from the last token" in tab.texts("#model")[0]
    steps = visit(
        live(*flags), view="steps", query=len(clearhead.json("tokenize", *flags)["ids"]) - 1
    )
    assert steps.texts("#guesses h3")[0].endswith("The text’s label")


def test_a_classifier_of_the_mean_has_labels_but_no_lens(clearhead, live, visit, task_folder):
    flags = ["--ids", "5,6,7", "-m", task_folder("modernbert-mean")]
    url = live(*flags)
    tab = visit(url, view="model")
    labels = clearhead.json("classify", *flags)["results"][0]
    assert tab.values("#model .result") == pytest.approx([x["score"] for x in labels], **SHOWN)
    assert "read from the mean" in tab.texts("#model")[0]
    assert "the mean of all its tokens" in visit(url, view="lens").texts(".message")[0]
