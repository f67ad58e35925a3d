"""The page around the views: its state, keyboard and exports, and bad input."""

import math
import struct
from xml.etree import ElementTree

import pytest
from viewer_tab import numbers

pytestmark = pytest.mark.browser

HOSTILE = '</script><img src=x onerror="alert(1)"><b>&amp; \x1b[31m \u202e שלום 🙂 "DATA"'


@pytest.fixture(scope="module")
def gpt2(serving, fixtures):
    with serving("the cat sat on the mat", "-m", fixtures / "gpt2") as url:
        yield url


@pytest.mark.parametrize("saved", [False, True])
def test_the_similarity_example_needs_no_model(saved, live, visit, clearhead, tmp_path):
    if saved:
        clearhead("view", "--no-model", "--html", tmp_path / "page.html")
    tab = visit((tmp_path / "page.html").as_uri() if saved else live("--no-model"))

    def results():
        return [x for tip in tab.tips("#sums .row > :last-child") for x in numbers(tip)]

    assert results() == pytest.approx(
        [5.4054, 5.9009, 0.5946, 5.0991, 6.4, 4.8, 7.6, 1.2], abs=1e-3
    )
    tab.page.get_by_label("bank is like money").fill("1")
    tab.settle()
    assert results()[4:] == pytest.approx([7, 3, 7, 3])


def test_position_patterns_follow_their_formulas(live, visit):
    tab = visit(live("--no-model"), view="order")
    for figure, angle in [("sinusoidal", math.sin), ("rotary", math.cos)]:
        tab.page.focus(f"#{figure} .surface")
        for _ in range(3):
            tab.press("ArrowDown")
        assert numbers(tab.page.text_content(".tooltip"))[-1] == pytest.approx(angle(3), rel=1e-4)


def test_the_url_holds_the_state(gpt2, visit):
    tab = visit(gpt2)
    tab.type_text("a dog & a cat #1")
    tab.choose("Head", 2)
    tab.click("text=Switch this head off")
    tab.click("header >> text=Dark")
    tab.click("nav >> text=Step by step")
    before = tab.tips("[data-tip]")
    tab.page.reload()
    tab.settle()
    assert tab.tips("[data-tip]") == before
    assert tab.page.input_value("#text") == "a dog & a cat #1"
    assert tab.page.get_attribute("html", "data-theme") == "dark"
    tab.page.go_back()
    tab.page.wait_for_selector("#grid")


@pytest.mark.parametrize(
    "view", ["attention", "steps", "generate", "corkboard", "lens", "patch", "nonsense"]
)
def test_a_mangled_url_still_shows_the_view(view, gpt2, visit):
    tab = visit(
        gpt2,
        view=view,
        layer=99,
        head="x",
        query=1e9,
        key=1.5,
        kind="?",
        stage=99,
        page=-3,
        temperature=1e9,
        topK=2.5,
        topP=7,
        site="?",
        clean="the cat sat",
        corrupt="the sat cat",
    )
    assert tab.page.is_visible("main figure >> nth=0")
    assert tab.texts(".message") == []


def test_the_keyboard_moves_among_tokens_and_heads(gpt2, visit):
    tab = visit(gpt2, query=1, layer=0, head=0)
    tab.page.focus(".token[aria-checked=true]")
    tab.press("ArrowRight")
    tab.press("ArrowRight")
    assert tab.page.get_attribute(".token:focus", "data-position") == "3"
    tab.page.focus(".tile[aria-checked=true]")
    tab.press("ArrowRight")
    tab.press("ArrowDown")
    assert tab.texts("#grid h3") == ["All of head 1.1"]


def test_keys_that_come_faster_than_the_page_all_count(gpt2, visit):
    tab = visit(gpt2, query=0)
    tab.page.eval_on_selector(
        ".token[aria-checked=true]",
        """token => [1, 2, 3].forEach(() => token.dispatchEvent(
            new KeyboardEvent("keydown", {key: "ArrowRight", bubbles: true})))""",
    )
    tab.settle()
    assert tab.page.get_attribute(".token[aria-checked=true]", "data-position") == "3"


def test_a_late_answer_does_not_disturb_a_newer_state(gpt2, visit):
    tab = visit(gpt2, layer=0, head=0)
    held = []
    tab.page.route("**/page/pattern", lambda route: held.append(route))
    # The first change is still waiting for its study when the second has asked for its pattern.
    tab.page.evaluate(
        """() => { const send = window.fetch; let first = true;
            window.fetch = (url, options) => {
                if (!url.endsWith("study") || !first) return send(url, options);
                first = false;
                return new Promise(go => { window.release = () => go(send(url, options)) });
            } }"""
    )
    tab.page.click("text=Switch this head off")
    tab.page.click("button.off")
    with tab.page.expect_request("**/page/pattern"):
        tab.page.get_by_label("Head", exact=True).select_option("2")
    with tab.page.expect_response("**/page/study"):
        tab.page.evaluate("window.release()")
    tab.page.wait_for_timeout(100)
    assert len(held) == 1
    held[0].continue_()
    tab.settle()
    assert (tab.texts("#grid h3"), tab.texts(".message")) == (["All of head 0.2"], [])


def test_unsent_typing_outlasts_a_redraw(gpt2, visit):
    tab = visit(gpt2, view="corkboard")
    tab.page.fill("[data-key=word]", "half a wo")
    tab.click("header >> text=Dark")
    assert tab.page.input_value("[data-key=word]") == "half a wo"


def test_steps_add_up_in_int8(live, visit, fixtures):
    url = live("--ids", "5,6,7,8", "-m", fixtures / "t5", "--dtype", "int8", "--kind", "encoder")
    exact = visit(
        live("--ids", "5,6,7,8", "-m", fixtures / "t5", "--kind", "encoder"),
        view="steps",
        layer=0,
        head=0,
        query=1,
    )
    tab = visit(url, view="steps", layer=0, head=0, query=1)
    column = "#softmax .row [data-column='{}']".format
    dots, biases, scores = (tab.values(column(name)) for name in ["q · k", "bias", "score"])
    assert biases == exact.values(column("bias"))
    assert [a + b for a, b in zip(dots, biases, strict=True)] == pytest.approx(scores, abs=1e-4)


def test_a_saved_page_does_not_hold_the_path_to_its_model(clearhead, fixtures, tmp_path):
    clearhead("view", "a cat", "-m", fixtures / "gpt2", "--html", tmp_path / "page.html")
    assert str(fixtures) not in (tmp_path / "page.html").read_text()


def test_figures_export_as_files_that_stand_alone(gpt2, visit):
    tab = visit(gpt2, text="a <b> & \x01")

    def export(name):
        with tab.page.expect_download() as download:
            tab.page.click(f"[data-key='{name}']")
        assert download.value.suggested_filename == name
        return download.value.path().read_bytes()

    picture = ElementTree.fromstring(export("grid.svg"))
    labels = picture.findall(".//{*}text")
    assert {"<", "&", "attention weight"} <= {label.text for label in labels}
    assert all(label.get("fill") and not label.get("class") for label in labels)
    signature, width = struct.unpack(">4s12xI", export("grid.png")[:20])
    assert (signature, width) == (b"\x89PNG", 3 * int(picture.get("width")))


@pytest.mark.parametrize("saved", [False, True])
def test_tokens_stay_text(saved, gpt2, visit, clearhead, fixtures, tmp_path):
    if saved:
        clearhead("view", HOSTILE, "-m", fixtures / "gpt2", "--html", tmp_path / "page.html")
    tab = visit((tmp_path / "page.html").as_uri() if saved else gpt2, text=HOSTILE)
    assert tab.page.input_value("#text") == HOSTILE
    shown = "".join(tab.texts(".token"))
    assert shown.replace("␣", "").startswith('</script><imgsrc=xonerror="alert(1)"><b>&amp;')
    for part in ["</script>", "‹U+001B›", "‹U+202E›", "ש", "🙂(1/"]:
        assert part in shown
    for view in ["Step by step", "Logit lens", "Attention"]:
        tab.click(f"nav >> text={view}")
        assert tab.page.locator("body img, body b").count() == 0


def test_empty_and_overlong_texts_get_a_message(gpt2, visit):
    tab = visit(gpt2)
    tab.type_text("")
    assert "empty" in tab.texts(".message")[0]
    tab.type_text("cat " * 900)
    assert "700" in tab.texts(".message")[0]
    tab.type_text("cat")
    assert tab.texts(".message") == []


def test_attend_saves_only_the_heads_that_are_asked_for(visit, clearhead, fixtures, tmp_path):
    path = tmp_path / "page.html"
    result = clearhead.json(
        "attend",
        "a cat sat",
        "-m",
        fixtures / "gpt2",
        "--layer",
        1,
        "--head",
        "0,2",
        "--html",
        path,
    )
    tab = visit(path.as_uri(), head=2, query=1)
    assert (tab.texts("nav"), len(tab.tips(".tile"))) == ([], 2)
    assert tab.values("#lines .key[data-tip]") == pytest.approx(
        result["weights"][0][1][1][:2], abs=1e-4
    )


def test_a_page_too_large_says_how_to_narrow_it(clearhead, fixtures, tmp_path):
    path = tmp_path / "page.html"
    path.write_text("the old page")
    message = clearhead.error(
        "view", "cat " * 150, "-m", fixtures / "gpt2", "--html", path, "--max-mb", 0.3
    )
    assert "--layer" in message
    assert [file.read_text() for file in tmp_path.iterdir()] == ["the old page"]


@pytest.mark.models
def test_a_saved_page_of_64_tokens_is_under_3_mb(clearhead, tmp_path):
    path = tmp_path / "page.html"
    clearhead("view", "--ids", ",".join(map(str, range(1000, 1064))), "--html", path)
    assert path.read_text().count('"name":"pattern"') == 144
    assert path.stat().st_size < 3e6


def test_a_pair_has_a_box_for_its_second_text(live, visit, fixtures):
    tab = visit(live("the dog", "--pair", "a bank", "-m", fixtures / "bert"))
    assert tab.page.input_value("#pair") == "a bank"
    assert "bank" in tab.page.text_content("main")
    tab.page.fill("#pair", "money")
    tab.page.wait_for_url(lambda url: "money" in url)
    tab.settle()
    assert "money" in tab.page.text_content("main")
