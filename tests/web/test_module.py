"""clearhead.js, as another page would use it, against the commands' JSON."""

import numpy as np
import pytest
from support.numpy_models import run_gpt2

TEXT = "the cat 日本 sat"
ISOLATED = {
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Embedder-Policy": "require-corp",
}
# Only the test for relaxed SIMD ends with that instruction.
NO_RELAXED_SIMD = """const validate = WebAssembly.validate;
WebAssembly.validate = (bytes) => bytes.at(-3) !== 0x85 && validate(bytes);"""


@pytest.fixture
def run(browser, server):
    """Runs JavaScript with `load` and a model, in an empty page of the site."""
    page = browser.new_page()

    def evaluate(name, code, options=None, setup=""):
        page.goto(f"{server.url}licenses/")
        return page.evaluate(
            f"""async ([name, options]) => {{ {setup}
              const {{ load, ClearheadError }} = await import("../clearhead.js");
              const model = await load(name, options);
              const failure = (call) =>
                call.then(() => "no error", (e) => `${{e.kind ?? e.name}}: ${{e.message}}`);
              {code} }}""",
            [name, options or {}],
        )

    yield evaluate
    page.context.close()


def assert_has_fields(ours, native, path=()):
    if isinstance(native, dict):
        for key in native.keys() - {"model"}:
            assert_has_fields(ours[key], native[key], (*path, key))
    elif isinstance(native, list):
        for each, expected in zip(ours, native, strict=True):
            assert_has_fields(each, expected, path)
    else:
        assert ours == pytest.approx(native, abs=1e-4), path


@pytest.mark.parametrize(
    ("name", "call", "flags"),
    [
        ("gpt2", "tokenize(text)", []),
        ("bert", "tokenize(text, {special: false})", ["--no-special"]),
        ("gpt2", "attend(text, {token: 'cat', layer: 1})", ["--token", "cat", "--layer", 1]),
        ("bert", "attend(text, {pair: 'a mat'})", ["--pair", "a mat"]),
        ("bart", "attend(text, {kind: 'cross', target: 'a'})", ["--kind=cross", "--target=a"]),
        (
            "gpt2",
            "predict(text, {edits: [{op: 'zero', hook: 'blocks.1.attn.hook_z', heads: [2]}]})",
            ["--zero", "1.2"],
        ),
        ("gpt2", "generate(text, {max_tokens: 64, ignore_eos: true})", ["-n64", "--ignore-eos"]),
        ("gpt2", "generate(text, {top_p: 0.9, seed: 7})", ["--top-p", 0.9, "--seed", 7]),
        ("bart", "generate(text, {beams: 3, max_tokens: 8})", ["--beams", 3, "-n8"]),
        ("embedder", "embed([text, 'a mat'])", ["a mat"]),
        ("bert", "embed(text, {tokens: true, layer: 'embed'})", ["--tokens", "--layer=embed"]),
    ],
)
def test_a_call_has_the_fields_of_its_command(run, clearhead, fixtures, name, call, flags):
    ours = run(name, f"const text = '{TEXT}'; return model.{call};")
    assert ours["model"] == name
    assert_has_fields(ours, clearhead.json(call.split("(")[0], TEXT, *flags, "-m", fixtures / name))


@pytest.mark.parametrize(
    ("setup", "level"), [("", "simd128_relaxed"), (NO_RELAXED_SIMD, "simd128")]
)
def test_each_engine_agrees_with_numpy_on_any_threads(run, server, fixtures, setup, level):
    ids = list(range(5, 250, 3))
    code = f"""const ids = {ids};
      const {{ predictions }} = await model.predict(ids, {{top: 301}});
      const probs = predictions[0].candidates.sort((a, b) => a.id - b.id).map((each) => each.prob);
      return [model.kernels, model.threads, probs];"""
    alone = run("gpt2", code, setup=setup)
    assert alone[:2] == [level, 1]
    logits = run_gpt2(fixtures / "gpt2", ids)[0]["logits"][-1]
    assert np.log(alone[2]) == pytest.approx(logits - np.logaddexp.reduce(logits), abs=1e-3)
    server.headers |= ISOLATED
    assert run("gpt2", code, {"threads": 3}, setup) == [level, 3, alone[2]]


def test_text_streams_and_a_call_can_be_aborted(run):
    pieces, text, aborted, after = run(
        "gpt2",
        """const pieces = [];
        const { text } = await model.generate("a", {max_tokens: 9, on_text: (t) => pieces.push(t)});
        const stop = new AbortController();
        const endless = {max_tokens: 1e9, ignore_eos: true, slide: true, signal: stop.signal};
        endless.on_text = () => stop.abort();
        const aborted = await failure(model.generate("a", endless));
        return [pieces, text, aborted, (await model.generate("a", {max_tokens: 9})).text];""",
    )
    assert len(pieces) > 1
    assert "".join(pieces) == text == after
    assert aborted.startswith("AbortError")


def test_a_schema_keeps_its_order_of_keys(run):
    schema = (
        "{type: 'object', properties: {z: {const: 1}, a: {type: 'null'}}, required: ['a', 'z']}"
    )
    text = run("gpt2", f"return (await model.generate('a', {{json_schema: {schema}}})).text;")
    assert "".join(text.split()) == '{"z":1,"a":null}'


def test_bad_calls_are_refused_by_name_and_the_model_goes_on(run):
    calls = {
        "model.generate('a', {maxTokens: 3})": 'the nearest is "max_tokens"',
        "model.generate('a', {temperature: NaN})": "temperature",
        "model.predict(Array(701).fill(1))": "`truncate: true`",
        "model.predict([999])": "999",
        "model.attend(5)": "a text or a list of token ids",
        "model.attend('a', {kind: 'sideways'})": "encoder, decoder, cross",
        "load('gpt2', {dtype: 'f64'})": "use f32, bf16, int8 or int4",
        "load('gpt2', {threads: 2})": "isolated",
        "load('no such name')": "not a name on the Hub",
        "load([])": "config.json",
    }
    listed = ", ".join(f"await failure({call})" for call in calls)
    *messages, tokens, closed = run(
        "gpt2",
        f"""return [{listed}, (await model.tokenize("a\\0\\ud800")).tokens.length,
          (model.close(), await failure(model.tokenize("a")))];""",
    )
    for message, cause in zip(messages, calls.values(), strict=True):
        assert cause in message
    assert tokens == 5  # A byte each for the first two, and three for U+FFFD.
    assert "closed" in closed
