"""What keeps the page from misleading a learner."""

import pytest
from viewer_tab import numbers

pytestmark = pytest.mark.browser

SAME_START = "a bank\nThe bank of the river\nThe bank raised its rates"


def test_the_similarity_table_gives_the_weights(live, visit):
    tab = visit(live("--no-model"))

    def cells(figure):
        return [float(text) for text in tab.texts(f"#{figure} .cell")]

    # The rows are river, money and bank.
    assert cells("similarities") == [1, 0, 0.11, 0, 1, 0.25, 0.11, 0.25, 1]
    assert cells("weights-money") == [0.8, 0.2, 0.2, 0.8]
    assert numbers(tab.cell("weights-river", (2, 2), 0, 1)) == pytest.approx([0.11 / 1.11], 1e-3)
    tab.page.get_by_label("bank is like money").fill("1")
    tab.settle()
    assert cells("similarities")[5::2] == [1, 1]
    assert cells("weights-money") == [0.5] * 4


def test_the_corkboard_explains_the_causal_mask(live, visit, fixtures):
    decoder = live("-m", fixtures / "gpt2")
    tab = visit(decoder, view="corkboard", sentences=SAME_START)
    (notice,) = tab.texts("#causal-mask")
    assert "Sentences 2 and 3" in notice
    assert "google-bert/bert-base-uncased" in notice
    assert numbers(tab.cell("cosines", (3, 3), 1, 2)) == pytest.approx([1])
    assert visit(decoder, view="corkboard").texts("#causal-mask") == []
    encoder = visit(live("-m", fixtures / "bert"), view="corkboard", sentences=SAME_START)
    assert (encoder.texts(".message"), encoder.page.is_visible("#cosines")) == ([], True)


def test_negative_attributions_point_left(live, visit, fixtures):
    tab = visit(live("the cat sat on the mat", "-m", fixtures / "gpt2"), view="attribution")
    scores = tab.values("#attribution [data-tip]")
    bars = tab.page.locator("#attribution :is(.bar, .against)").all()
    starts, widths = ([float(bar.get_attribute(name)) for bar in bars] for name in ["x", "width"])
    assert min(scores) < 0 < max(scores)
    zero, unit = starts[scores.index(max(scores))], max(widths) / max(map(abs, scores))
    assert starts == pytest.approx([zero + unit * min(score, 0) for score in scores], abs=0.01)
    assert widths == pytest.approx([unit * abs(score) for score in scores], abs=0.01)


@pytest.mark.parametrize(
    ("corpus", "flags", "opening"),
    [
        ("the quick brown fox jumps over a lazy dog\n", [], "the cat sat on the mat"),
        ("THE QUICK BROWN FOX JUMPS OVER A LAZY DOG\n", ["--context", 12], " ON THE MAT"),
        ("η γάτα κάθεται στο χαλί ", ["--family", "bert"], None),
        ("GATTACA", [], None),
    ],
)
def test_a_character_model_opens_on_text(corpus, flags, opening, clearhead, live, visit, tmp_path):
    (tmp_path / "corpus.txt").write_text(corpus * 400)
    small = ["--steps", 1, "--layers", 1, "--width", 16, "--heads", 2, *flags]
    clearhead("train", "--file", tmp_path / "corpus.txt", "--out", tmp_path / "model", *small)
    tab = visit(live("-m", tmp_path / "model"))
    text = tab.page.input_value("#text").removesuffix("[MASK]")
    assert text == opening if opening else set(text) <= set(corpus)
    for title in tab.texts("nav .tab"):
        tab.click(f"nav >> text={title}")
        assert tab.texts("[role=alert]") == [], title
        boxes = tab.page.locator("main .field > :is(input, textarea)").all()
        if " " in corpus:
            assert not any(c.isdigit() for box in boxes for c in box.input_value()), title
