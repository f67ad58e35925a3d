"""Marian's tokenizer against the `sentencepiece` library."""

import json
import random
import struct

import pytest
from encoding import describe, encode, refusal
from pipelines import RULES
from sentencepiece import SentencePieceProcessor
from spm_models import character_map, train_spm
from texts import assigned, random_texts

OPTIONS = {
    "usual": {},
    "rules": {"rules": RULES},
    "unnormalised": {"normalization_rule_name": "identity"},
    "all spaces": {"remove_extra_whitespaces": False},
    "no first space": {"add_dummy_prefix": False},
    "bytes": {"byte_fallback": True},
}


def plain_texts(count, seed=0):
    texts = random_texts(count, seed, allowed=assigned)
    return [text.replace("</s>", "").replace("<unk>", "") for text in texts]


def numbered(processors):
    """As in real checkpoints, the ids are not SentencePiece's, and some pieces have none."""
    pieces = sorted({p.id_to_piece(i) for p in processors for i in range(3, len(p))})
    random.Random(len(pieces)).shuffle(pieces)
    pieces = ["</s>", "<unk>", ">>fr<<", "ᚠ", *pieces[10:], "<pad>"]
    return {piece: id for id, piece in enumerate(dict.fromkeys(pieces))}


def write_marian(folder, separate=False, **options):
    """Each language's SentencePiece model and ids."""
    processors = []
    for seed, name in enumerate(["source.spm", "target.spm"], start=1):
        model = train_spm(plain_texts(100, seed), size=900, **options)
        (folder / name).write_bytes(model)
        processors.append(SentencePieceProcessor(model_proto=model))
    vocabs = [numbered([p] if separate else processors) for p in processors]
    files = {"config.json": {"model_type": "marian"}, "vocab.json": vocabs[0]}
    if separate:
        files["target_vocab.json"] = vocabs[1]
        files["tokenizer_config.json"] = {"separate_vocabs": True}
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return list(zip(processors, vocabs, strict=True))


def ids_of(text, processor, vocab):
    return [vocab.get(piece, vocab["<unk>"]) for piece in processor.encode(text, out_type=str)]


@pytest.mark.parametrize(
    "options", [*OPTIONS.values(), {"separate": True}], ids=[*OPTIONS, "separate"]
)
def test_both_languages(build, tmp_path, options):
    texts = [*plain_texts(1500), "ᚠ", "ᚠᚠ", "   "]
    for language, flags in zip(write_marian(tmp_path, **options), [[], ["--target"]], strict=True):
        for text, got in zip(texts, encode(build, tmp_path, texts, *flags), strict=True):
            assert got.ids == [*ids_of(text, *language), 0], ascii(text)


def test_a_megabyte_word(build, tmp_path):
    source, _ = write_marian(tmp_path)
    word = "a0000000bank......." * 55_000
    assert encode(build, tmp_path, [word])[0].ids == [*ids_of(word, *source), 0]


def test_language_codes_and_special_tokens(build, tmp_path):
    source, _ = write_marian(tmp_path)
    bank = ids_of("bank", *source)
    expected = {
        ">>fr<< bank": [2, *bank, 0],
        ">>xx<<bank": [1, *bank, 0],
        " >>fr<< bank": [*ids_of(">>fr<< bank", *source), 0],
        ">>fr bank": [*ids_of(">>fr bank", *source), 0],
        "bank</s>>>fr<<bank<pad>": [*bank, 0, 2, *bank, source[1]["<pad>"], 0],
        ("bank", "bank"): [*bank, *bank, 0],
    }
    assert [got.ids for got in encode(build, tmp_path, expected)] == list(expected.values())
    special = {"eos_token": "</s>", "unk_token": "<unk>", "pad_token": "<pad>"}
    assert describe(build, tmp_path)["special"] == special


def test_offsets_and_decoding(build, tmp_path):
    write_marian(tmp_path)
    [got] = encode(build, tmp_path, ["river   ﬁn  "], "--target")
    assert got.decoded == "river fin</s>"
    assert (got.byte_ranges[0][0], got.byte_ranges[-2][1]) == (0, len("river   ﬁn".encode()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model_type": "bpe"}, "the model type BPE"),
        ({"user_defined_symbols": ["<sep>"]}, 'the user-defined symbol "<sep>"'),
        ({"treat_whitespace_as_suffix": True}, "treat_whitespace_as_suffix"),
    ],
)
def test_other_kinds_of_model_are_refused_by_name(build, tmp_path, options, message):
    write_marian(tmp_path, **options)
    assert f"source.spm has {message}" in refusal(build, tmp_path)


def test_damaged_files(build, tmp_path):
    write_marian(tmp_path, rules=RULES)
    path = tmp_path / "source.spm"
    model = path.read_bytes()
    rules = character_map(RULES)
    # The root's child by "a" has the root's children.
    loop = bytearray(rules[:4] + bytes(struct.unpack_from("<I", rules)[0]))
    struct.pack_into("<I", loop, 4 + 4 * ord("a"), ord("a") << 10 | ord("a"))
    damaged = [
        (b"", "cut short"),
        (model[:-1], "cut short"),
        (model[: 2 + model[1]], "cut short"),
        (b"\x08" + b"\xff" * 20, "a number has no end"),
        (b"\x0b", "unknown wire type 3"),
        (b"\x08\x01", "wrong type of value"),
        (b"\x0a\x03\x0a\x01\xff" + model, "not UTF-8"),
        (b"\x0a\x08\x0a\x01z\x15" + struct.pack("<f", float("nan")) + model, "no finite score"),
        (model.replace(rules[: len(loop)], loop), "its trie loops"),
    ]
    for content, message in damaged:
        path.write_bytes(content)
        error = refusal(build, tmp_path, "a" * 100)
        assert "source.spm" in error
        assert message in error
