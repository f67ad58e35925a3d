"""Runs the encode_lines program, and compares what it gives with the `tokenizers` library."""

import json
import re
import subprocess
from typing import NamedTuple

from tokenizers import decoders


class Encoded(NamedTuple):
    ids: list
    types: list
    byte_ranges: list
    decoded: str
    without_special: str


def run(build, model, texts, *flags):
    lines = "".join(json.dumps([text] if isinstance(text, str) else text) + "\n" for text in texts)
    command = [build / "tests/encode_lines", model, *flags]
    return subprocess.run(command, input=lines.encode(), capture_output=True, timeout=300)


def output(*arguments):
    done = run(*arguments)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def describe(build, model):
    """The model's "folder", the files that were "asked" for, and the "special" tokens."""
    return output(build, model, [])[0]


def encode(build, model, texts, *flags):
    """Each of `texts` is a string or a pair of them."""
    return [
        Encoded([t[0] for t in tokens], [t[1] for t in tokens], [t[2:] for t in tokens], *decoded)
        for tokens, *decoded in output(build, model, texts, *flags)[1:]
    ]


def refusal(build, model, text="a"):
    done = run(build, model, [text])
    assert done.returncode == 1, done.stderr
    return done.stderr.decode(errors="replace")


def squeezed(text):
    return re.sub(" ?river ?", "river", text)


def compare(build, model, reference, texts, clean_up=str):
    for text, got in zip(texts, encode(build, model, texts), strict=True):
        expected = reference.encode(text)
        assert got.ids == expected.ids, ascii(text)
        decoded = clean_up(reference.decode(got.ids, skip_special_tokens=False))
        # `tokenizers` loses the space beside an added word.
        assert squeezed(got.decoded) == squeezed(decoded), ascii(text)
        # SmolLM2 lacks a few bytes, and once `tokenizers` has dropped one its offsets slip.
        is_byte_level = isinstance(reference.decoder, decoders.ByteLevel)
        if is_byte_level and not set("".join(text.split(" "))) <= set(got.decoded):
            continue
        # Where a normaliser joins or drops characters, clearhead's offsets cover what was there.
        if reference.normalizer is None or (text.isascii() and text.isprintable()):
            raw = text.encode()
            offsets = [(len(raw[:a].decode()), len(raw[:b].decode())) for a, b in got.byte_ranges]
            assert offsets == expected.offsets, ascii(text)
    pair = ("The bank", "of the river")
    [got], expected = encode(build, model, [pair]), reference.encode(*pair)
    assert (got.ids, got.types) == (expected.ids, expected.type_ids)
