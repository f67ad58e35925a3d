"""The generation view, against NumPy and what transformers computed for the fixtures."""

import base64
import json
from urllib.request import Request, urlopen

import numpy as np
import pytest
from safetensors.numpy import load_file
from support.numpy_models import run_gpt2, softmax
from tokenizers import Tokenizer
from viewer_tab import numbers

pytestmark = pytest.mark.browser

TEXT = "the cat sat on the mat"
CLOSE = {"rel": 1e-3, "abs": 1e-9}


@pytest.fixture(scope="module")
def gpt2(serving, fixtures):
    with serving(TEXT, "-m", fixtures / "gpt2") as url:
        yield url


@pytest.fixture(scope="module")
def tokenizer(fixtures):
    return Tokenizer.from_file(str(fixtures / "gpt2/tokenizer.json"))


@pytest.fixture(scope="module")
def reference(fixtures, tokenizer):
    """The logits and the weights after the text and some more tokens."""
    prompt = tokenizer.encode(TEXT).ids

    def forward(*more, off=None):
        stack, _ = run_gpt2(fixtures / "gpt2", [*prompt, *more], off)
        return stack["logits"][-1], stack["patterns"]

    return forward


def ask(url, name, **question):
    headers = {"Content-Type": "application/json"}
    with urlopen(Request(f"{url}page/{name}", json.dumps(question).encode(), headers)) as response:
        return json.load(response)


def stages(logits, temperature, top_k, top_p):
    """The distribution after each setting in turn, likeliest token first."""
    ranked = np.sort(logits)[::-1]
    places = np.arange(len(ranked))
    warmed = softmax(ranked / temperature) if temperature else 1.0 * (places == 0)
    best = warmed * (places < (top_k or len(ranked)))
    best /= best.sum()
    nucleus = best * ((top_p == 1) | (places == 0) | (best.cumsum() - best < top_p))
    return [softmax(ranked), warmed, best, nucleus / nucleus.sum()]


def column(tab, name):
    return tab.values(f"#candidates .candidate [data-column={name}]")


@pytest.mark.parametrize(
    "settings", [(1, 0, 1), (0.5, 5, 1), (1.7, 0, 0.6), (1.2, 30, 0.8), (0, 5, 0.5), (1, 0, 0)]
)
def test_each_setting_changes_the_distribution_in_turn(settings, gpt2, reference):
    answer = ask(
        gpt2, "next", **dict(zip(["temperature", "top_k", "top_p"], settings, strict=True))
    )
    for stage, expected in zip(answer["stages"], stages(reference()[0], *settings), strict=True):
        assert stage["probs"] == pytest.approx(expected[:12], **CLOSE)
        assert stage["rest"] == pytest.approx(expected[12:].sum(), **CLOSE)
        assert stage["kept"] == np.count_nonzero(expected)


def test_draws_follow_the_last_distribution(gpt2, reference):
    logits = reference()[0]
    settings = {"temperature": 1.5, "top_k": 6, "top_p": 0.7}
    draws = [ask(gpt2, "next", seed=seed, **settings)["sampled"] for seed in range(300)]
    shares = np.bincount(draws, minlength=len(logits))[np.argsort(-logits)] / len(draws)
    expected = stages(logits, *settings.values())[-1]
    assert shares == pytest.approx(expected, abs=0.09)
    assert not shares[expected == 0].any()


@pytest.mark.parametrize("name", ["gpt2", "mistral", "t5", "bart"])
def test_steps_forward_and_back_give_transformers_weights(name, live, fixtures):
    recorded = load_file(fixtures / name / "expected.safetensors")
    ids = recorded["17/ids"].tolist()
    url = live("--ids", "5,6", "-m", fixtures / name)
    if "17/target" in recorded:
        target = recorded["17/target"].tolist()
        start = json.loads((fixtures / name / "generation_config.json").read_text())
        assert target[0] == start["decoder_start_token_id"]
        text, rest = {"text": ids, "target": target[:2]}, target[2:]
        points = {"self": "decoder.1.attn", "cross": "decoder.1.cross_attn"}
    else:
        text, rest, points = {"text": ids[:3]}, ids[3:], {"self": "blocks.1.attn"}
    for generated in [[], rest[:1], [*rest[:4], 7, 8], rest[:4], rest[:5], rest]:
        heads = ask(url, "next", **text, generated=generated)["heads"]
    answers = [ask(url, "triangle", **text, generated=rest, layer=1, head=h) for h in range(heads)]
    for field, point in points.items():
        packed = b"".join(base64.b64decode(answer[field]["f32"]) for answer in answers)
        weights = np.nan_to_num(np.frombuffer(packed, np.float32))
        at, values = (recorded[f"17/{point}.hook_pattern/{part}"] for part in ["at", "values"])
        assert weights[at] == pytest.approx(values, abs=1e-4)


def test_picking_and_stepping_back(gpt2, visit, reference, tokenizer):
    tab = visit(gpt2, view="generate", layer=1, head=2)
    logits, _ = reference()
    third = int(np.argsort(-logits)[2])
    tab.click("#candidates .candidate >> nth=2")
    tab.click("[data-key=Likeliest]")
    best = int(reference(third)[0].argmax())
    logits, weights = reference(third, best)
    assert f"generated={third}%2C{best}&" in tab.page.url
    assert column(tab, "model") == pytest.approx(stages(logits, 1, 0, 1)[0][:12], **CLOSE)
    last = len(tokenizer.encode(TEXT).ids) + 1
    assert numbers(tab.cell("triangle", weights.shape[2:], last, 1)) == pytest.approx(
        [weights[1, 2, last, 1]], **CLOSE
    )
    assert "masked" in tab.cell("triangle", weights.shape[2:], 1, last)

    tab.click("[data-key=Back]")
    assert column(tab, "model")[0] == pytest.approx(softmax(reference(third)[0]).max(), **CLOSE)
    tab.type_text("a dog")
    assert tab.texts(".generated") == []


def test_sliders_change_the_bars_and_what_is_sampled(gpt2, visit, reference):
    tab = visit(gpt2, view="generate")
    for title, value in [("Temperature", "1.5"), ("Top-p", "0.75"), ("Top-k", "4")]:
        tab.page.get_by_label(title, exact=True).fill(value)
        tab.settle()
    logits, _ = reference()
    assert column(tab, "top-p") == pytest.approx(stages(logits, 1.5, 4, 0.75)[3][:12], **CLOSE)
    tab.page.get_by_label("Top-k", exact=True).fill("1")
    tab.settle()
    tab.click("[data-key=Sample]")
    assert f"generated={logits.argmax()}&" in tab.page.url


def test_chosen_tokens_are_not_tokenized_again(gpt2, visit, reference, tokenizer):
    letters = [tokenizer.token_to_id(letter) for letter in "he"]
    assert len(tokenizer.encode("he").ids) == 1
    tab = visit(gpt2, view="generate", generated=",".join(map(str, letters)), off="decoder.0.1")
    assert tab.texts(".generated") == ["h", "e"]
    logits, _ = reference(*letters, off=(0, 1))
    assert column(tab, "model") == pytest.approx(stages(logits, 1, 0, 1)[0][:12], **CLOSE)


def test_it_stops_at_the_end_token_and_at_the_limit(gpt2, visit):
    for generated, reason in [("0", "end token"), (",".join(["7"] * 255), "256 tokens")]:
        tab = visit(gpt2, view="generate", text="a", generated=generated)
        assert reason in tab.page.inner_text("#candidates")
        assert tab.page.is_disabled("[data-key=Sample]")
    assert "256" in ask(gpt2, "next", generated=[7] * 256)["error"]
    assert "99999" in ask(gpt2, "next", generated=[99999])["error"]


def test_bad_ids_in_the_url_can_be_cleared(gpt2, visit):
    tab = visit(gpt2, view="generate", generated="99999")
    tab.click("[data-key=Restart]")
    assert tab.page.is_visible("#triangle svg")


def test_a_saved_page_holds_some_greedy_steps(clearhead, visit, fixtures, tmp_path):
    recorded = load_file(fixtures / "t5/expected.safetensors")
    prompt = ",".join(map(str, recorded["generate-9-1/prompt"]))
    clearhead("view", "--ids", prompt, "-m", fixtures / "t5", "--html", tmp_path / "page.html")
    tab = visit((tmp_path / "page.html").as_uri(), view="generate")
    assert "use the live viewer" in tab.page.inner_text("main")
    for _ in range(8):
        tab.click("[data-key=Likeliest]")
    assert tab.texts(".generated") == [f"<{id}>" for id in recorded["generate-9-1/new"][:8]]
    assert tab.page.is_disabled("[data-key=Likeliest]")
    assert tab.page.is_visible("#cross svg")


def test_an_encoder_has_no_such_tab(clearhead, visit, fixtures, tmp_path):
    clearhead("view", TEXT, "-m", fixtures / "bert", "--html", tmp_path / "page.html")
    assert "Generate" not in visit((tmp_path / "page.html").as_uri()).texts("nav .tab")
