"""Small tokenizers, built by the `tokenizers` library, that between them use every stage."""

import json

from spm_models import character_map
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

QWEN_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SPECIAL = ["<unk>", "<s>", "</s>"]
BYTES = {"model": models.BPE, "decoder": decoders.ByteLevel()}
PLAIN_BYTES = pre.ByteLevel(add_prefix_space=False, use_regex=False)
CHARS = {"model": lambda: models.BPE(unk_token="<unk>")}
WORD_PIECES = {
    "model": lambda: models.WordPiece(unk_token="<unk>", max_input_chars_per_word=20),
    "pre_tokenizer": pre.BertPreTokenizer(),
    "post_processor": processors.BertProcessing(("</s>", 2), ("<s>", 1)),
    "decoder": decoders.WordPiece(),
}
UNIGRAM = {
    "model": models.Unigram,
    "pre_tokenizer": pre.Metaspace(),
    "decoder": decoders.Metaspace(),
}
# One rule starts another, one deletes, and one makes spaces.
RULES = {"ﬁ": "fi", "e": "E", "e\u0301": "é", "he": "HE", "\u200b": "", "…": " . . ", "\t": " "}

PIPELINES = {
    "gpt2": BYTES | {"pre_tokenizer": pre.ByteLevel(add_prefix_space=False)},
    "roberta": BYTES
    | {
        "pre_tokenizer": pre.ByteLevel(add_prefix_space=True),
        "post_processor": processors.RobertaProcessing(("</s>", 2), ("<s>", 1)),
    },
    "qwen": BYTES
    | {
        "model": lambda: models.BPE(ignore_merges=True),
        "normalizer": norm.NFC(),
        "pre_tokenizer": pre.Sequence([pre.Split(Regex(QWEN_SPLIT), "isolated"), PLAIN_BYTES]),
    },
    "digits": BYTES
    | {
        "normalizer": norm.Sequence([norm.NFKC(), norm.Lowercase(), norm.Strip()]),
        "pre_tokenizer": pre.Sequence([pre.Digits(True), pre.Punctuation(), PLAIN_BYTES]),
    },
    "llama": {
        "model": lambda: models.BPE(unk_token="<unk>", byte_fallback=True, fuse_unk=True),
        "normalizer": norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")]),
        "post_processor": processors.TemplateProcessing(
            single="<s> $A", pair="<s> $A <s>:1 $B:1", special_tokens=[("<s>", 1)]
        ),
        "decoder": decoders.Sequence(
            [
                decoders.Replace("▁", " "),
                decoders.ByteFallback(),
                decoders.Fuse(),
                decoders.Strip(" ", 1, 0),
            ]
        ),
    },
    "mistral": {
        "model": lambda: models.BPE(unk_token="<unk>", fuse_unk=True),
        "pre_tokenizer": pre.Metaspace(prepend_scheme="first", split=False),
        "decoder": decoders.Metaspace(prepend_scheme="first"),
    },
    "suffixes": {
        "model": lambda: models.BPE(unk_token="<unk>", end_of_word_suffix="</w>"),
        "pre_tokenizer": pre.Whitespace(),
        "decoder": decoders.BPEDecoder(),
    },
    "affixes": {
        "model": lambda: models.BPE(
            unk_token="<unk>", continuing_subword_prefix="##", end_of_word_suffix="_"
        ),
        "pre_tokenizer": pre.WhitespaceSplit(),
        "decoder": decoders.WordPiece(),
    },
    "accents": CHARS
    | {
        "normalizer": norm.Sequence([norm.NFKD(), norm.StripAccents()]),
        "pre_tokenizer": pre.Sequence([pre.Digits(False), pre.Metaspace()]),
    },
    "bert": WORD_PIECES | {"normalizer": norm.BertNormalizer()},
    "bert-cased": WORD_PIECES | {"normalizer": norm.BertNormalizer(lowercase=False)},
    "bert-accented": WORD_PIECES | {"normalizer": norm.BertNormalizer(strip_accents=False)},
    "bert-unclean": WORD_PIECES
    | {
        "normalizer": norm.BertNormalizer(
            clean_text=False, handle_chinese_chars=False, strip_accents=True, lowercase=False
        )
    },
    "word-level": {
        "model": lambda: models.WordLevel(unk_token="<unk>"),
        "pre_tokenizer": pre.Whitespace(),
    },
    "unigram": UNIGRAM,
    "unigram-bytes": UNIGRAM
    | {"decoder": decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback()])},
    "unigram-rules": UNIGRAM | {"normalizer": norm.Precompiled(character_map(RULES))},
    "t5": UNIGRAM
    | {
        "normalizer": norm.Precompiled(character_map()),
        "pre_tokenizer": pre.Sequence([pre.WhitespaceSplit(), pre.Metaspace()]),
    },
    **{
        f"split-{rule}-{invert}": CHARS | {"pre_tokenizer": pre.Split(Regex("[ae ]"), rule, invert)}
        for rule in ("removed", "merged_with_previous", "merged_with_next", "contiguous")
        for invert in (False, True)
    },
}


def trainer_for(tokenizer, size, all_bytes):
    options = {"vocab_size": size, "special_tokens": SPECIAL, "show_progress": False}
    if isinstance(tokenizer.model, models.WordPiece):
        return trainers.WordPieceTrainer(**options)
    if isinstance(tokenizer.model, models.WordLevel):
        return trainers.WordLevelTrainer(**options)
    if isinstance(tokenizer.model, models.Unigram):
        return trainers.UnigramTrainer(unk_token="<unk>", **options)
    byte_level = all_bytes and isinstance(tokenizer.decoder, decoders.ByteLevel)
    alphabet = pre.ByteLevel.alphabet() if byte_level else []
    for mark in ("continuing_subword_prefix", "end_of_word_suffix"):
        if getattr(tokenizer.model, mark):
            options[mark] = getattr(tokenizer.model, mark)
    return trainers.BpeTrainer(initial_alphabet=alphabet, **options)


def train(name, corpus, size=700, all_bytes=True):
    stages = dict(PIPELINES[name])
    tokenizer = Tokenizer(stages.pop("model")())
    for stage, value in stages.items():
        setattr(tokenizer, stage, value)
    tokenizer.train_from_iterator(corpus, trainer_for(tokenizer, size, all_bytes))
    data = json.loads(tokenizer.to_str())
    if all_bytes and data["model"].get("byte_fallback"):
        vocab = data["model"]["vocab"]
        vocab.update({f"<0x{byte:02X}>": len(vocab) + byte for byte in range(256)})
    if name == "unigram-bytes":
        data["model"]["byte_fallback"] = True
        # Without F0, most emoji stay unknown.
        spelt = range(0xF0) if all_bytes else "語".encode()
        data["model"]["vocab"] += [[f"<0x{byte:02X}>", 0.0] for byte in spelt]
    tokenizer = Tokenizer.from_str(json.dumps(data))
    tokenizer.add_tokens(
        [
            AddedToken("<mask>", lstrip=True, normalized=False),
            AddedToken("<mask>!", rstrip=True, normalized=False),
            AddedToken("river", single_word=True, normalized=False),
        ]
    )
    return tokenizer
