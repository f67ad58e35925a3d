"""What `show` draws for each result. The results are made by hand, but for the last test's."""

import math

import numpy as np
import pytest
from viewer_tab import numbers

import clearhead as package
from clearhead import results

pytestmark = pytest.mark.browser

NAN = math.nan
TOKENS = ["The", " cat", " sat"]


def floats(values):
    return np.array(values, np.float32)


@pytest.fixture
def draw(visit, tmp_path):
    def open_page(result):
        page = result if isinstance(result, package.Page) else result.show()
        page.save(tmp_path / "page.html")
        return visit((tmp_path / "page.html").as_uri())

    return open_page


def measured(tip):
    """The numbers in a tooltip, after the line that names the place."""
    return numbers(tip.partition("\n")[2])


def cell(tab, figure, shape, row, col):
    return measured(tab.cell(f"figure-{figure}", shape, row, col))


def rows(tab, figure):
    found = tab.page.locator(f"#figure-{figure} .row").all()
    return [row.locator("text").all_text_contents() for row in found]


def test_tokens_stay_text_and_take_their_colours(draw):
    markup = "</script><img src=x>"
    tab = draw(package.show_tokens([markup, " b", "\n", "d"], [-2, 2, 0.5, NAN], title=markup))
    assert tab.texts("h3") == [markup]
    assert tab.texts(".shaded") == ["</script><img␣src=x>", "b", "↵", "d"]
    assert list(map(measured, tab.tips(".shaded"))) == [[-2], [2], [0.5], []]

    def ends():
        return [each.get_attribute("fill") for each in tab.page.locator(".shaded rect").all()[:2]]

    assert ends() == ["rgb(140,58,4)", "rgb(23,69,127)"]
    tab.click("header button")
    assert ends() == ["rgb(255,197,138)", "rgb(169,214,255)"]
    tab.page.focus(".shaded >> nth=0")
    tab.press("ArrowRight")
    assert "position 1" in tab.page.text_content(".tooltip")


@pytest.mark.parametrize(
    ("tokens", "values", "texts"),
    [
        (["a", "b"], np.array([[1, 2], [3, 4]]), "abab"),
        ([["a"], ["b", "c", "d"]], [[1], [2, 3, 4]], "abcd"),
    ],
)
def test_tokens_may_have_several_rows(draw, tokens, values, texts):
    tab = draw(package.show_tokens(tokens, values, labels=["one", "two"]))
    assert (tab.texts(".shaded"), tab.values(".shaded")) == (list(texts), [1, 2, 3, 4])
    assert tab.texts("svg > text") == ["one", "two"]


@pytest.mark.parametrize(
    ("tokens", "values", "error", "words"),
    [
        (TOKENS, [1, 2], package.InputError, "there are 3 tokens, but 2 values"),
        (TOKENS, [[1, 2, 3], [1]], package.InputError, "row 1 has 3 tokens, but 1 values"),
        ([TOKENS] * 2, [1, 2, 3], package.InputError, "tokens has 2 rows, but values has 1"),
        (TOKENS, np.ones((1, 3, 2)), package.InputError, r"shape \(3, 2\)"),
        ([], [], package.InputError, "empty"),
        (["a"] * 20_001, [0] * 20_001, package.InputError, "20,001 tokens"),
        ("cat", [1, 2, 3], TypeError, "a list is expected"),
        ([5, 6], [1, 2], TypeError, "strings are expected"),
        (["a"], ["b"], TypeError, "real numbers"),
    ],
)
def test_bad_tokens_are_refused(tokens, values, error, words):
    with pytest.raises(error, match=words):
        package.show_tokens(tokens, values)


def test_patching_many_prompts_shows_their_mean(draw):
    effects = floats([[[1, 0]], [[3, 0]]])
    clean, corrupt = floats([4, 4]), floats([0, 0])
    tab = draw(
        results.Patching("z", "head", clean, corrupt, effects, effects / 4, [TOKENS] * 2, [7])
    )
    # The mean of 1/4 and 3/4, whose deviation is √2/4.
    assert cell(tab, 1, (1, 2), 0, 0) == [0.5, 0.25]
    assert rows(tab, 2)[0] == ["7", "0", "0.500 ± 0.250"]


def test_an_ablation_shows_the_change_in_the_prompts_that_have_a_position(draw):
    effects = floats([[[1, 2, NAN]], [[7, 10, 9]]])
    tokens = [TOKENS[:2], TOKENS]
    tab = draw(results.Patching("z", "position", floats([2, 10]), None, effects, None, tokens, [0]))
    assert [cell(tab, 1, (1, 3), 0, col)[0] for col in (0, 2)] == [-2, -1]


def test_heads_by_position_open_on_the_strongest_token(draw):
    effects = np.zeros((2, 2, 3), np.float32)
    effects[1, 0] = [0.25, -3, 0]
    tab = draw(results.Patching("z", "head-and-position", 0.0, None, effects, None, TOKENS, [4, 9]))
    assert cell(tab, 1, (2, 2), 1, 0) == [-3]
    assert rows(tab, 2)[0] == ["9", "0", "1", "cat", "−3.00"]
    assert tab.cell("figure-3", (4, 3), 2, 0).startswith("head 9.0")
    tab.choose("Token", 0)
    assert cell(tab, 1, (2, 2), 1, 0) == [0.25]


def test_neurons_are_listed(draw):
    effects = np.ones((2, 3000), np.float32)
    effects[1, 2999], effects[0, 5] = -2, 3
    tab = draw(results.Patching("post", "neuron", 1.0, None, effects, None, TOKENS, [3, 8]))
    assert rows(tab, 1)[:2] == [["8", "2999", "−3.00"], ["3", "5", "2.00"]]


def test_gradients_are_summed_for_each_token(draw):
    scores = floats([[[1, -np.inf, -np.inf], [1, 2, -np.inf], [1, 2, 3]]])
    kept = {f"blocks.{n}.hook_resid_pre": floats([[1, 2], [3, 4], [5, n]]) for n in (10, 2)}
    kept |= {"blocks.0.attn.hook_attn_scores": scores, "hook_embed": floats([[1, 2]])}
    gradients = {name: 2 * np.isfinite(values).astype(np.float32) for name, values in kept.items()}
    tab = draw(results.Gradients([1, 2, 3], TOKENS, None, 1.0, kept, gradients, 0))
    assert [cell(tab, 1, (2, 3), row, 2) for row in (0, 1)] == [[14], [30]]
    assert tab.values("#figure-2 .shaded") == [2, 6, 12]
    # One position of three was kept, and it may be any of them.
    assert "The" not in tab.cell("figure-3", (1, 1), 0, 0)


def attention(weights, tokens):
    ids, heads = [0] * len(tokens), list(range(weights.shape[1]))
    mean = weights.mean((0, 1))
    return results.Attention(
        "decoder", ids, tokens, ids, tokens, [5], heads, weights, mean, [], [], [], 2
    )


def test_attention_shows_every_head(draw):
    tab = draw(attention(floats([[[[1, 0], [0.5, 0.5]], [[1, 0], [0.1, 0.9]]]]), TOKENS[:2]))
    assert tab.texts(".message") == ["2 tokens were cut to fit the model."]
    tab.click("[aria-label='Head 5.1']")
    assert numbers(tab.cell("grid", (2, 2), 1, 1)) == pytest.approx([0.9], abs=1e-4)


def test_long_attention_is_summarised_and_says_so(draw):
    page = attention(np.full((1, 64, 200, 200), 0.005, np.float32), ["a"] * 200).show()
    assert len(page.html) < 1e6
    tab = draw(page)
    assert "means over the heads" in tab.texts(".message")[1]
    assert cell(tab, 3, (200, 200), 9, 3) == [0.005]


def test_the_lens_names_the_positions_that_it_has(draw):
    guesses = [[[results.Candidate(0, token, prob)]] for token, prob in [(" a", 0.25), (" b", 0.5)]]
    direct = results.DirectShares(0, floats([[1, 2]]), None, floats([-3]), 0)
    tab = draw(results.Lens([1, 2, 3], TOKENS, [2], guesses, floats([1, 4]), direct, 0))
    assert tab.texts("#figure-1 .cell") == ["a", "b"]
    assert "sat\u2069” (2), layer 0\n“␣b”: 0.5" in tab.cell("figure-1", (1, 2), 0, 1)
    assert rows(tab, 2) == [["lookup", "1.00"], ["0", "4.00"]]
    assert cell(tab, 3, (1, 3), 0, 2) == [-3]


def test_features_and_their_examples(draw):
    top = [[], [results.Feature(70, 2.5), results.Feature(4, 1.5)], [results.Feature(9, 0.5)]]
    tab = draw(results.Features("resid", [1, 2, 3], TOKENS, top, 1.5, 0.9, None, None, 0))
    assert tab.texts(".cell") == ["70", "4", "9"]
    assert cell(tab, 1, (3, 2), 1, 1) == [1.5]
    example = results.TopExample(6, 41, 2.5, TOKENS, [0, 2.5, 1], 1)
    indices = [results.IndexExamples(70, 0.01, [example]), results.IndexExamples(3, 0, [])]
    tab = draw(results.TopExamples("resid", 9, 900, indices))
    assert tab.tips(".shaded:has(.frame)") == ["“\u2068␣cat\u2069”, position 41\nactivation: 2.500"]
    assert tab.texts(".message") == ["There are no examples for resid, index 3."]


def test_edges_and_scores(draw):
    edges = [results.Edge(f"m{i}", "logits", i * (-1) ** i, NAN) for i in range(100)]
    listed = rows(draw(results.Edges(edges)), 1)
    assert (len(listed), listed[0], listed[-1][0]) == (40, ["m99", "logits", "−99.0"], "m60")
    tab = draw(results.Score([1, 2, 3], TOKENS, [NAN, -3, -1], 2, math.e**2, 0))
    assert list(map(measured, tab.tips(".shaded"))) == [[], [3], [1]]


def test_a_models_own_results_are_drawn(draw, fixtures):
    model = package.load(fixtures / "gpt2")
    text = "the cat sat"
    for result, figures in [
        (model.attend(text, token="cat"), 4),
        (model.predict(text), 1),
        (model.generate(text, max_tokens=3), 1),
        (model.compare([text, "a cat"], word="cat"), 2),
        (package.blend("river bank"), 1),
        (model.heads(length=4), 3),
        (model.attribute(text, method="gradient"), 2),
    ]:
        tab = draw(result)
        assert tab.page.locator("figure svg").count() == figures, result
        assert "NaN" not in tab.page.inner_html("main"), result
