"""The live viewer's menu of models."""

import shutil
from urllib.parse import urlsplit

import pytest
from test_server import JSON, ask
from viewer_tab import numbers

pytestmark = pytest.mark.browser

TEXT = "the cat sat"


def put_in_cache(cache, name, folder):
    """As huggingface_hub lays a model out where it cannot make links."""
    repository = cache / f"models--{name.replace('/', '--')}"
    shutil.copytree(folder, repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    return repository / "snapshots" / ("a" * 40)


def test_a_text_is_compared_in_a_decoder_and_an_encoder(live, visit, clearhead, fixtures):
    tab = visit(live("-m", fixtures / "gpt2", "--also", fixtures / "bert"), view="attention")
    assert tab.texts("header option") == ["gpt2 (decoder)", "bert (encoder)"]
    tab.type_text(TEXT)
    assert "triangle" in tab.texts("#grid figcaption")[0]

    tab.choose("Model", "bert")
    assert tab.page.input_value("#text") == TEXT
    tab.choose("Layer", 1)
    tab.choose("Head", 0)
    expected = clearhead.json("attend", TEXT, "-m", fixtures / "bert")["weights"][1][0]
    shown = numbers(tab.cell("grid", (len(expected), len(expected)), 0, 2))
    assert shown == pytest.approx([expected[0][2]], rel=2e-5)

    tab.page.go_back()
    tab.page.wait_for_selector("#grid >> text=triangle")


def test_a_text_from_the_command_line_is_kept(live, visit, fixtures):
    tab = visit(live(TEXT, "-m", fixtures / "gpt2", "--also", fixtures / "bert", "--zero", "1.1"))
    tab.choose("Model", "bert")
    assert (tab.page.input_value("#text"), tab.texts("[aria-current=page]")) == (
        TEXT,
        ["Attention"],
    )
    assert tab.texts("[role=alert]") == []


def test_the_corkboard_switches_to_an_encoder(live, visit, fixtures):
    url = live("-m", fixtures / "gpt2", "--also", fixtures / "bert")
    tab = visit(url, view="corkboard", sentences="the bank of a river\nthe bank is rich")
    tab.click("#causal-mask button")
    assert (tab.page.title(), tab.texts(".message")) == ("bert · clearhead", [])


def test_only_cached_and_named_models_are_offered(live, visit, fixtures, tmp_path):
    put_in_cache(tmp_path, "org/bart", fixtures / "bart")
    (put_in_cache(tmp_path, "org/no-weights", fixtures / "bert") / "model.safetensors").unlink()
    (tmp_path / "models--org--no-weights/snapshots" / ("a" * 40) / "expected.safetensors").unlink()
    (put_in_cache(tmp_path, "org/damaged", fixtures / "bert") / "model.safetensors").write_bytes(
        bytes(200_000)
    )
    url = live("-m", fixtures / "gpt2", cache=tmp_path)
    tab = visit(url)
    names = [text.split()[0] for text in tab.texts("header option")]
    assert names == ["gpt2", "org/bart", "org/damaged"]
    tab.choose("Model", "org/bart")
    tab.choose("Model", "org/damaged")
    assert "model.safetensors" in tab.texts(".status [role=alert]")[0]
    assert tab.page.get_by_label("Model", exact=True).input_value() == "org/bart"
    assert "model=org%2Fbart" in tab.page.url
    tab.type_text(TEXT)
    assert tab.texts("main [role=alert]") == []
    tab.complaints.clear()  # The browser logs the refusal's status.

    other = visit(f"{url}?model={fixtures / 'llama'}")
    assert "does not offer it" in other.texts(".status [role=alert]")[0]
    assert other.page.title() == "gpt2 · clearhead"
    for number in ["0", "1", str(fixtures / "llama")]:
        headers = JSON | {"X-Model": number}
        assert ask(urlsplit(url).port, "POST", "/page/about", "{}", headers)[0] == 404
