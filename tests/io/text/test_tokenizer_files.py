"""Checkpoints with no tokenizer.json, and the files that name special tokens."""

import json
import shutil
from pathlib import Path

import pytest
from encoding import compare, describe, encode, refusal
from huggingface_hub import hf_hub_download
from pipelines import train
from texts import random_texts
from tokenizers import AddedToken, Tokenizer, processors
from tokenizers import pre_tokenizers as pre

BERT_ROLES = {f"{role}_token": f"[{role.upper()}]" for role in "unk sep pad cls mask".split()}
BERT_PIECES = [*BERT_ROLES.values(), "bank", "##s", "Bank", "<x>"]


def write(folder, model_type, **files):
    for name, content in {"config": {"model_type": model_type}, **files}.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def write_bert(folder, model_type="bert", **files):
    (folder / "vocab.txt").write_text("\n".join(BERT_PIECES) + "\n")
    return write(folder, model_type, **files)


def write_older_files(folder, name, special, line_end="\n"):
    """The pipeline `name`, with `special` as its only added tokens."""
    data = json.loads(train(name, random_texts(60, seed=1)).to_str())
    data["model"] |= {"max_input_chars_per_word": 100, "ignore_merges": False}
    reference = Tokenizer.from_str(json.dumps(data | {"added_tokens": []}))
    for path in map(Path, reference.model.save(str(folder))):
        path.write_bytes(path.read_bytes().replace(b"\n", line_end.encode()))
    reference.add_special_tokens(special)
    return reference


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("bert", {}),
        ("bert-cased", {"do_lower_case": False}),
        ("bert-accented", {"strip_accents": False}),
    ],
)
def test_vocab_txt(build, tmp_path, name, config, line_end):
    roles = {"unk_token": "<unk>", "cls_token": "<s>", "sep_token": "</s>"}
    reference = write_older_files(tmp_path, name, [*roles.values(), "[PAD]", "[MASK]"], line_end)
    write(tmp_path, "distilbert", tokenizer_config=config | roles)
    compare(build, tmp_path, reference, random_texts(300))


@pytest.mark.parametrize(("model_type", "name"), [("bart", "gpt2"), ("mpnet", "bert")])
def test_framing_as_roberta_does(build, tmp_path, model_type, name):
    special = ["<s>", "</s>", "<unk>", "<pad>", AddedToken("<mask>", lstrip=name == "bert")]
    reference = write_older_files(tmp_path, name, special)
    reference.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 1), True, False)
    write(tmp_path, model_type, special_tokens_map={"unk_token": "<unk>"})
    compare(build, tmp_path, reference, random_texts(300))


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(("model_type", "name"), [("gpt2", "gpt2"), ("qwen2", "qwen")])
def test_vocab_json_and_merges(build, tmp_path, model_type, name, line_end):
    reference = write_older_files(tmp_path, name, ["<|endoftext|>"], line_end)
    compare(build, write(tmp_path, model_type), reference, [*random_texts(300), "a<|endoftext|>"])


def test_the_class_outranks_the_model_type_and_takes_options(build, tmp_path):
    reference = write_older_files(tmp_path, "gpt2", ["<s>", "<|endoftext|>"])
    reference.pre_tokenizer = pre.ByteLevel(add_prefix_space=True)
    reference.post_processor = processors.TemplateProcessing(
        single="<s> $A", pair="<s> $A <s>:1 $B:1", special_tokens=[("<s>", 1)]
    )
    config = {"add_prefix_space": True, "add_bos_token": True, "bos_token": {"content": "<s>"}}
    write(tmp_path, "llama", tokenizer_config=config | {"tokenizer_class": "GPT2TokenizerFast"})
    compare(build, tmp_path, reference, random_texts(300))


def test_the_older_lists_of_tokens(build, tmp_path):
    write_bert(
        tmp_path,
        tokenizer_config={"mask_token": "<old>", "pad_token": None},
        special_tokens_map={"mask_token": "<x>", "additional_special_tokens": ["[E]", "[F]"]},
        added_tokens={"river": 10, "[E]": 9},
    )
    # From transformers 5.27. Only a token that is not special is matched after lower-casing.
    [got] = encode(build, tmp_path, ["[E] RIVER <x> <X> [e] [F]"])
    assert got.ids == [3, 9, 10, 8, 0, 0, 0, 9, 11, 1]
    expected = BERT_ROLES | {"mask_token": "<x>"}
    del expected["pad_token"]
    assert describe(build, tmp_path)["special"] == expected


def test_a_config_with_added_tokens_replaces_the_older_lists(build, tmp_path):
    config = {"added_tokens_decoder": {"10": {"content": "b"}, "9": {"content": "river"}}}
    config["added_tokens_decoder"]["10"]["single_word"] = True
    write_bert(tmp_path, tokenizer_config=config, added_tokens={"banks": 11})
    assert encode(build, tmp_path, ["river b Banks"])[0].ids == [3, 9, 10, 5, 6, 1]
    asked = ["tokenizer_config.json", "tokenizer.json", "vocab.txt"]
    assert describe(build, tmp_path)["asked"] == asked


def test_a_tokenizer_json_of_another_kind_than_its_class_decides_the_ids(build, tmp_path):
    reference = train("bert", random_texts(60, seed=1))
    reference.save(str(tmp_path / "tokenizer.json"))
    write_bert(tmp_path, "roberta", tokenizer_config={"do_lower_case": False, "bos_token": "</s>"})
    compare(build, tmp_path, reference, random_texts(100))
    loaded = describe(build, tmp_path)
    assert loaded["asked"] == [
        "tokenizer_config.json",
        "tokenizer.json",
        "special_tokens_map.json",
        "added_tokens.json",
    ]
    assert (loaded["special"]["bos_token"], loaded["special"]["mask_token"]) == ("</s>", "<mask>")
    assert "pad_token" not in loaded["special"]  # The class has one, but this vocabulary does not.


def test_with_no_model_type_the_files_decide(build, tmp_path):
    write_bert(tmp_path, None)
    path = tmp_path / "vocab.txt"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes())
    assert encode(build, tmp_path, ["Banks ?"])[0].ids == [3, 5, 6, 0, 1]


@pytest.mark.parametrize(
    ("model_type", "names"),
    [
        ("bert", ["vocab.txt"]),
        ("roberta", ["vocab.json", "merges.txt"]),
        ("marian", ["source.spm", "target.spm", "vocab.json"]),
        ("t5", []),
        ("", ["vocab.txt", "merges.txt", "source.spm"]),
    ],
)
def test_missing_files_are_named(build, tmp_path, model_type, names):
    error = refusal(build, write(tmp_path, model_type))
    for name in [f"{tmp_path} has no tokenizer", "tokenizer.json", *names]:
        assert name in error


@pytest.mark.parametrize(
    ("model_type", "config", "message"),
    [
        ("bert", {"tokenizer_class": "BertJapaneseTokenizer"}, '"BertJapaneseTokenizer"'),
        ("esm", {}, 'the model type "esm"'),
        ("bert", {"truncation_side": "middle"}, 'truncation_side is "middle"'),
        ("bert", {"unk_token": "<u>"}, 'vocab.txt lacks the unknown token "<u>"'),
        ("bert", {"cls_token": None}, "cls_token is null"),
        ("bert", {"added_tokens_decoder": {"x": {"content": "a"}}}, "must be a token's id"),
    ],
)
def test_refusals(build, tmp_path, model_type, config, message):
    assert message in refusal(build, write_bert(tmp_path, model_type, tokenizer_config=config))


def test_damaged_merges(build, tmp_path):
    write(tmp_path, "gpt2", vocab={"a": 0, "aa": 1})
    for content, message in [(b"a a\na b\n", 'merges.txt: [1] is "a b"'), (b"\xe6", "UTF-8")]:
        (tmp_path / "merges.txt").write_bytes(content)
        assert message in refusal(build, tmp_path)


@pytest.mark.models
@pytest.mark.parametrize(
    ("model", "files"),
    [
        ("openai-community/gpt2", ["vocab.json", "merges.txt"]),
        ("facebook/bart-large-cnn", ["vocab.json", "merges.txt"]),
        ("sentence-transformers/all-mpnet-base-v2", ["vocab.txt", "special_tokens_map.json"]),
    ],
)
def test_real_older_files_agree_with_their_tokenizer_json(build, tmp_path, model, files):
    for file in ["config.json", *files]:
        shutil.copy(hf_hub_download(model, file), tmp_path)
    reference = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    reference.no_padding()
    reference.no_truncation()
    # MPNet's tokenizer.json alone makes a token of <unk>.
    # BART's alone lets <mask> take the space before it.
    differs = "<unk>" if "mpnet" in model else "<mask>"
    compare(build, tmp_path, reference, [t for t in random_texts(1000) if differs not in t])


@pytest.mark.models
def test_real_special_tokens_that_no_file_names(build):
    assert describe(build, "google-bert/bert-base-uncased")["special"] == BERT_ROLES
    assert describe(build, "facebook/bart-large-cnn")["special"]["mask_token"] == "<mask>"
