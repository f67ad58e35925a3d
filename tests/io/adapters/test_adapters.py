"""LoRA adapters give PEFT's results, which tests/reference/make_adapters.py recorded."""

import json
import pickle
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import clearhead as package

ADAPTERS = Path(__file__).parents[2] / "expected/adapters"
CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
C_ATTN = "base_model.model.transformer.h.0.attn.c_attn"
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def beside_the_bases(fixtures: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Each adapter names its base as a folder there."""
    monkeypatch.chdir(fixtures)


@pytest.fixture
def copy(tmp_path: Path) -> Callable[..., Path]:
    def changed(name: str, **changes: object) -> Path:
        folder = shutil.copytree(ADAPTERS / name, tmp_path / "adapter")
        config = json.loads((folder / CONFIG).read_text())
        (folder / CONFIG).write_text(json.dumps(config | changes))
        return folder

    return changed


def error_of(model: package.Model, name: str) -> float:
    """The largest, in a logit or a hidden state."""
    expected = load_file(ADAPTERS / name / "expected.safetensors")
    ids = expected["ids"].tolist()
    if "hidden" in expected:
        [found] = model.run(ids, keep="blocks.1.hook_resid_post").kept.values()
        return float(np.abs(found - expected["hidden"]).max())
    target = expected["target"].tolist() if "target" in expected else None
    logits = np.atleast_2d(model.run(ids, target=target).logits)[-2:]
    assert logits.shape == expected["logits"].shape
    return float(np.abs(logits - expected["logits"]).max())


@pytest.mark.parametrize("name", sorted(path.name for path in ADAPTERS.iterdir()))
def test_an_adapter_matches_peft(name):
    assert error_of(package.load(ADAPTERS / name), name) < 1e-4


@pytest.mark.parametrize("name", ["gpt2-dora", "llama-dora", "bert-dora"])
@pytest.mark.parametrize(("dtype", "limit"), [("bf16", 0.15), ("int8", 0.4)])
def test_at_lower_precision(name, dtype, limit):
    base = name.removesuffix("-dora")
    assert error_of(package.load(base, adapter=ADAPTERS / name, dtype=dtype), name) < limit
    assert error_of(package.load(base, dtype=dtype), name) > 3 * limit


def test_threads_change_no_bit():
    one, many = (package.load(ADAPTERS / "gpt2-dora", threads=n).run([5, 6]) for n in (1, 3))
    np.testing.assert_array_equal(one.logits, many.logits)


def test_the_layer_decides_what_is_transposed(copy):
    assert error_of(package.load(copy("llama", fan_in_fan_out=True)), "llama") < 1e-4


def test_the_first_pattern_in_the_file_wins(copy):
    folder = copy("gpt2", lora_alpha=1, alpha_pattern={"c_attn": 5, "attn.c_attn": 2})
    assert error_of(package.load(folder), "gpt2") < 1e-4


def test_a_folder_with_a_model_is_its_adapters_base(copy):
    folder = copy("gpt2", base_model_name_or_path="llama")
    shutil.copytree("gpt2", folder, dirs_exist_ok=True)
    assert error_of(package.load(folder), "gpt2") < 1e-4
    assert error_of(pickle.loads(pickle.dumps(package.load(folder))), "gpt2") < 1e-4
    with pytest.raises(package.Error, match="holds an adapter too"):
        package.load(folder, adapter=ADAPTERS / "gpt2")


def test_another_base_that_fits_is_a_warning(copy):
    folder = copy("gpt2", base_model_name_or_path="org/other")
    with pytest.warns(UserWarning, match='was trained on "org/other"'):
        assert error_of(package.load("gpt2", adapter=folder), "gpt2") < 1e-4


def test_an_adapter_for_fewer_layers_is_refused(copy):
    folder = copy("gpt2")
    first = {name: x for name, x in load_file(folder / WEIGHTS).items() if ".h.0." in name}
    save_file(first, folder / WEIGHTS)
    with pytest.raises(package.Error, match="made for fewer layers"):
        package.load(folder)
    config = json.loads((folder / CONFIG).read_text()) | {"layers_to_transform": [0]}
    (folder / CONFIG).write_text(json.dumps(config))
    package.load(folder)


def test_a_part_that_never_runs_is_a_warning(copy):
    folder = copy("embedder")
    pooler = {"base_model.model.pooler.dense.bias": np.ones(21, np.float32)}
    save_file(load_file(folder / WEIGHTS) | pooler, folder / WEIGHTS)
    with pytest.warns(UserWarning, match="pooler.dense.bias"):
        assert error_of(package.load(folder), "embedder") < 1e-4


def test_sizes_and_labels(clearhead, copy, fixtures):
    assert package.info("llama", adapter=ADAPTERS / "llama-resized").config.vocab == 304
    assert list(package.info(ADAPTERS / "bert-labels").config.labels) == ["sad", "calm", "glad"]
    folder = copy("bert-new-labels")
    described = clearhead.json("info", folder)
    assert described["labels"] == [f"LABEL_{i}" for i in range(5)]
    assert (described["model"], described["base"]) == (str(folder), str(fixtures / "bert"))
    (folder / "config.json").write_text(json.dumps({"id2label": dict(enumerate("abcde"))}))
    assert clearhead.json("info", folder)["labels"] == list("abcde")
    (folder / "config.json").write_text(json.dumps({"id2label": dict(enumerate("ab"))}))
    assert "classifier has 5 labels" in clearhead.error("info", folder)


def test_its_own_tokenizer_and_template_come_first(clearhead, copy):
    folder = copy("llama-resized")
    flags = ("-m", "llama", "--adapter", folder)
    assert package.load_tokenizer(folder).tokenize("<new>") != [301]
    shutil.copy("llama/tokenizer.json", folder)
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": "<new><new>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"pad_token": "<new>"}))
    [new] = package.load_tokenizer("llama", adapter=folder).tokenize("<new>")
    assert clearhead.json("tokenize", "<new>", *flags)["ids"] == [new]
    chat = ("chat", "Hi", "--max-tokens", 1, *flags)
    assert clearhead.json(*chat)["prompt_tokens"] == 2
    (folder / "chat_template.jinja").write_text("<new><new><new>")
    assert clearhead.json(*chat)["prompt_tokens"] == 3


def test_sentence_modules_are_its_own_or_else_the_bases(copy):
    folder = copy("embedder")
    width = len(package.load("embedder").embed("a bank"))
    assert len(package.load(folder).embed("a bank")) == width != 21
    shutil.copytree("embedder/1_Pooling", folder / "1_Pooling")
    modules = json.loads(Path("embedder/modules.json").read_text())
    (folder / "modules.json").write_text(json.dumps(modules[:2]))
    assert len(package.load(folder).embed("a bank")) % 21 == 0


def test_results_do_not_pass_for_the_bases(clearhead, fixtures, tmp_path, monkeypatch):
    model = package.load("gpt2", adapter=ADAPTERS / "gpt2")
    model.run([5, 6], save=tmp_path / "run.safetensors")
    [run] = package.load_runs(tmp_path / "run.safetensors")
    assert (run.origin.model, run.origin.base) == (str(ADAPTERS / "gpt2"), str(fixtures / "gpt2"))

    adapter, vectors = ("--adapter", ADAPTERS / "embedder"), tmp_path / "vectors.npy"
    clearhead("embed", "a bank", "-m", "embedder", *adapter, "-o", vectors)
    search = ("compare", "--query", "a river", "--vectors", vectors, "-m")
    for flags, differs in [
        (("embedder", *adapter), False),
        (("embedder",), True),
        (("embedder-no-prompt", *adapter), True),
    ]:
        done = clearhead.run(*search, *flags)
        assert (b"may not match" in done.stderr) == differs, done.stderr

    monkeypatch.chdir(tmp_path)
    assert error_of(pickle.loads(pickle.dumps(model)), "gpt2") < 1e-4


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"peft_type": "IA3"}, 'peft_type is "IA3"'),
        ({"task_type": "OTHER"}, "task_type"),
        ({"lora_bias": True}, "lora_bias"),
        ({"layer_replication": [[0, 2], [1, 2]]}, "layer_replication"),
        ({"target_parameters": ["mlp.experts.down_proj"]}, "target_parameters"),
        ({"trainable_token_indices": [0]}, "trainable_token_indices"),
        ({"alora_invocation_tokens": [3]}, "alora_invocation_tokens"),
        ({"use_qalora": True}, "use_qalora"),
        ({"option_of_next_year": 1}, "option_of_next_year"),
        ({"init_lora_weights": "pissa_niter_4"}, "changes the base model"),
        ({"init_lora_weights": "olora"}, "changes the base model"),
        ({"rank_pattern": {"(": 2}}, "not a regular expression"),
        ({"r": 4}, "has shape [3, 21], but the configs imply [4, 21]"),
        ({"r": 0}, "r is 0"),
        ({"use_dora": True}, "lacks the lora_magnitude_vector"),
        ({"base_model_name_or_path": None}, "has no base_model_name_or_path"),
        ({"base_model_name_or_path": "/gone/base"}, "give the base as the model, with --adapter"),
        ({"base_model_name_or_path": "llama"}, "does not fit llama"),
    ],
)
def test_a_config_that_cannot_be_followed_is_refused(clearhead, copy, changes, words):
    assert words in clearhead.error("predict", "a", "-m", copy("gpt2", **changes))


@pytest.mark.parametrize(
    ("name", "shape", "words"),
    [
        (f"{C_ATTN}.lora_B.weight", None, "lacks the lora_B"),
        (f"{C_ATTN}.lora_B.weight", (21, 3), "has shape [21, 3]"),
        (f"{C_ATTN}.lora_B.bias", (63,), "lora_B.bias"),
        (f"{C_ATTN}.lora_magnitude_vector", (63,), "use_dora is off"),
        (f"{C_ATTN}.lora_embedding_A", (3, 21), "another kind of layer"),
        (f"{C_ATTN}.base_layer.bias", (5,), "has shape [5]"),
        ("h.0.attn.c_attn.lora_A.weight", (3, 21), "twice"),
        ("transformer.h.2.attn.c_attn.lora_A.weight", (3, 21), "h.2.attn.c_attn.weight"),
        ("base_model.model.v_head.weight", (1, 21), "v_head.weight"),
    ],
)
def test_a_tensor_with_no_use_is_refused(clearhead, copy, name, shape, words):
    path = copy("gpt2") / WEIGHTS
    tensors = {key: tensor for key, tensor in load_file(path).items() if key != name}
    save_file(tensors | ({name: np.ones(shape, np.float32)} if shape else {}), path)
    assert words in clearhead.error("pull", path.parent)


def test_weights_that_are_empty_pickled_or_absent(clearhead, copy):
    folder = copy("gpt2")
    save_file({}, folder / WEIGHTS)
    assert "has no tensor" in clearhead.error("pull", folder)
    (folder / WEIGHTS).rename(folder / "adapter_model.bin")
    assert "only pickled weights" in clearhead.error("pull", folder)
    assert f"has no {CONFIG}" in clearhead.error("pull", "gpt2", "--adapter", "llama")


def test_a_command_with_no_model_refuses_an_adapter(clearhead, tmp_path):
    adapter = ("--adapter", ADAPTERS / "gpt2")
    assert "needs --model" in clearhead.error("blend", "a bank", *adapter, status=2)
    view = ("view", "--no-model", "--html", tmp_path / "page.html")
    assert "needs a model" in clearhead.error(*view, *adapter, status=2)


def test_the_viewers_other_models_go_without_it(clearhead):
    flags = ("-m", "gpt2", "--adapter", ADAPTERS / "gpt2", "--also", "llama", "--json")
    command = [clearhead.program, "view", "--port", "0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        announced = server.stdout.readline()
        server.terminate()
    assert json.loads(announced)["model"] == str(ADAPTERS / "gpt2")
