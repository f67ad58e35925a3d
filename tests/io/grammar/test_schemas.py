"""Constrained decoding, against the jsonschema package."""

import decimal
import json
import random
import shutil
import subprocess

import jsonschema
import pytest
from schema_cases import CASES, INT, LATE, STRING, array, nest, number, record, string
from support.api_server import Server
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers.convert_slow_tokenizer import bytes_to_unicode

LAYOUTS = [
    {"separators": (",", ":"), "ensure_ascii": False},
    {"ensure_ascii": True},
    {"indent": 4, "ensure_ascii": False},
    {"indent": "\t"},
]


def is_valid(text, schema):
    """With floats, as programs read it. Only decimals can tell a multiple of 0.01, though."""
    written = json.dumps(schema)
    exact = {"parse_float": decimal.Decimal} if "multipleOf" in written else {}
    kind = jsonschema.Draft202012Validator
    validator = kind(json.loads(written, **exact), format_checker=kind.FORMAT_CHECKER)
    with decimal.localcontext(prec=60):
        return validator.is_valid(json.loads(text, **exact))


@pytest.fixture(scope="module")
def server(build, fixtures):
    started = Server(build / "clearhead", fixtures / "llama", "--threads", 1)
    yield started
    started.close()


def with_schema(schema):
    return {"type": "json_schema", "json_schema": {"name": "s", "schema": schema}}


def test_every_sample_at_a_high_temperature_validates(server, fixtures):
    assert {"date-time", "duration", "hostname", "uri"} <= set(jsonschema.FormatChecker.checkers)
    vocabulary = Tokenizer.from_file(str(fixtures / "llama/tokenizer.json")).get_vocab()
    # Random weights would seldom end a string, or write an escape.
    nudges = {'"': 7, "]": 4, "}": 6, "\\": 4, "@": 5, ".": 3}
    bias = {vocabulary[text]: nudge for text, nudge in nudges.items()}
    texts = set()
    assert len(CASES) >= 100
    for seed, (schema, _) in enumerate(CASES):
        options = {"n": 20, "seed": 100 * seed, "max_tokens": 690, "logit_bias": bias}
        answer = server.complete("a", temperature=2, response_format=with_schema(schema), **options)
        for choice in answer["choices"]:
            assert choice["finish_reason"] == "stop", (schema, choice["text"])
            assert is_valid(choice["text"], schema), (schema, choice["text"])
            texts.add(choice["text"])
    assert len(texts) > 1500


class Cutter:
    """A vocabulary of the documents, with no regard for words, characters or punctuation."""

    def __init__(self, build, folder):
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        tokenizer.decoder = decoders.ByteLevel()
        trainer = trainers.BpeTrainer(
            vocab_size=900,
            special_tokens=["<end>"],
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
            max_token_length=9,
            show_progress=False,
        )
        tokenizer.train_from_iterator(
            [json.dumps(values, **layout) for _, values in CASES for layout in LAYOUTS], trainer
        )
        tokenizer.save(str(folder / "tokenizer.json"))
        self.command = [build / "tests/match_lines", folder / "tokenizer.json"]
        self.ids = tokenizer.get_vocab()
        self.letters = bytes_to_unicode()
        self.rng = random.Random(0)

    def cut(self, text):
        rest, ids = "".join(self.letters[byte] for byte in text.encode()), []
        while rest:
            starts = [rest[:size] for size in range(1, 10) if rest[:size] in self.ids]
            piece = self.rng.choice(starts)
            ids.append(self.ids[piece])
            rest = rest[len(piece) :]
        return ids

    def allowed(self, cases):
        """Yields each schema and text, and whether the text got through."""
        cuts = [[self.cut(text) for text in texts] for _, texts in cases]
        lines = [{"schema": s, "texts": ids} for (s, _), ids in zip(cases, cuts, strict=True)]
        done = subprocess.run(
            self.command, input="\n".join(map(json.dumps, lines)), capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        for (schema, texts), ids, line in zip(cases, cuts, done.stdout.splitlines(), strict=True):
            for text, own, count in zip(texts, ids, json.loads(line), strict=True):
                yield schema, text, count == len(own) + 1


@pytest.fixture(scope="module")
def cutter(build, tmp_path_factory):
    return Cutter(build, tmp_path_factory.mktemp("cutter"))


def documents(values):
    return [json.dumps(value, **layout) for value in values for layout in LAYOUTS]


def test_a_valid_document_is_never_blocked_however_it_is_cut(cutter):
    for schema, text, allowed in cutter.allowed([(s, documents(v) * 2) for s, v in CASES]):
        assert is_valid(text, schema), (schema, text)
        assert allowed, (schema, text)


def test_a_damaged_document_gets_through_only_if_it_is_still_valid(cutter):
    rng = random.Random(1)

    def damage(text):
        at = rng.randrange(len(text))
        inserted = rng.choice(["", *'0159-.e,:"\\ab é٣[]{}', "null", text[at:][:4]])
        return text[:at] + inserted + text[at + rng.randrange(3) :]

    cases = [(s, [damage(rng.choice(documents(v))) for _ in range(40)]) for s, v in CASES]
    results = list(cutter.allowed(cases))
    for schema, text, allowed in results:
        assert not allowed or is_valid(text, schema), (schema, text)
    assert 300 < sum(allowed for *_, allowed in results) < len(results) / 2


@pytest.mark.parametrize(
    "schema",
    [
        number("integer", minimum=-37, maximum=112),
        number("integer", exclusiveMinimum=9, multipleOf=3),
        number(minimum=-1.5, exclusiveMaximum=10.25),
        number(exclusiveMinimum=0.05, maximum=0.5),
        number(multipleOf=0.15, maximum=-0.3),
    ],
)
def test_just_the_numbers_in_range_get_through(cutter, schema):
    texts = [str(n) for n in range(-130, 130)]
    if schema["type"] == "number":
        texts += [str(n / 20) for n in range(-130, 230)]
    for _, text, allowed in cutter.allowed([(schema, texts)]):
        assert allowed == is_valid(text, schema), text


def test_the_written_form_is_narrower_than_json(cutter):
    pair = record(a=INT, b=STRING)
    blocked = [
        '{"b":"","a":1}',
        '{"a":1,"b":"","c":1}',
        '{"a":1.0,"b":""}',
        '{"a":1,"b":"\\u0061"}',
    ]
    blocked += [
        '{  "a":1,"b":""}',
        '{\n\n"a":1,"b":""}',
        '{\n     "a":1,"b":""}',
        '   {"a":1,"b":""}',
    ]
    blocked += ['{"a":1 ,"b":""}', '{"a":1,"b":""} ', '{"a":1,"b":"\\ud83c"}']
    assert [text for _, text, allowed in cutter.allowed([(pair, blocked)]) if allowed] == []


def test_unicode_categories_and_draft_7_tuples(cutter):
    cases = [
        (string(pattern=r"^\p{Lu}\p{L}+$"), ['"Été"', '"Яя語"', '"été"', '"A1"']),
        (array([INT], additionalItems=STRING), ["[1]", '[1,"a"]', '["a"]', "[1,2]"]),
    ]
    assert [allowed for *_, allowed in cutter.allowed(cases)] == [True, True, False, False] * 2


def test_alternatives_that_stay_open_at_every_level_do_not_multiply(cutter):
    text = json.dumps(nest(60))
    texts = [text, text.replace("*", "/", 1)]
    assert [allowed for *_, allowed in cutter.allowed([(LATE, texts)])] == [True, False]


def test_a_long_text_outlasts_what_the_matcher_remembers(cutter):
    schema = array(array(string(maxLength=9000)))
    texts = [json.dumps([["x" * size]]) for size in (9000, 9001)]
    assert [allowed for *_, allowed in cutter.allowed([(schema, texts)])] == [True, False]


def chain(depth, link):
    names = [f"#/$defs/{i}" for i in range(depth + 1)]
    parts = {str(i): link({"$ref": names[i + 1]}) for i in range(depth)}
    return {"$defs": parts | {str(depth): INT}, "$ref": names[0]}


@pytest.mark.parametrize(
    ("schema", "place", "words"),
    [
        (record(a=array(uniqueItems=True)), ".properties.a.uniqueItems", "not among"),
        ({"not": INT}, ".not", '"not" is not among'),
        ({"if": INT, "then": INT}, ".if", "not among"),
        ({"maxlength": 3}, ".maxlength", "not among"),
        ({"type": "text"}, ".type", "string, array or object"),
        ({"type": None}, ".type", "a type"),
        ({"name": "s", "schema": INT}, ".schema", "inside it"),
        ({"minimum": "3"}, ".minimum", "a number"),
        ({"multipleOf": 0}, ".multipleOf", "above 0"),
        ({"const": 1e-30}, ".const", "18 decimals"),
        ({"minProperties": 2}, ".minProperties", "above 1"),
        (string(format="credit-card"), ".format", "give a pattern"),
        (string(pattern=r"(a)\1"), ".pattern", "backreference"),
        (string(pattern=r"\bword"), ".pattern", r"\b"),
        (string(pattern="(?<=a)b"), ".pattern", "lookbehind"),
        (string(pattern="(?i)a"), ".pattern", "flags"),
        (string(pattern="[a"), ".pattern", "unfinished"),
        (string(pattern="(" * 1000), ".pattern", "deep"),
        ({"$ref": "https://example.com/s.json"}, ".$ref", "within the schema"),
        ({"$ref": "#/$defs/gone"}, ".$ref", "no such part"),
        ({"oneOf": [INT, number()]}, ".oneOf", "two of its branches"),
        ({"oneOf": [record(a=INT), record([], a=INT, b=INT)]}, ".oneOf", "two of its branches"),
        (
            {"allOf": [record([], a=INT, b=INT), {"oneOf": [record(a=INT), record(b=INT)]}]},
            ".allOf[1].oneOf",
            "two of",
        ),
        ({"$ref": "#"}, "", "endlessly"),
        (record(again={"$ref": "#"}), "", "no value fits"),
        (False, "", "no value fits"),
        ({"enum": []}, "", "no value fits"),
        (number("integer", minimum=1.2, maximum=1.8), "", "no value fits"),
        (string(pattern="^(aa)+$", minLength=3, maxLength=3), "", "no value fits"),
        (array(False, minItems=1), "", "no value fits"),
        (string(pattern="a.{40}$"), None, "too complex"),
        (string(minLength=10**9), None, "too complex"),
        (chain(28, lambda inner: {"anyOf": [inner, inner | {"minimum": 0}]}), None, "too complex"),
        ({"enum": [f"{n:x}" for n in range(100_000)]}, None, "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_schema_that_cannot_be_enforced_is_refused(server, schema, place, words):
    body = {"prompt": "a", "response_format": with_schema(schema)}
    status, param, message = server.refusal("completions", body)
    assert status == 400
    assert place is None or param == "response_format.json_schema.schema" + place
    assert words in message


def test_a_long_chain_of_references_compiles(server):
    schema = chain(2000, lambda inner: record(a=inner))
    choice = server.complete("a", response_format=with_schema(schema), max_tokens=30)["choices"][0]
    assert choice["finish_reason"] == "length"
    assert "".join(choice["text"].split()).startswith('{"a":{"a"')


def test_the_commands_take_a_schema_file(clearhead, fixtures, tmp_path):
    schema = record(z=number("integer", minimum=3, maximum=5), a={"enum": ["x", "y"]})
    path = tmp_path / "schema.json"
    path.write_text(json.dumps(schema, indent=2), encoding="utf-16", newline="\r\n")
    for command in ("generate", "chat"):
        text = clearhead(command, "the dog", "-m", fixtures / "llama", "--json-schema", path)
        assert is_valid(text, schema)
        assert list(json.loads(text)) == ["z", "a"]
    flags = ["generate", "a", "-m", fixtures / "llama", "--json-schema", path]
    assert b"cut at 3 tokens" in clearhead.run(*flags, "-n", 3).stderr
    assert "--beams" in clearhead.error(*flags, "--beams", 2)
    assert "no token" in clearhead.error(
        "generate", "a", "-m", fixtures / "t5", "--json-schema", path
    )
    folder = shutil.copytree(fixtures / "llama", tmp_path / "llama")
    settings = {"num_beams": 3, "forced_bos_token_id": 0}
    (folder / "generation_config.json").write_text(json.dumps(settings))
    forced = clearhead.json("generate", "a", "-m", folder, "--json-schema", path)
    assert (forced["ids"][0], is_valid(forced["text"], schema)) == (0, True)
    path.write_text('{"not": {}}')
    assert "schema.json: not is {}" in clearhead.error(
        "generate", "a", "-m", "no/download", "--json-schema", path
    )


def test_drafts_and_bans_do_not_change_what_a_schema_allows(clearhead, fixtures, tmp_path):
    path = tmp_path / "schema.json"
    path.write_text(json.dumps(array({"const": "the bank"}, minItems=12, maxItems=12)))
    flags = ["generate", "a", "-m", fixtures / "llama", "--json-schema", path, "-n", 400]
    drafted, plain = clearhead.json(*flags), clearhead.json(*flags, "--draft", "none")
    assert (drafted["ids"], drafted["accepted"] > 0) == (plain["ids"], True)
    assert json.loads(clearhead(*flags, "--no-repeat-ngram", 1)) == ["the bank"] * 12
