"""Seeded random texts that mix ordinary words with characters from all over Unicode."""

import functools
import random
import unicodedata

from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

WORDS = (
    "The animal didn't cross the street because it was too tired river bank I'M 1234 3.14 <s> "
    "</s> <mask> <mask>! naïve Ångström İstanbul ΟΔΟΣ straße ﬁn 日本語 한국어 العربية हिन्दी "
    "👩‍👩‍👧 🇫🇷 e\u0301 a\u0323\u0307 ① ½ … — ▁ Ġ [MASK] [SEP] <unk> <extra_id_0> ##ing \ufffd Ⓐ "
    "ª\u0301 Ａ\u0308 \U0002b820 \U0002b920"
).split()
SPACES = [" "] * 12 + ["", "", "  ", "\n", "\r\n", "\t", "\u00a0", "\u3000", "\u180e", "\u200b"]
BLOCKS = [
    (0, 0x80),
    (0x80, 0x250),
    (0x250, 0x3400),
    (0x3400, 0xD800),
    (0xE000, 0x10000),
    (0x10000, 0x20000),
    (0x20000, 0x31400),
    (0xE0000, 0xF0100),
]
# Debian 12's Oniguruma knows Unicode 14, and splits newer letters in its own way. A newer Python
# cannot say which characters those are, and has only the tables of 3.2 to fall back on.
TABLES = unicodedata if int(unicodedata.unidata_version[:2]) <= 14 else unicodedata.ucd_3_2_0


def assigned(character):
    return TABLES.category(character) != "Cn"


@functools.cache
def settled(character):
    """Whether the old tables in `tokenizers` (Unicode 8 and 9) say of it what Python's do."""
    category = unicodedata.category(character)
    if character.isascii() or character == "\ufffd":
        return True
    between_marks = f"a\u0345{character}\u0334"
    unaccented = "".join(
        c for c in unicodedata.normalize("NFD", character) if unicodedata.category(c) != "Mn"
    )
    bert = norm.BertNormalizer(handle_chinese_chars=False, lowercase=False, strip_accents=True)
    is_dropped = category in ("Cc", "Cf", "Co") or not unaccented
    return (
        assigned(character)
        and norm.NFKD().normalize_str(between_marks) == unicodedata.normalize("NFKD", between_marks)
        and (bert.normalize_str(character) == "") == is_dropped
        and (norm.StripAccents().normalize_str(character) == "") == category.startswith("M")
        and len(pre.Punctuation().pre_tokenize_str("a" + character)) == 1 + category.startswith("P")
    )


def random_texts(count, seed=0, allowed=settled):
    rng = random.Random(seed)

    def character():
        block = rng.choice(BLOCKS)
        while not allowed(drawn := chr(rng.randrange(*block))):
            pass
        return drawn

    def word():
        kind = rng.random()
        if kind < 0.55:
            return rng.choice(WORDS)
        if kind < 0.6:  # A run has many cuts of equal score.
            return rng.choice(["", "1", "a"]) + rng.choice("0.-!aoe") * rng.randint(2, 40)
        return "".join(character() for _ in range(rng.randint(1, 4)))

    return [
        "".join(rng.choice(SPACES) + word() for _ in range(rng.randint(0, 8))).removeprefix(" ")
        + rng.choice(["", "", " "])
        for _ in range(count)
    ]
