"""Random settings for a tokenizer's files, and their comparison with AutoTokenizer."""

import json
import random
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from encoding import encode
from texts import random_texts
from tokenizers import decoders
from transformers import AutoTokenizer

WORDS = ["wombat", "Zürich", "new york", "<tag>", "[E1]", "日本"]
SPECIAL = ["<|a|>", "<|b|>", "[X]", "<sep2>"]
TEXTS = [
    "Hello World",
    " Héllo  WORLD , do n't . ",
    "日本語 naïve Ångström",
    "a wombat, Wombats and WOMBAT in Zürich or zurich or New York new york",
    "x<tag>y <tag> [E1] [e1]z",
    "<|a|>Hello <|b|> World[X] [x] <sep2>",
    "<s>a</s> b <mask> [MASK] [SEP]<|endoftext|> c <extra_id_0> <extra_id_101> <pad><bos>ᚠ",
    "",
]
SWITCHES = (
    "add_prefix_space do_lower_case tokenize_chinese_chars legacy add_bos_token add_eos_token "
    "split_special_tokens clean_up_tokenization_spaces trim_offsets do_basic_tokenize "
    "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"
).split()
FLAGS = ["lstrip", "rstrip", "single_word", "normalized"]


@dataclass
class Base:
    """A folder that AutoTokenizer and tokenizer.json read alike, and what may be varied in it."""

    folder: Path
    fixed: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        tokenizer = AutoTokenizer.from_pretrained(self.folder)
        self.size = len(tokenizer)
        self.added = {i: t.__getstate__() for i, t in tokenizer.added_tokens_decoder.items()}
        self.special = [t["content"] for t in self.added.values() if t["special"]][:4]

    def read(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        return json.loads(path.read_text()) if path.exists() else {}


def random_files(rng: random.Random, base: Base) -> dict[str, Any]:
    def some(items: list[str]) -> list[str]:
        return rng.sample(items, rng.randint(1, 3))

    def flags() -> dict[str, bool]:
        return {flag: rng.random() < 0.3 for flag in FLAGS if flag not in base.fixed}

    def token(content: str, **marker: Any) -> Any:
        return content if rng.random() < 0.6 else {"content": content, **flags(), **marker}

    def chance(share: float, key: str) -> bool:
        return rng.random() < share and key not in base.fixed

    config, names = base.read("tokenizer_config.json"), base.read("special_tokens_map.json")
    added = {}
    config |= {key: rng.random() < 0.5 for key in SWITCHES if chance(0.35, key)}
    if chance(0.3, "strip_accents"):
        config["strip_accents"] = rng.choice([True, False, None])
    if chance(0.1, "extra_ids") and "additional_special_tokens" not in config | names:
        config["extra_ids"] = rng.choice([100, 103])
    for file, marker in [(config, {"__type": "AddedToken"}), (names, {})]:
        for role in rng.sample("bos eos sep pad cls mask image audio".split(), rng.randint(0, 2)):
            if f"{role}_token" not in base.fixed:
                file[f"{role}_token"] = token(rng.choice(SPECIAL + base.special), **marker)
        if chance(0.1, "unk_token"):
            file["unk_token"] = rng.choice(base.special)
        if chance(0.25, "additional_special_tokens"):
            file["additional_special_tokens"] = some(SPECIAL)
        if chance(0.2, "extra_special_tokens"):
            roles = dict(zip(["video_token", "box_token"], some(SPECIAL), strict=False))
            file["extra_special_tokens"] = rng.choice([roles, {}, some(SPECIAL)])
    if chance(0.4, "added_tokens_decoder"):
        listed = {i: t | (flags() if rng.random() < 0.1 else {}) for i, t in base.added.items()}
        for i, content in enumerate(some(WORDS) + some(SPECIAL), start=base.size):
            listed[i] = {"content": content, "special": rng.random() < 0.3, **flags()}
        config["added_tokens_decoder"] = listed
    if chance(0.4, "added_tokens"):
        added = {word: i for i, word in enumerate(some(WORDS + SPECIAL), start=base.size)}
    return {"tokenizer_config": config, "special_tokens_map": names, "added_tokens": added}


def write_case(base: Base, files: dict[str, Any], folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    for path in base.folder.iterdir():
        if path.stem not in files:
            (folder / path.name).symlink_to(path.resolve())


def compare_decoding(reference: Any, ids: list[int], ours: str, skip: bool, where: str) -> None:
    theirs = reference.decode(ids, skip_special_tokens=skip)
    added = reference.added_tokens_decoder
    backend = getattr(reference, "backend_tokenizer", None)
    special = [added[i] for i in ids if i in added and added[i].special]
    # transformers fails to skip a special token that is normalised. For Marian, it may keep or drop
    # one that has no role.
    named = set(reference.all_special_tokens)
    if any(skip and t.normalized if backend else t.content not in named for t in special):
        return
    # Of a token that the files define twice, it may keep the other form's normalised spelling.
    stale = [i for i in ids if i in added and not added[i].normalized]
    if backend and any(backend.id_to_token(i) != added[i].content for i in stale):
        return
    words = [i for i in ids if i in added and not added[i].special]
    if backend and isinstance(backend.decoder, decoders.ByteLevel):
        theirs = theirs.replace("Z\ufffdrich", "Zürich")
    # transformers loses an added word's space, and for Marian puts one after each special token.
    if words or not backend:
        ours, theirs = ours.replace(" ", ""), theirs.replace(" ", "")
    assert ours == theirs, where


def sweep(build: Path, base: Base, folder: Path, seed: str, cases: int, texts: int = 6) -> int:
    """Returns how many texts were compared."""
    rng = random.Random(seed)
    compared = 0
    for case in range(cases):
        write_case(base, random_files(rng, base), folder)
        reference = AutoTokenizer.from_pretrained(folder)
        inputs = [*TEXTS, *random_texts(texts, seed=case), ("The bank", "of the river")]
        for given, got in zip(inputs, encode(build, folder, inputs), strict=True):
            where = f"{given!a} with the files in {folder}"
            expected = reference(*([given] if isinstance(given, str) else given))
            assert got.ids == expected["input_ids"], where
            assert got.types == expected.get("token_type_ids", got.types), where
            compare_decoding(reference, got.ids, got.decoded, False, where)
            compare_decoding(reference, got.ids, got.without_special, True, where)
        compared += len(inputs)
    return compared
