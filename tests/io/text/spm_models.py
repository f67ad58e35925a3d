"""Small SentencePiece models, trained by the `sentencepiece` library."""

import io
import tempfile
from pathlib import Path

import sentencepiece


def train_spm(corpus, size=600, rules=None, **options):
    """The bytes of a .spm file. `rules`, such as {"ﬁ": "fi"}, take the place of NFKC."""
    model = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder:
        if rules:
            table = Path(folder, "rules.tsv")
            rows = [[" ".join(f"{ord(c):X}" for c in side) for side in r] for r in rules.items()]
            table.write_text("".join("\t".join(row) + "\n" for row in rows))
            options["normalization_rule_tsv"] = str(table)
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(corpus),
            model_writer=model,
            vocab_size=size,
            hard_vocab_limit=False,
            num_threads=1,
            minloglevel=2,
            **options,
        )
    return model.getvalue()


def take_varint(stream):
    value = shift = 0
    while (byte := stream.read(1)[0]) >= 0x80:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
    return value | byte << shift


def field(message, number):
    """A field of a protobuf message in which it and all before it are strings or messages."""
    stream = io.BytesIO(message)
    while True:
        key, value = take_varint(stream), stream.read(take_varint(stream))
        if key >> 3 == number:
            return value


def character_map(rules=None):
    """What the Precompiled normaliser is made from."""
    return field(field(train_spm(["a bank"], rules=rules), 3), 2)
