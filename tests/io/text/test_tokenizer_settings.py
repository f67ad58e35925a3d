"""How a tokenizer's files combine, against transformers' AutoTokenizer."""

import contextlib
import json
import os
import shutil

import pytest
import transformers
from encoding import encode, refusal
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError
from pipelines import train
from settings_sweep import TEXTS, Base, sweep
from test_marian import write_marian
from texts import random_texts
from tokenizers import AddedToken, Tokenizer
from transformers import AutoTokenizer

CASES = int(os.environ.get("CLEARHEAD_SWEEP_CASES", 12))
CORPUS = [*random_texts(60, seed=1), "Hello World hello world Héllo , . do n't WORLD a b c x y z"]
# The model type, the class, and the pipeline that gives its vocabulary.
KINDS = {
    "bert": ("bert", "Bert", "bert-cased"),
    "mpnet": ("mpnet", "MPNet", "bert-cased"),
    "gpt2": ("gpt2", "GPT2", "gpt2"),
    "roberta": ("roberta", "Roberta", "gpt2"),
    "qwen2": ("qwen2", "Qwen2", "qwen"),
    "neox": ("gpt_neox", "GPTNeoX", "gpt2"),
    "llama": ("llama", "Llama", "llama"),
    "mistral": ("mistral", "Llama", "llama"),
    "gemma": ("gemma2", "Gemma", "llama"),
    "t5": ("t5", "T5", "t5"),
    "xlm-roberta": ("xlm-roberta", "XLMRoberta", "t5"),
    "gemma3": ("gemma3_text", "Gemma", "llama"),
    "phi3": ("phi3", "Llama", "llama"),
    "phi4": ("phi3", "GPT2", "gpt2"),
    "olmo2": ("olmo2", "GPT2", "gpt2"),
    "olmoe": ("olmoe", "GPTNeoX", "gpt2"),
    "smollm3": ("smollm3", "GPT2", "gpt2"),
    "granite": ("granitemoe", "GPT2", "gpt2"),
    "gpt-neo": ("gpt_neo", "GPT2", "gpt2"),
    "opt": ("opt", "GPT2", "gpt2"),
    "modernbert": ("modernbert", "GPTNeoX", "gpt2"),
}
# The model types whose checkpoints name a class that is not the one on record for them.
NAMING = ["llama", "mistral", "phi3", "olmo2", "smollm3", "granitemoe", "modernbert"]
OLDER = ["bert", "mpnet", "gpt2", "roberta", "qwen2", "opt"]
PLAIN = ["bert", "gpt2", "llama", "t5", "word-level", "suffixes"]


def write(folder, **files):
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def write_kind(folder, kind, older=False):
    """The files that the class itself would save, with no settings."""
    model_type, name, pipeline = KINDS[kind]
    model = json.loads(train(pipeline, CORPUS).to_str())["model"]
    vocab = model["vocab"]
    if model["type"] == "Unigram":
        first = ["<pad>", "</s>", "<unk>"] if kind == "t5" else ["<s>", "<pad>", "</s>", "<unk>"]
        vocab = [(piece, 0.0) for piece in first] + [tuple(entry) for entry in vocab[3:]]
    elif model["type"] == "WordPiece":
        for piece in ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]", "<pad>", "<mask>"]:
            vocab.setdefault(piece, len(vocab))
    else:
        for piece in ["<|endoftext|>", "<|padding|>", "<pad>", "<mask>", "<bos>", "<eos>"]:
            vocab.setdefault(piece, len(vocab))
    merges = {"merges": list(map(tuple, model["merges"]))} if "merges" in model else {}
    backend = getattr(transformers, f"{name}Tokenizer")(vocab=vocab, **merges).backend_tokenizer
    backend.model.save(str(folder)) if older else backend.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": f"{name}Tokenizer"} if model_type in NAMING else {}
    return write(folder, config={"model_type": model_type}, tokenizer_config=config)


def write_plain(folder, pipeline, model_type="bert", **config):
    train(pipeline, CORPUS).save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": "PreTrainedTokenizerFast"} | config
    return write(folder, config={"model_type": model_type}, tokenizer_config=config)


@pytest.fixture
def base(tmp_path):
    (tmp_path / "base").mkdir()
    return tmp_path / "base"


@pytest.mark.parametrize("kind", KINDS)
def test_sweep_with_tokenizer_json(build, base, kind):
    sweep(build, Base(write_kind(base, kind)), base.with_name("case"), kind, CASES)


@pytest.mark.parametrize("kind", OLDER)
def test_sweep_with_older_files(build, base, kind):
    sweep(build, Base(write_kind(base, kind, True)), base.with_name("case"), f"old {kind}", CASES)


@pytest.mark.parametrize("pipeline", PLAIN)
def test_sweep_with_a_class_that_rebuilds_nothing(build, base, pipeline):
    sweep(build, Base(write_plain(base, pipeline)), base.with_name("case"), pipeline, CASES)


def test_sweep_where_llama_prepends_in_its_normalizer(build, base):
    write_plain(base, "llama", "llama", tokenizer_class="LlamaTokenizerFast", legacy=True)
    sweep(build, Base(base), base.with_name("case"), "prepend", CASES)


@pytest.mark.filterwarnings("ignore:.*sacremoses")
def test_sweep_with_marian(build, base):
    write_marian(base)
    fixed = {"split_special_tokens", "unk_token", "single_word"}
    sweep(build, Base(base, fixed), base.with_name("case"), "marian", CASES)


def test_with_no_setting_tokenizer_json_decides(build, tmp_path):
    """BertTokenizer's default is lower case, and GPT2Tokenizer knows nothing of digits."""
    for pipeline, model_type in [("bert-cased", "bert"), ("digits", "gpt2")]:
        config = {"tokenizer_class": None, "add_prefix_space": False, "unk_token": "<unk>"}
        write_plain(tmp_path, pipeline, model_type, **config)
        text = "The 1234"
        expected = Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode(text).ids
        assert encode(build, tmp_path, [text])[0].ids == expected
        assert AutoTokenizer.from_pretrained(tmp_path).encode(text) != expected


def test_the_models_config_may_name_the_class(build, tmp_path):
    write_kind(tmp_path, "gpt2")
    model = {"model_type": "llama", "tokenizer_class": "GPT2Tokenizer"}
    write(tmp_path, config=model, tokenizer_config={"add_prefix_space": True})
    [got] = encode(build, tmp_path, ["Hello"])
    assert (got.ids, got.decoded) == (
        AutoTokenizer.from_pretrained(tmp_path).encode("Hello"),
        " Hello",
    )


def test_token_types_that_the_model_is_not_given(build, tmp_path):
    write_kind(tmp_path, "bert")
    assert 1 in encode(build, tmp_path, [("a", "b")])[0].types
    write(tmp_path, tokenizer_config={"model_input_names": ["input_ids", "attention_mask"]})
    assert "token_type_ids" not in AutoTokenizer.from_pretrained(tmp_path)("a", "b")
    assert set(encode(build, tmp_path, [("a", "b")])[0].types) == {0}


@pytest.mark.parametrize(
    ("pipeline", "setting", "agreeing"),
    [
        ("bert", {"do_lower_case": False}, {"do_lower_case": True}),
        ("gpt2", {"add_prefix_space": True}, {"add_prefix_space": False}),
        ("t5", {"add_prefix_space": False}, {"add_prefix_space": True}),
        ("llama", {"src_lang": "fra_Latn"}, {}),
        ("gpt2", {"fast_tokenizer_files": ["tokenizer.4.0.json"]}, {}),
    ],
)
def test_what_cannot_be_followed_is_refused_by_name(build, tmp_path, pipeline, setting, agreeing):
    write_plain(tmp_path, pipeline, tokenizer_class="OtherTokenizer", **setting)
    assert f"tokenizer_config.json: {next(iter(setting))} is" in refusal(build, tmp_path)
    write_plain(tmp_path, pipeline, tokenizer_class="OtherTokenizer", **agreeing)
    assert encode(build, tmp_path, ["a"])[0].ids


@pytest.mark.parametrize("pipeline", ["gpt2", "qwen", "llama", "mistral", "t5", "suffixes"])
@pytest.mark.parametrize("lstrip", [False, True])
def test_an_added_word_reads_as_it_was_written(build, tmp_path, pipeline, lstrip):
    tokenizer = train(pipeline, CORPUS)
    words = ["wombat", "Zürich", "crème brûlée"]
    tokenizer.add_tokens([AddedToken(word, lstrip=lstrip) for word in words])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    texts = ["a wombat b", "Zürich a crème brûlée wombat", "Hello Zürich"]
    for text, got in zip(texts, encode(build, tmp_path, texts), strict=True):
        assert got.ids == tokenizer.encode(text).ids
        assert got.without_special == text


REAL = [
    "openai-community/gpt2",
    "google-bert/bert-base-cased",
    "FacebookAI/roberta-base",
    "google-t5/t5-small",
    "sentence-transformers/all-mpnet-base-v2",
    "answerdotai/ModernBERT-base",
    "ibm-granite/granite-3.1-1b-a400m-instruct",
]


def real_files(model, folder):
    for name in ["config", "tokenizer", "tokenizer_config", "special_tokens_map"]:
        with contextlib.suppress(EntryNotFoundError):
            shutil.copyfile(hf_hub_download(model, f"{name}.json"), folder / f"{name}.json")
    return folder


@pytest.mark.models
@pytest.mark.parametrize("model", REAL)
def test_sweep_with_real_tokenizers(build, base, model):
    sweep(build, Base(real_files(model, base)), base.with_name("case"), model, CASES // 2)


@pytest.mark.models
@pytest.mark.parametrize(
    ("model", "setting", "ids"),
    [
        ("openai-community/gpt2", "add_prefix_space", [18435, 2159]),
        ("google-bert/bert-base-cased", "do_lower_case", [101, 19082, 1362, 102]),
    ],
)
def test_hello_world(build, tmp_path, model, setting, ids):
    write(real_files(model, tmp_path), tokenizer_config={setting: True})
    assert encode(build, tmp_path, [TEXTS[0]])[0].ids == ids
