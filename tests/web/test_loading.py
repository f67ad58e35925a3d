"""How the site's page gets a model, and what it says when it cannot."""

import json
import shutil

import pytest

TEXT = "the cat sat"
PIECE = 4 << 20


def files_of(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def assert_runs(clearhead, fixtures):
    """The page gives that model's next tokens for a new text."""

    def check(tab, name, text=TEXT):
        native = clearhead.json("predict", text, "-m", fixtures / name, "--top", 5)
        expected = [each["prob"] for each in native["predictions"][0]["candidates"]]
        assert tab.next_tokens(text) == pytest.approx(expected, rel=1e-3)

    return check


@pytest.fixture
def llama_on_hub(hub, fixtures):
    """With a long header, so that its weights come in the fourth piece."""
    stored = (fixtures / "llama/model.safetensors").read_bytes()
    end = 8 + int.from_bytes(stored[:8], "little")
    header = stored[8:end] + b" " * 3 * PIECE
    weights = len(header).to_bytes(8, "little") + header + stored[end:]
    hub.commits["a" * 40] |= files_of(fixtures / "llama") | {"model.safetensors": weights}
    return hub


@pytest.fixture
def tab(server, visit):
    opened = visit(server.url, view="attention")
    assert opened.wait_for_model() == ""
    return opened


def test_the_example_works_until_the_model_comes_and_a_links_text_waits(server, visit):
    server.weights_may_go.clear()
    tab = visit(server.url, text=TEXT)
    assert tab.texts("[aria-current=page]") == ["The model"]
    for title in tab.texts("nav .tab"):
        tab.click(f"nav >> text={title}")
        assert (tab.texts("[role=alert]"), tab.page.is_visible("main figure")) == ([], True), title
    tab.page.wait_for_selector(".status >> text=Downloading gpt2")
    server.weights_may_go.set()
    assert tab.wait_for_model() == ""
    tab.click("nav >> text=Attention")
    assert tab.page.input_value("#text") == TEXT


def test_a_later_visit_needs_no_network(server, tab, llama_on_hub, assert_runs):
    assert tab.open_from_hub("https://huggingface.co/org/tiny") == ""
    cached = "navigator.serviceWorker.ready.then(() => caches.match('engine/simd128_relaxed.wasm'))"
    while not tab.page.evaluate(f"{cached}.then(Boolean)"):
        pass
    server.stop()
    llama_on_hub.stop()
    tab.page.reload()
    assert tab.wait_for_model() == ""
    assert_runs(tab, "llama")
    tab.choose("Model", "gpt2")
    assert tab.wait_for_model() == ""
    assert_runs(tab, "gpt2", "a dog")


def test_the_hub_is_asked_for_only_what_the_model_needs(tab, hub, fixtures):
    files = files_of(fixtures / "embedder")
    hub.commits["a" * 40] |= files | {"pytorch_model.bin": b"pickle", "README.md": b"words"}
    assert tab.open_from_hub("org/tiny") == ""
    fetched = {path.split("/", 5)[5] for verb, path, *_ in hub.requests if verb == "GET"}
    assert {"model.safetensors", "2_Dense/model.safetensors", "1_Pooling/config.json"} <= fetched
    assert fetched <= files.keys()
    assert all("a" * 40 in path for _, path, *_ in hub.requests[1:])


def test_a_new_commit_replaces_the_stored_one(tab, hub, fixtures, assert_runs):
    for commit, name in [("a" * 40, "llama"), ("b" * 40, "gemma2")]:
        hub.commits[commit], hub.refs["main"] = files_of(fixtures / name), commit
        assert tab.open_from_hub("org/tiny") == ""
        assert_runs(tab, name, f"{TEXT} {name}")


@pytest.mark.parametrize("ranges", [True, False])
def test_a_dropped_connection_resumes(tab, llama_on_hub, assert_runs, ranges):
    llama_on_hub.faults, llama_on_hub.ranges = ["drop"], ranges
    assert tab.open_from_hub("org/tiny") == ""
    assert llama_on_hub.downloads()[-1] == f"bytes={PIECE}-"
    assert_runs(tab, "llama")


def test_a_download_resumes_after_the_page_is_closed(tab, llama_on_hub, assert_runs):
    llama_on_hub.faults = ["stall"]
    tab.page.goto(f"{tab.page.url.partition('#')[0]}?model=org/tiny")
    stored = "import('./lib/storage.js').then(({ Storage }) => new Storage().all([]))"
    while not tab.page.evaluate(
        f"{stored}.then((all) => all.some((x) => x.blob?.size == {PIECE}))"
    ):
        pass
    tab.page.reload()
    assert tab.wait_for_model() == ""
    assert llama_on_hub.downloads()[-1] == f"bytes={PIECE}-"
    assert_runs(tab, "llama")


def test_a_broken_download_is_reported_and_can_be_tried_again(tab, llama_on_hub, assert_runs):
    llama_on_hub.faults, llama_on_hub.ranges = ["drop"] * 9, False
    assert "model.safetensors broke off" in tab.open_from_hub("org/tiny")
    assert_runs(tab, "gpt2")
    llama_on_hub.faults = []
    tab.page.click("button >> text=Try again")
    assert tab.wait_for_model() == ""
    assert_runs(tab, "llama", "a dog")


def test_a_damaged_file_is_not_kept(server, visit, assert_runs):
    shard = "models/gpt2/model-00001-of-00001.safetensors"
    for damage, cause in [
        (lambda data: data[:-9], "bytes, not"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "the wrong checksum"),
    ]:
        server.changes[shard] = damage
        tab = visit(server.url)
        assert cause in tab.wait_for_model()
        assert tab.page.is_visible("main figure")
        del server.changes[shard]
        tab.page.click("button >> text=Try again")
        assert tab.wait_for_model() == ""
        tab.click("nav >> text=Attention")
        assert_runs(tab, "gpt2")


def test_models_that_cannot_run_are_refused_before_their_weights(tab, llama_on_hub, assert_runs):
    files = llama_on_hub.commits["a" * 40]
    config = json.loads(files["config.json"])
    changes = [
        ({"vocab_size": 16_000_000, "hidden_size": 300}, "this tab has room for"),
        ({"model_type": "mamba"}, "mamba"),
    ]
    for number, (change, cause) in enumerate(changes):
        llama_on_hub.refs["main"] = commit = str(number) * 40
        llama_on_hub.commits[commit] = files | {"config.json": json.dumps(config | change).encode()}
        assert cause in tab.open_from_hub("org/tiny")
    assert "check the name" in tab.open_from_hub("org/other")
    assert llama_on_hub.downloads() == []
    assert_runs(tab, "gpt2")


def test_the_sites_model_can_be_chosen_after_a_link_to_a_bad_one(server, visit, assert_runs):
    tab = visit(f"{server.url}?model=org/other", view="attention")
    assert "check the name" in tab.wait_for_model()
    assert tab.texts("header option:checked") == ["Choose a model…"]
    tab.choose("Model", "gpt2")
    assert tab.wait_for_model() == ""
    assert_runs(tab, "gpt2")


def test_without_simd_the_example_stays(server, visit):
    tab = visit(server.url, "WebAssembly.validate = () => false")
    assert "no WebAssembly SIMD" in tab.wait_for_model()
    tab.click("nav >> text=Logit lens")
    assert tab.page.is_visible("main figure")


def test_forbidden_storage_is_reported_and_the_model_runs(server, visit, assert_runs):
    forbid = b"IDBFactory.prototype.open = () => { throw new DOMException('', 'SecurityError') };"
    server.changes["lib/storage.js"] = lambda js: forbid + js
    tab = visit(server.url, view="attention")
    assert tab.wait_for_model() == ""
    assert "store nothing" in tab.texts(".site-notice")[0]
    assert_runs(tab, "gpt2")


def test_full_storage_is_reported_and_the_model_runs(server, visit, llama_on_hub, assert_runs):
    server.weights_may_go.clear()
    tab = visit(server.url + "?model=none/none", view="attention")
    quota = {"origin": tab.page.evaluate("origin"), "quotaSize": 1.5 * PIECE}
    tab.page.context.new_cdp_session(tab.page).send("Storage.overrideQuotaForOrigin", quota)
    assert tab.open_from_hub("org/tiny") == ""
    assert "storage is full" in tab.texts(".site-notice")[0]
    assert_runs(tab, "llama")


def test_a_folder_is_chosen_or_dropped(tab, fixtures, assert_runs, tmp_path):
    assert tab.open_folder(shutil.copytree(fixtures / "llama", tmp_path / "my <b>modèl")) == ""
    assert tab.page.title() == "folder my <b>modèl · clearhead"
    assert_runs(tab, "llama")

    session = tab.page.context.new_cdp_session(tab.page)
    data = {"items": [], "files": [str(fixtures / "gemma2")], "dragOperationsMask": 1}
    with tab.page.expect_navigation():
        for step in ["dragEnter", "dragOver", "drop"]:
            session.send("Input.dispatchDragEvent", {"type": step, "x": 9, "y": 9, "data": data})
    assert tab.wait_for_model() == ""
    assert_runs(tab, "gemma2", "a dog")


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("notes.txt", "has no model.safetensors"),
        ("pytorch_model.bin", "pickled"),
        ("a.gguf", "GGUF"),
    ],
)
def test_an_unsupported_folder_is_refused(tab, fixtures, assert_runs, tmp_path, file, cause):
    shutil.copy(fixtures / "llama/config.json", tmp_path)
    (tmp_path / file).write_text("something")
    assert cause in tab.open_folder(tmp_path)
    assert_runs(tab, "gpt2")
