"""The package as a Python citizen: threads, signals, pickles and careless arguments."""

import inspect
import itertools
import json
import os
import pickle
import random
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import clearhead

Z = "blocks.0.attn.hook_z"
METHODS = (
    "run attend predict score embed compare search classify patch lens heads blend weight "
    "unembed tokenize detokenize chat generate"
).split()


def python(code, *args, **options):
    return subprocess.run(
        [sys.executable, "-c", code, *args], capture_output=True, timeout=300, **options
    )


def test_the_methods_give_what_the_commands_give(tiny, fixtures):
    def command(*args):
        return json.loads(
            subprocess.check_output([sys.executable, "-m", "clearhead", *args, "--json"])
        )

    gpt2, bert = ["-m", fixtures / "gpt2"], ["-m", fixtures / "bert"]
    made = tiny("gpt2").generate(
        "the", max_tokens=9, temperature=0.7, top_k=9, seed=3, edits=clearhead.zero(Z, head=1)
    )
    assert (
        made.ids
        == command(
            "generate",
            "the",
            "-n9",
            "--temperature=.7",
            "--top-k=9",
            "--seed=3",
            "--zero=0.1",
            *gpt2,
        )["ids"]
    )
    assert_allclose(
        tiny("bert").embed(["a", "b c"], layer=0),
        command("embed", "a", "b c", "--layer=0", *bert)["embeddings"],
    )
    assert [len(rows) for rows in tiny("bert").embed(["a", "b c"], tokens=True)] == [3, 4]
    offsets = [[token.begin, token.end] for token in tiny("gpt2").tokenizer.tokens("é the")]
    assert offsets == command("tokenize", "é the", *gpt2)["offsets"]
    vectors = tiny("bert").embed(["a", "the dog", "c"])
    assert tiny("bert").search("the dog", vectors, top=1)[0].row == 1
    assert_allclose(clearhead.blend("Money in the bank").vectors[3], [6.4, 4.8], atol=1e-6)


def test_a_stream_joins_to_the_text_and_stops_when_dropped(tiny):
    options = {"max_tokens": 40, "temperature": 1, "seed": 1, "ignore_eos": True}
    threads = set(threading.enumerate())
    stream = tiny("gpt2").stream("the", **options)
    assert "".join(stream) == stream.result.text == tiny("gpt2").generate("the", **options).text
    next(tiny("gpt2").stream("the", **options))
    assert set(threading.enumerate()) <= threads
    with pytest.raises(clearhead.InputError, match="context"):
        list(tiny("gpt2").stream([5] * 701))


def test_exiting_in_the_middle_of_a_stream_is_clean(fixtures):
    code = (
        "import clearhead, sys; model = clearhead.load(sys.argv[1]); "
        "s = model.stream('a', max_tokens=60000, ignore_eos=True); next(s)"
    )
    done = python(code, fixtures / "gpt2")
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("edits", ["[]", "clearhead.apply('*', lambda x, info: x + 1)"])
def test_exiting_while_a_daemon_thread_runs_is_clean(fixtures, edits):
    code = f"""
import clearhead, sys, threading
model, started = clearhead.load(sys.argv[1]), threading.Event()
def work():
    while True:
        model.run([5] * 50, edits={edits})
        started.set()
threading.Thread(target=work, daemon=True).start()
started.wait()
"""
    done = python(code, fixtures / "gpt2")
    assert (done.returncode, done.stderr) == (0, b"")


def test_callbacks_cannot_nest_without_end(tiny):
    def again(*_):
        tiny("gpt2").run([5], edits=clearhead.apply(Z, again))

    with pytest.raises(RecursionError, match="16 deep"):
        again()


def test_other_threads_run_meanwhile_and_ctrl_c_interrupts(tiny):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    # The timer can only fire if the GIL is free, and the work would otherwise take minutes.
    timer = threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        tiny("t5").generate([5, 6], max_tokens=60_000, ignore_eos=True, beams=16)
    assert len(tiny("t5").generate([5, 6], max_tokens=3, ignore_eos=True).ids) == 3
    timer.join()


def test_a_model_pickles_as_its_name(tiny, fixtures, tmp_path):
    model = clearhead.load(os.path.relpath(fixtures / "gpt2"), bos=True, threads=1)
    sent = pickle.dumps((model, clearhead.zero(Z, head=1)))
    code = (
        "import pickle, sys; m, e = pickle.load(sys.stdin.buffer); "
        "pickle.dump(m.run('a', edits=e), sys.stdout.buffer)"
    )
    run = pickle.loads(python(code, input=sent, cwd=tmp_path).stdout)
    assert len(sent) < 1000
    assert_array_equal(
        run.logits,
        tiny("gpt2").run([0, *tiny("gpt2").tokenize("a")], edits=clearhead.zero(Z, head=1)).logits,
    )


@pytest.mark.models
def test_the_ray_example(tiny, fixtures, tmp_path):
    import pyarrow.parquet

    texts = [f"the dog {i}" for i in range(600)]
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    code = (
        "import ray, runpy, sys; ray.init(address='local', num_cpus=3, include_dashboard=False, "
        "_node_ip_address='127.0.0.1', object_store_memory=10**8); "
        "runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    )
    example = fixtures.parents[1] / "examples/embed_with_ray.py"
    done = python(
        code,
        example,
        tmp_path / "texts.txt",
        tmp_path / "out",
        fixtures / "bert",
        env=os.environ | {"RAY_USAGE_STATS_ENABLED": "0"},
    )
    assert done.returncode == 0, done.stderr.decode()
    table = pyarrow.parquet.read_table(tmp_path / "out").to_pydict()
    assert sorted(table["text"]) == sorted(texts)
    assert_array_equal(np.array(table["vector"]), tiny("bert").embed(table["text"]))


@pytest.mark.parametrize("causal", [False, True])
def test_attention_on_plain_arrays(causal):
    rng = np.random.default_rng(0)
    q, k, v = (
        rng.normal(size=(4, 9, 5)),
        rng.normal(size=(2, 70, 5)),
        rng.normal(size=(2, 3, 70)).swapaxes(1, 2),
    )
    seen = np.tril(np.ones((9, 70), bool), 61 if causal else 70)
    weights = np.exp(q @ k.repeat(2, 0).swapaxes(1, 2) / 5**0.5) * seen
    weights /= weights.sum(-1, keepdims=True)
    assert_allclose(
        clearhead.attention(q, k, v, causal=causal), weights @ v.repeat(2, 0), atol=1e-5
    )
    seen[4] = weights[:, 4] = 0
    output, ours = clearhead.attention(q, k, v, mask=seen.astype(int), weights=True)
    assert_allclose(ours, weights, atol=1e-6)
    assert_allclose(output, weights @ v.repeat(2, 0), atol=1e-5)
    with pytest.raises(ValueError, match=r"\[2, 70, 3\].*same d"):
        clearhead.attention(q, v, v)


def test_blend_on_plain_arrays():
    blended = clearhead.blend([[6, 6], [0, 5]], [[1, 0.11], [0.11, 1]])
    assert_allclose(blended.vectors, [[5.4054, 5.9009], [0.5946, 5.0991]], atol=1e-4)
    assert_allclose(clearhead.blend([[1, 0], [3, 4]]).weights[0], [1 / 1.6, 0.6 / 1.6], atol=1e-6)


class Shifty(list):
    """A list that empties itself when one of its items is read."""

    def __index__(self):
        self.owner.clear()
        return 1


def careless_values():
    shifty = [1, Shifty(), 2]
    shifty[1].owner = shifty
    return [
        *(
            None,
            True,
            -1,
            0,
            2,
            2**31 - 1,
            -(2**31),
            2**70,
            1.5,
            float("nan"),
            object(),
            len,
            b"a",
            {},
            {"a": 1},
        ),
        *(
            "",
            "a",
            "\ud800",
            "a\0b",
            "*",
            "embed",
            "[MASK]",
            Z,
            [],
            [[]],
            [""],
            [1, "a"],
            [-1],
            [[1], [2, 3]],
            [5, 5],
            shifty,
        ),
        *(
            np.ones(0),
            np.ones((2, 0, 3)),
            np.ones((2, 21)),
            np.full((1, 2, 3), np.inf),
            np.array(3),
            np.array(["a"]),
        ),
        *(
            clearhead.at(Z, 0, -1),
            clearhead.Hook(5),
            clearhead.Edit(Z, "apply", None),
            clearhead.Edit(Z, "add", "a"),
        ),
        *(
            clearhead.zero("*"),
            clearhead.add("*", np.nan),
            clearhead.apply("*", lambda x, _: setattr(x, "shape", -1)),
        ),
    ]


@pytest.mark.parametrize("name", ["llama", "bert", "bart", "bert-classifier", "embedder"])
@pytest.mark.filterwarnings("ignore")
def test_careless_arguments_raise_and_never_crash(tiny, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, rng = tiny(name), random.Random(0)
    methods = [getattr(model, m) for m in METHODS]
    usual = {
        "answer": 2,
        "corrupt": [5, 7],
        "vectors": np.ones((2, 21)),
        "max_tokens": 3,
        **dict.fromkeys("qkv", np.ones((1, 2, 3))),
    }
    outcomes = set()
    for function in (*methods, clearhead.attention, clearhead.blend, clearhead.load_runs):
        names = [*inspect.signature(function).parameters]
        if names[-1] == "options":
            names[-1:] = clearhead.GenerateOptions.__annotations__
        sound = {names[0]: [5, 6]} | {n: usual[n] for n in names if n in usual}
        for key, value in itertools.product(names, careless_values()):
            other = {rng.choice(names): rng.choice(careless_values())} if rng.random() < 0.3 else {}
            try:
                function(**sound | other | {key: value})
                outcomes.add("result")
            except (clearhead.Error, TypeError, ValueError, KeyError):
                outcomes.add("error")
    assert outcomes == {"result", "error"}
