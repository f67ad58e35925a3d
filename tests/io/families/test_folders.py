"""Folders as tools save them load, and what would change the numbers is followed or refused.

Each is a fixture that has been altered, so its expected values are still transformers' or
sentence-transformers'.
"""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import clearhead as package

TASKS = json.loads((Path(__file__).parents[2] / "expected/tasks.json").read_text())
EMBED = next(task for task in TASKS if task["model"] == "embedder")


@pytest.fixture
def copy(fixtures: Path, tmp_path: Path) -> Callable[[str], Path]:
    return lambda name: shutil.copytree(fixtures / name, tmp_path / name)


def edit(path: Path, **changes: object) -> None:
    old = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(old | changes))


def rename_tensors(folder: Path, rename: Callable[[str], str | None]) -> None:
    """A tensor that gets no name is left out. Only the header changes, so any dtype will do."""
    path = folder / "model.safetensors"
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header, data = {}, b""
    for name, entry in json.loads(content[8:start]).items():
        if name != "__metadata__" and rename(name):
            piece = content[start + entry["data_offsets"][0] : start + entry["data_offsets"][1]]
            header[rename(name)] = entry | {"data_offsets": [len(data), len(data) + len(piece)]}
            data += piece
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def assert_matches(folder: Path, with_head: bool = True) -> None:
    """Compares the samples that tests/reference/expected.py recorded for a text of 17 tokens."""
    file = load_file(folder / "expected.safetensors")
    names = [key.split("/")[1] for key in file if key.startswith("17/") and key.endswith("/at")]
    target = file["17/target"].tolist() if "17/target" in file else None
    hooks = [name for name in names if "hook_" in name]
    run = package.load(folder).run(file["17/ids"].tolist(), keep=hooks, target=target)
    found = dict(run.kept)
    if with_head:
        found["logits"] = run.logits
        found["logprobs"] = run.logits - np.logaddexp.reduce(run.logits, axis=-1, keepdims=True)
    for name in names if with_head else hooks:
        samples = found[name].ravel()[file[f"17/{name}/at"]]
        np.testing.assert_allclose(samples, file[f"17/{name}/values"], atol=1e-3)


def assert_embeds(folder: Path) -> None:
    with pytest.warns(UserWarning, match="limit of 20 tokens"):
        vectors = package.load(folder).embed(EMBED["arguments"][1:])
    np.testing.assert_allclose(vectors, EMBED["fields"]["embeddings"], atol=1e-4)


WRAPPERS = {
    "DataParallel": lambda name: f"module.{name}",
    "compiled": lambda name: f"_orig_mod.{name}",
    "both": lambda name: f"module._orig_mod.{name}",
    "by layer": lambda name: name.replace(".0.", ".0._checkpoint_wrapped_module._orig_mod.", 1),
    "Lightning": lambda name: f"model.{name}",
    "PEFT": lambda name: f"base_model.model.{name}",
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("name", ["gpt2", "llama", "bert", "bert-classifier", "t5"])
def test_tensor_names_under_a_wrapper(copy, name, wrapper):
    folder = copy(name)
    rename_tensors(folder, WRAPPERS[wrapper])
    assert_matches(folder)


def test_a_wrapped_model_is_tuned_and_saved_under_plain_names(clearhead, copy, tmp_path):
    folder = copy("gpt2")
    rename_tensors(folder, WRAPPERS["both"])
    (tmp_path / "text.txt").write_text("the dog bites the man. " * 100)
    flags = ["--steps", 1, "--context", 8, "--batch", 1]
    clearhead(
        "train", "--file", tmp_path / "text.txt", "-m", folder, "--out", tmp_path / "out", *flags
    )
    assert "transformer.wte.weight" in load_file(tmp_path / "out/model.safetensors")


def test_one_of_two_wrapped_models_is_not_picked(clearhead, copy):
    folder = copy("gpt2")
    tensors = load_file(folder / "model.safetensors")
    both = {f"{who}.{name}": x for name, x in tensors.items() for who in ("teacher", "student")}
    save_file(both, folder / "model.safetensors")
    assert "lacks the tensor" in clearhead.error("pull", folder)


@pytest.mark.parametrize(
    ("name", "saved_as", "words"),
    [
        ("gpt2", "GPT2ForSequenceClassification", "without its head, score.weight"),
        ("llama", "LlamaForTokenClassification", "without its head, score.weight"),
        ("qwen2", "Qwen2ForQuestionAnswering", "without its head, qa_outputs.weight"),
        ("bert", "BertForMultipleChoice", "is a multiple-choice model"),
        ("bart", "BartForSequenceClassification", "without its head, classification_head."),
        ("t5", "T5ForQuestionAnswering", "is a question-answering model"),
        ("gpt-neox", "GPTNeoXForCausalLM", "was saved without its head, embed_out.weight"),
        ("mistral", "FSDPMistralForCausalLM", "was saved without its head, lm_head.weight"),
        ("bert-classifier", "BertForSequenceClassification", "without its head, classifier."),
    ],
)
def test_a_model_runs_without_its_head(copy, name, saved_as, words):
    folder = copy(name)
    edit(folder / "config.json", architectures=[saved_as], tie_word_embeddings=False)
    heads = ("lm_head", "embed_out", "classifier")
    rename_tensors(folder, lambda tensor: None if tensor.startswith(heads) else tensor)
    assert_matches(folder, with_head=False)
    model = package.load(folder)
    assert model.embed([[3, 4]]).shape[0] == 1
    for use in (model.predict, model.classify):
        with pytest.raises(package.Error, match=words):
            use([3, 4])


def test_an_encoder_decoder_without_its_head_can_be_viewed(clearhead, copy, tmp_path):
    folder = copy("bart")
    edit(folder / "config.json", architectures=["BartForSequenceClassification"])
    clearhead("view", "the dog", "--html", tmp_path / "page.html", "-m", folder)
    start = json.loads((folder / "config.json").read_text())["decoder_start_token_id"]
    assert clearhead.json("attend", "the dog", "--kind", "cross", "-m", folder)["ids"] == [start]


def test_labels_that_are_numbers(copy):
    folder = copy("bert-classifier")
    count = len(json.loads((folder / "config.json").read_text())["id2label"])
    edit(folder / "config.json", id2label={i: i + 1 for i in range(count)})
    assert package.load(folder).config.labels == [str(i + 1) for i in range(count)]


def test_the_config_may_name_the_weights_file(copy):
    folder = copy("gpt2")
    (folder / "model.safetensors").rename(folder / "best.safetensors")
    (folder / "model.safetensors").write_text("stale")
    edit(folder / "config.json", transformers_weights="best.safetensors")
    assert_matches(folder)


def edit_module(folder: Path, index: int, **changes: object) -> None:
    modules = json.loads((folder / "modules.json").read_text())
    modules[index] |= changes
    (folder / "modules.json").write_text(json.dumps(modules))


@pytest.mark.parametrize("path", ["0_Transformer", "./0_Transformer/"])
def test_a_transformer_in_a_subfolder(copy, path):
    folder = copy("embedder")
    (folder / "0_Transformer").mkdir()
    for file in list(folder.glob("*.*")):
        if file.name not in ("modules.json", "config_sentence_transformers.json"):
            file.rename(folder / "0_Transformer" / file.name)
    edit(folder / "config.json", __version__="0.3.0")
    edit_module(folder, 0, path=path)
    assert_embeds(folder)
    assert package.info(folder).config.family == "bert"
    assert package.load_tokenizer(folder).tokenize("the")


def test_an_embedder_that_kept_a_classifiers_name_keeps_its_pooling(copy):
    folder = copy("embedder")
    edit(folder / "config.json", architectures=["BertForSequenceClassification"])
    assert_embeds(folder)


def test_module_settings_that_are_followed_or_change_nothing(copy):
    folder = copy("embedder")
    edit(folder / "tokenizer_config.json", model_max_length=9)
    edit(
        folder / "sentence_bert_config.json",
        max_seq_length=7,
        tokenizer_args={"model_max_length": 20},
        config_args={"hidden_size": 21, "use_cache": False},
        model_args={"torch_dtype": "float32"},
    )
    assert_embeds(folder)


TEXT = {"method": "forward", "method_output_name": "last_hidden_state"}
MODULE = "sentence_bert_config.json"


@pytest.mark.parametrize(
    ("file", "changes", "named"),
    [
        (MODULE, {"modality_config": {"text": TEXT, "message": TEXT}}, "modality_config.message"),
        (
            MODULE,
            {"modality_config": {"text": TEXT | {"method_output_name": ["hidden_states", 1]}}},
            "method_output_name",
        ),
        (MODULE, {"config_args": {"num_hidden_layers": 1}}, "config_args.num_hidden_layers"),
        (MODULE, {"config_kwargs": {"is_causal": True}}, "config_kwargs.is_causal"),
        (MODULE, {"model_args": {"variant": "ema"}}, "model_args.variant"),
        (MODULE, {"tokenizer_args": {"add_eos_token": True}}, "tokenizer_args.add_eos_token"),
        (MODULE, {"tokenizer_name_or_path": "org/other"}, "tokenizer_name_or_path"),
        (MODULE, {"transformer_task": "fill-mask"}, "transformer_task"),
        (MODULE, {"query_length": 8}, "query_length"),
        ("1_Pooling/config.json", {"pooling_mode_median": True}, "pooling_mode_median"),
        ("3_Normalize/config.json", {"module_input_name": "token_embeddings"}, "module_input_name"),
        ("config_sentence_transformers.json", {"model_type": "SparseEncoder"}, "model_type"),
    ],
)
def test_other_module_settings_are_refused_by_name(clearhead, copy, file, changes, named):
    folder = copy("embedder")
    edit(folder / file, **changes)
    assert f"{named} is " in clearhead.error("embed", "a", "-m", folder)
    assert package.load(folder).attend("a")


def test_a_custom_module_is_not_taken_for_its_namesake(clearhead, copy):
    folder = copy("embedder")
    edit_module(folder, 1, type="custom_st.Pooling")
    assert "custom_st.Pooling" in clearhead.error("embed", "a", "-m", folder)


def test_a_cross_encoders_module_settings_count_too(clearhead, copy):
    folder = copy("bert-classifier")
    edit(folder / "config_sentence_transformers.json", model_type="CrossEncoder")
    edit(folder / MODULE, config_args={"hidden_act": "tanh"})
    assert "config_args.hidden_act" in clearhead.error("classify", "a", "-m", folder)


@pytest.mark.parametrize(
    ("file", "changes", "words"),
    [
        ("adapter_config.json", {"peft_type": "LORA", "lora_bias": True}, "merge_and_unload()"),
        ("config.json", {"quantization_config": {"bits": 4}}, "only from GGUF files"),
        ("config.json", {"quantization": {"bits": 4}}, "only from GGUF files"),
        ("config.json", {"per_layer_config": {"0": {"n_inner": 5}}}, "per_layer_config"),
        ("config.json", {"configuration_files": ["config.4.0.0.json"]}, "configuration_files"),
    ],
)
def test_what_would_change_the_model_is_refused(clearhead, copy, tmp_path, file, changes, words):
    folder = copy("gpt2")
    edit(folder / file, **changes)
    assert words in clearhead.error("predict", "a", "-m", folder)
    train = ("train", "--file", folder / "config.json", "--out", tmp_path / "out")
    assert words in clearhead.error(*train, "-m", folder)


def test_an_adapter_among_the_weights_is_refused(clearhead, copy):
    folder = copy("gpt2")
    adapter = {"transformer.h.0.attn.c_attn.lora_A": np.ones((2, 21), np.float32)}
    save_file(load_file(folder / "model.safetensors") | adapter, folder / "model.safetensors")
    assert "c_attn.lora_A" in clearhead.error("pull", folder)


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("tiny.Q8_0.gguf", "GGUF"),
        ("adapter_config.json", "peft_type is missing"),
        ("model.onnx", 'weights as "model.onnx"'),
    ],
)
def test_other_formats_are_named(clearhead, tmp_path, file, words):
    (tmp_path / file).write_text("{}".ljust(64))
    assert words in clearhead.error("pull", tmp_path)
    if file.endswith(".gguf"):
        assert words in clearhead.error("pull", tmp_path / file)
