"""Each view of each kind of model, against what the commands print as JSON."""

from dataclasses import dataclass

import numpy as np
import pytest
from viewer_tab import numbers

pytestmark = pytest.mark.browser

TEXT = "the cat sat on the mat"
BANKS = ["the river bank", "money in the bank", "a bank"]
SHOWN = {"rel": 2e-5, "abs": 1e-9}  # Tooltips have six digits.


@dataclass
class Case:
    kind: str  # Of the attention that the page opens on.
    flags: list
    text: str
    url: str

    @property
    def target(self):
        return ["--target", "on the mat"] if self.kind == "cross" else []


@pytest.fixture(
    scope="module",
    ids=lambda param: param[1],
    params=[
        ("decoder", "gpt2"),
        ("encoder", "bert"),
        ("cross", "bart"),
        pytest.param(("decoder", "openai-community/gpt2"), marks=pytest.mark.models),
        pytest.param(("encoder", "google-bert/bert-base-uncased"), marks=pytest.mark.models),
        pytest.param(("cross", "google-t5/t5-small"), marks=pytest.mark.models),
    ],
)
def case(request, serving, fixtures):
    kind, name = request.param
    text = TEXT + (" [MASK]" if kind == "encoder" else "")
    found = Case(kind, ["-m", name if "/" in name else fixtures / name], text, "")
    with serving(text, *found.flags, *found.target) as found.url:
        yield found


def test_attention(case, visit, clearhead):
    weights = np.array(clearhead.json("attend", case.text, *case.flags, *case.target)["weights"])
    tab = visit(case.url)
    tab.choose("Layer", 1)
    tab.choose("Head", 1)
    tab.click(".token[data-position='2'] >> nth=0")
    seen = 3 if case.kind == "decoder" else weights.shape[3]
    assert tab.values("#lines .key[data-tip]") == pytest.approx(weights[1, 1, 2, :seen], **SHOWN)
    assert numbers(tab.cell("grid", weights.shape[2:], 3, 1)) == pytest.approx(
        [weights[1, 1, 3, 1]], **SHOWN
    )
    assert ("masked" in tab.cell("grid", weights.shape[2:], 1, 3)) == (case.kind == "decoder")
    assert len(tab.tips(".tile")) == weights.shape[0] * weights.shape[1]

    tab.choose("to", 2)
    ranked = np.sort(weights[:, :, 2, 2].ravel())[::-1][:30]
    assert tab.values(".tile") == pytest.approx(ranked, **SHOWN)
    tab.click(".tile >> nth=0")
    layer, head = np.unravel_index(weights[:, :, 2, 2].argmax(), weights.shape[:2])
    assert tab.texts("#grid h3") == [f"All of head {layer}.{head}"]


def test_switching_a_head_off_changes_the_result_as_zero_does(case, visit, clearhead):
    tab = visit(case.url, layer=0, head=1)
    tab.click("text=Switch this head off")
    flags = [*case.flags, "--zero", "cross.0.1" if case.kind == "cross" else "0.1"]
    weights = np.array(clearhead.json("attend", case.text, *flags, *case.target)["weights"])
    tab.choose("Layer", 1)
    assert numbers(tab.cell("grid", weights.shape[2:], 3, 1)) == pytest.approx(
        [weights[1, 1, 3, 1]], **SHOWN
    )
    if case.kind != "cross":
        best = clearhead.json("predict", case.text, *flags)["predictions"][0]["candidates"][0]
        now, before = numbers(tab.tips(".outcome [data-tip]")[0])
        assert now == pytest.approx(best["prob"], **SHOWN)
        assert before != now
    else:
        free = visit(case.url, layer=0, head=1, target="", off="cross.0.1")
        written = clearhead.json("generate", case.text, *flags)["text"]
        assert free.texts(".written")[0].split()[:3] == (written or "(nothing)").split()[:3]
    tab.click("button.off")
    assert tab.texts(".off") == []


def test_steps(case, visit, clearhead):
    stack, attn = ("decoder", "cross_attn") if case.kind == "cross" else ("blocks", "attn")
    run = clearhead.json(
        "run", case.text, *case.flags, *case.target, "--keep", f"{stack}.1.*", "--logits", "all"
    )
    kept = {name.split(".", 2)[2]: np.array(value, float) for name, value in run["kept"].items()}
    q, k, v, z = (kept[f"{attn}.hook_{name}"][:, 1] for name in "qkvz")
    pattern, scores = (kept[f"{attn}.hook_{name}"][1, 2] for name in ["pattern", "attn_scores"])
    tab = visit(case.url, view="steps", layer=1, head=1, query=2)

    column = "#softmax .row [data-column='{}']".format
    keys = [int(tip.split()[-1]) for tip in tab.tips(column(""))]
    assert tab.values(column("q · k")) == pytest.approx(k[keys] @ q[2], rel=1e-4, abs=1e-4)
    assert tab.values(column("softmax")) == pytest.approx(pattern[keys], **SHOWN)
    for key, tip in zip(
        keys, tab.tips(column("mask" if case.kind == "decoder" else "score")), strict=True
    ):
        if case.kind == "decoder" and key > 2:
            assert tip == "masked"
        else:
            assert numbers(tip) == pytest.approx([scores[key]], **SHOWN)

    for figure, index, vector in [
        ("keys", 0, q[2]),
        ("keys", 1, k[keys[0]]),
        ("values", 0, v[keys[0]]),
        ("values", -1, z[2]),
        ("network", 0, kept["mlp.hook_post"][2]),
        ("network", -1, kept["hook_resid_post"][2]),
    ]:
        place, value = tab.strip(figure, index)
        assert value == pytest.approx(vector[place], **SHOWN), figure

    logits = np.array(run["logits"][2])
    assert tab.values("#guesses [data-tip]")[0] == pytest.approx(
        1 / np.exp(logits - logits.max()).sum(), rel=1e-4
    )


def test_corkboard(case, visit, clearhead):
    cosines = clearhead.json("compare", *BANKS, "--word", "bank", *case.flags)["by_layer"]
    tab = visit(case.url, view="corkboard")
    tab.page.fill("[data-key=sentences]", "\n".join(BANKS))
    tab.click("[data-key=run]")
    for stage in [0, len(cosines) - 1]:
        tab.page.get_by_label("After", exact=True).fill(str(stage))
        tab.settle()
        assert numbers(tab.cell("cosines", (3, 3), 0, 1)) == pytest.approx(
            [cosines[stage][0][1]], **SHOWN
        )

    # Three points always fit a plane, so the pins keep their distances' proportions.
    pins = [pin.bounding_box() for pin in tab.page.locator(".trail circle:last-child").all()]
    pairs = [(0, 1), (0, 2), (1, 2)]
    drawn = np.array(
        [np.hypot(pins[a]["x"] - pins[b]["x"], pins[a]["y"] - pins[b]["y"]) for a, b in pairs]
    )
    true = np.sqrt([2 - 2 * cosines[-1][a][b] for a, b in pairs])
    assert drawn / drawn.sum() == pytest.approx(true / true.sum(), abs=0.01)


def test_word_order(case, visit, clearhead):
    texts = ["the cat and the dog", "the dog and the cat"]
    ids = [clearhead.json("tokenize", f" {text}", *case.flags)["ids"] for text in texts]
    first, second = (
        clearhead.json("embed", "--ids", ",".join(map(str, each)), "--tokens", *case.flags)
        for each in ids
    )
    tab = visit(case.url, view="order", first=texts[0], second=texts[1])
    places = [
        tip.split("position ")[1].split(" and then ")
        for tip in tab.tips("#swap .row > :first-child")
    ]
    a, b = (np.array(run["embeddings"][0]) for run in [first, second])
    distances = [np.linalg.norm(a[int(i)] - b[int(j)]) for i, j in places]
    shown = "#swap .row [data-column=distance]"
    assert tab.values(shown) == pytest.approx(distances, rel=1e-4)

    tab.click("text=Positions >> input")
    if case.kind == "decoder":
        assert max(tab.values(shown)) > 0.01 * max(distances)
        tab.click("text=Causal mask")
    assert max(tab.values(shown)) < 1e-3 * max(distances)


def test_lens(case, visit, clearhead):
    guesses = clearhead.json("lens", case.text, *case.flags, *case.target)["guesses"]
    tab = visit(case.url, view="lens")
    for stage in [0, 1, len(guesses) - 1]:
        tip = tab.cell("lens", (len(guesses[0]), len(guesses)), 2, stage)
        assert numbers(tip.split("\n", 1)[1]) == pytest.approx(
            [guess["prob"] for guess in guesses[stage][2][:3]], **SHOWN
        )


def test_patching(case, visit, clearhead):
    texts = {"clean": case.text, "corrupt": case.text.replace("sat on the", "the sat on")}
    tokens = {"answer": " the", "foil": "in"}
    flags = [part for name, text in (texts | tokens).items() for part in (f"--{name}", text)]
    tab = visit(case.url, view="patch", **texts, **tokens)
    for site in ["cross.head", "encoder.resid"] if case.kind == "cross" else ["head", "resid"]:
        result = clearhead.json("patch", *flags, "--site", site, *case.flags)
        tab.choose("Patch", site)
        tip = tab.cell("patching", np.shape(result["effects"]), 1, 1)
        expected = [result["effects"][1][1], result["recovered"][1][1]]
        assert numbers(tip.split("\n", 1)[1]) == pytest.approx(expected, **SHOWN)


def test_attribution(case, visit, clearhead):
    tab = visit(case.url, view="attribution", query=2, explained=" the")
    flags = [*case.flags, *case.target, "--answer", " the"]
    flags += ["--position", 2] if case.kind == "cross" else []
    for method in ["gradient", "integrated"]:
        result = clearhead.json("attribute", case.text, *flags, "--method", method)
        tab.choose("Method", method)
        shown = tab.values("#attribution [data-tip]")
        assert shown == pytest.approx(result.get("source_scores", result["scores"]), **SHOWN)


def test_an_explained_token_shows_its_space(serving, fixtures, visit):
    with serving(TEXT, "-m", fixtures / "gpt2") as url:
        tab = visit(url, view="attribution", explained=" the")
        assert "What leads to “\u2068␣the" in tab.page.inner_text("#attribution")


def test_a_saved_page_has_every_view(case, visit, clearhead, tmp_path):
    path = tmp_path / "page.html"
    corrupt = case.text.replace("sat on the", "the sat on")
    clearhead("view", case.text, *case.flags, *case.target, "--corrupt", corrupt, "--html", path)
    weights = np.array(clearhead.json("attend", case.text, *case.flags, *case.target)["weights"])
    tab = visit(path.as_uri(), layer=1, head=0, query=3, key=1)
    assert tab.values("#lines .key[data-tip]")[:4] == pytest.approx(weights[1, 0, 3, :4], abs=1e-4)
    on_link = [numbers(tip.split("\n")[1])[0] for tip in tab.tips(".tile")]
    assert on_link == pytest.approx(weights[:, :, 3, 1].ravel(), abs=1e-4)
    for title, figure in [
        ("Step by step", "softmax"),
        ("Corkboard", "board"),
        ("Word order", "sinusoidal"),
        ("Word order", "swap"),
        ("Logit lens", "lens"),
        ("Attribution", "attribution"),
        ("Patching", "patching"),
        *([] if case.kind == "encoder" else [("Generate", "triangle")]),
    ]:
        tab.click(f"nav >> text={title}")
        assert tab.page.is_visible(f"#{figure} svg")
