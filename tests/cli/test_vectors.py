"""Users' files of texts, and the vectors that are stored from them."""

import csv
import io
import json
import shutil
import signal
import subprocess

import numpy as np
import pytest

TEXTS = ["the bank, the river", "", 'a "dog"; a man', "money\nin the bank", "naïve\tbites"]
IDS = ["007", "b", "=1+1", "d", "é"]


@pytest.fixture
def model(fixtures):
    return ["-m", fixtures / "bert"]


def table(delimiter, newline="\r\n"):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=delimiter, lineterminator=newline)
    writer.writerows([["id", "Text"], *zip(IDS, TEXTS, strict=True)])
    return out.getvalue()


JSON_LINES = "".join(
    json.dumps({"id": i, "text": t or None}) + "\r\n" for i, t in zip(IDS, TEXTS, strict=True)
)


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        ("a.csv", table(",", "\n"), "utf-8"),
        ("a.csv", table(";"), "utf-8-sig"),
        ("a.csv", "Reviews,\r\n,\r\n" + table(","), "utf-8"),
        ("a.tsv", table("\t"), "utf-16"),
        ("a.txt", table("\t"), "utf-16-le"),
        ("a.jsonl", JSON_LINES, "utf-8-sig"),
        ("a", JSON_LINES, "utf-16"),
    ],
)
def test_tables_give_the_same_vectors_as_arguments(
    clearhead, model, tmp_path, name, content, encoding
):
    (tmp_path / name).write_bytes(content.encode(encoding))
    columns = ["--column", "text", "--id-column", "id"]
    result = clearhead.json("embed", "--file", tmp_path / name, *columns, *model)
    assert result["embeddings"] == clearhead.json("embed", *TEXTS, *model)["embeddings"]
    assert result["row_ids"] == IDS


def test_every_line_is_a_record_across_batches(clearhead, model):
    lines = [["the dog", "", "  ", "a river"][i % 4] for i in range(700)]
    result = clearhead.json("embed", "--file", "-", *model, stdin="\r\n".join(lines).encode())
    assert result["embeddings"] == clearhead.json("embed", *lines[:4], *model)["embeddings"] * 175


def test_texts_that_look_like_lists_or_flags_stay_texts(clearhead, model):
    texts = ["[a,b]", "[CLS] a [SEP]", "[[aabb]]", "[]", "{}", "%%", "++"]
    given = clearhead("embed", *model, "--json", *texts, "--", "-x")
    lines = "\n".join([*texts, "-x"]).encode()
    assert given == clearhead("embed", *model, "--json", "--file", "-", stdin=lines)


@pytest.mark.parametrize("text", ["[a,b]", "[[aabb]]", "{}", "++"])
def test_a_lone_text_is_not_taken_for_the_parsers_syntax(clearhead, fixtures, text):
    assert "".join(clearhead.json("tokenize", text, "-m", fixtures / "gpt2")["tokens"]) == text


def test_one_column_may_hold_bare_commas(clearhead, model):
    result = clearhead.json("embed", "--file", "-", "--column", "t", *model, stdin=b"t\na, b\nc\n")
    assert result["embeddings"] == clearhead.json("embed", "a, b", "c", *model)["embeddings"]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", "id,text\n1,a\n2,b,c\n", "line 3 has 3 cells, but the header has 2"),
        ("a.csv", "id,text\n1,a\nb\n", "line 3 has 1 cells"),
        ("a.csv", 'id,text\n1,"a\n2,b\n', "never closed"),
        ("a.csv", "id,body\n1,a\n", 'no column "text"; it has "id", "body"'),
        ("a.csv", "text,text\n1,a\n", "two columns"),
        ("a.csv", "id,text\n", "holds no texts"),
        ("a.csv", "id,text,stars\n1,good,5\nbad,1\n", "line 3 has 2 cells"),
        ("a.csv", "id,text,note\n1,good, but long,\n", "line 2 has 4 cells"),
        ("a.tsv", 'id\ttext\n1\t"Great\n2\tb\n3\tit is 27"\n', "seems to hold later rows"),
        ("a.csv", "id,type\n1,image\n2,text\n3,video\n", 'no column "text"'),
        ("a.jsonl", '{"text": 1.10}\n', "would become 1.1"),
        ("a.jsonl", '{"text": "a"}\n{"txet": "b"}\n', 'line 2 has no column "text"'),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2"),
        ("a.jsonl", '{"text": "a"}\n{"text": "' + "a " * 99 + '"}\n', "line 2: the prompt has 101"),
    ],
)
def test_a_faulty_record_is_named_and_nothing_is_written(
    clearhead, model, tmp_path, name, content, words
):
    (tmp_path / name).write_text(content)
    (tmp_path / "old.npy").write_text("old")
    flags = ["--file", tmp_path / name, "--column", "text", "-o", tmp_path / "old.npy"]
    assert words in clearhead.error("embed", *flags, *model)
    assert {path.name for path in tmp_path.iterdir()} == {name, "old.npy"}
    assert (tmp_path / "old.npy").read_text() == "old"


def test_a_table_needs_its_column_named(clearhead, model, tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n1,a\n")
    assert "--column" in clearhead.error("embed", "--file", tmp_path / "a.csv", *model)


def test_a_killed_run_leaves_no_vectors(clearhead, model, tmp_path):
    command = [clearhead.program, "embed", "--file", "-", "-o", tmp_path / "a.npy", *model]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(b"the dog\n" * 30_000)  # More than the pipe holds, so work has begun.
        process.stdin.flush()
        process.send_signal(signal.SIGKILL)
    assert not (tmp_path / "a.npy").exists()


def test_stored_vectors_open_in_numpy_and_can_be_searched(clearhead, model, tmp_path):
    (tmp_path / "a.csv").write_text(table(","))
    texts = ["--file", tmp_path / "a.csv", "--column", "text"]
    path = tmp_path / "a.npy"
    clearhead("embed", *texts, "--id-column", "id", "--normalize", "-o", path, *model)
    vectors = np.load(path)
    rows = [json.loads(line) for line in (tmp_path / "a.rows.jsonl").read_text().splitlines()]
    assert rows == [{"row": i, "id": name} for i, name in enumerate(IDS)]

    search = ["compare", "--query", TEXTS[2], "--top", "4", *model]
    matches = clearhead.json(*search, "--vectors", path, *texts)["matches"]
    best = np.argsort(-(vectors @ vectors[2]))[:4]
    assert [(m["row"], m["id"], m["text"]) for m in matches] == [
        (i, IDS[i], TEXTS[i]) for i in best
    ]
    assert [m["score"] for m in matches] == pytest.approx(vectors[best] @ vectors[2], abs=1e-6)
    assert [m["row"] for m in clearhead.json(*search, *texts)["matches"]] == list(best)
    assert "add -m " in clearhead.error("compare", "--query", "a", "--vectors", path)

    clearhead("embed", "a", "-o", path, *model)
    assert not (tmp_path / "a.rows.jsonl").exists()
    np.save(path, np.tile(vectors.astype(np.float64), (1000, 1)))
    assert [m["row"] for m in clearhead.json(*search, "--vectors", path)["matches"]] == [
        2,
        7,
        12,
        17,
    ]


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.ones((2, 5), np.float32), "width 5"),
        (np.ones(21, np.float32), "rows of vectors"),
        (np.ones((2, 21), np.int32), "floats"),
        (np.ones((21, 2), np.float32).T, "row by row"),
        (np.full((2, 21), np.nan), "row 0"),
    ],
)
def test_vectors_that_do_not_fit(clearhead, model, tmp_path, array, words):
    np.save(tmp_path / "a.npy", array)
    assert words in clearhead.error(
        "compare", "--query", "a", "--vectors", tmp_path / "a.npy", *model
    )


def test_stored_vectors_remember_how_they_were_made(clearhead, model, tmp_path):
    search = ["compare", "--query", "a", "--vectors", tmp_path / "a.npy", *model]
    clearhead("embed", "a", "--tokens", "-o", tmp_path / "a.npy", *model)
    assert "one vector for each text" in clearhead.error(*search)
    clearhead("embed", "a", "--layer", "0", "-o", tmp_path / "a.npy", "-m", f"{model[1]}/")
    assert "with --layer 0" in clearhead.error(*search)
    assert clearhead.run(*search, "--layer", "0").stderr == b""


def test_saving_never_replaces_the_input(clearhead, model, tmp_path):
    (tmp_path / "a.rows.jsonl").write_text('{"text": "a"}')
    flags = ["--file", tmp_path / "a.rows.jsonl", "--column", "text", "-o", tmp_path / "a.npy"]
    assert "would replace the input" in clearhead.error("embed", *flags, *model)
    clearhead("embed", "a", "-o", tmp_path / "a.npy", *model)
    assert (tmp_path / "a.rows.jsonl").exists()


def test_sentence_transformers_settings_are_honoured_or_refused(clearhead, fixtures, tmp_path):
    def altered(name, file, **settings):
        folder = shutil.copytree(fixtures / name, tmp_path / name, dirs_exist_ok=True)
        (folder / file).write_text(json.dumps(settings))
        return ["-m", folder]

    file = "config_sentence_transformers.json"
    (whole,) = clearhead.json("embed", "a", *altered("embedder", file))["embeddings"]
    assert clearhead.json("embed", "a", *altered("embedder", file, truncate_dim=8))[
        "embeddings"
    ] == [whole[:8]]

    altered("bert-classifier", "tokenizer_config.json", model_max_length=4)
    raw = altered("bert-classifier", file, activation_fn="torch.nn.modules.linear.Identity")
    long, short = clearhead.json("classify", "a b c", "a b", *raw)["results"]
    assert (long, long[0]["score"]) == (short, long[0]["logit"])


def test_token_vectors_average_to_the_sentence_vector(clearhead, model):
    result = clearhead.json("embed", "the dog", "a", "--tokens", *model)
    assert result["tokens"] == [["[CLS]", "the", "dog", "[SEP]"], ["[CLS]", "a", "[SEP]"]]
    (whole,) = clearhead.json("embed", "the dog", *model)["embeddings"]
    assert np.mean(result["embeddings"][0], 0) == pytest.approx(whole, abs=1e-6)


def test_a_sentence_embedder_cuts_long_texts_and_says_so_once(clearhead, fixtures):
    stdin = ("a " * 30 + "\nb\n").encode() * 300
    done = clearhead.run("embed", "--file", "-", "-m", fixtures / "embedder", stdin=stdin)
    assert done.stderr.decode() == "clearhead: cut 300 texts to the model's limit of 20 tokens\n"
