"""How a table is opened, whichever command reads it."""

import bz2
import csv
import gzip
import io
import json
import lzma
import pickle
import random
import sqlite3
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pytest

RECORDS = [{"id": 101, "text": 'a "NaN" {man}\\'}, {"id": 104, "text": "the\ndog"}]
UNQUOTED = 'id\ttext\n1\t"Twelve inch nails\n2\tA 12" pipe\n3\tPlain\n'


@pytest.fixture
def write(tmp_path):
    def path_of(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return path_of


@pytest.fixture
def embed(fixtures):
    return ["embed", "-m", fixtures / "bert"]


@pytest.fixture
def cells(clearhead, embed):
    """A column exactly as it was read, since row ids are copied into the result."""

    def read(path, *flags, column="text", **options):
        columns = ["--column", column, "--id-column", column]
        return clearhead.json(*embed, "--file", path, *columns, *flags, **options)["row_ids"]

    return read


def random_table(rng):
    pieces = ["a", "dog", "é", "12", "text", " ", " ", ",", ";", "\t", "|", '"', "\n", "\n", "\\"]
    names = rng.sample(["id", "price, net", "a;b", "note\nmore", 'the "x"', ""], rng.randint(0, 3))
    names.insert(rng.randint(0, len(names)), "text")
    rows = [
        ["".join(rng.choices(pieces, k=rng.randint(0, 7))) for _ in names]
        for _ in range(rng.choice([1, 2, 3, 8, 70]))
    ]
    return names, rows


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_what_csv_writer_writes_is_read_back(cells, write, delimiter):
    rng = random.Random(ord(delimiter))
    for _ in range(70):
        names, rows = random_table(rng)
        out = io.StringIO()
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        csv.writer(out, delimiter=delimiter, quoting=quoting).writerows([names, *rows])
        name = rng.choice(["a.tsv" if delimiter == "\t" else "a.csv", "a.csv", "a.txt"])
        expected = [row[names.index("text")] for row in rows]
        assert cells(write(name, out.getvalue())) == expected, out.getvalue()


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        ('id, text\n1, a\n2,  b\n3, "c, d"\n', [], ["a", " b", "c, d"]),
        ("id,text\n1, a\n", [], [" a"]),
        ('\ufefftext,id\r\n"a\r\nb",1\r\nc,2\r\n', ["--raw"], ["a\r\nb", "c"]),
        ('id,text\r\n1,"a"\r\n2,b\r\n', ["--raw"], ["a", "b"]),
        ('text\n"Yes", she said\n1,000 came\n', [], ['"Yes", she said', "1,000 came"]),
        ('id\ttext\n1\t"def f():\n\treturn"\n', [], ["def f():\n\treturn"]),
        ('id\ttext\n1\t"a\n2\tb"\n', ["--quoting"], ["a\n2\tb"]),
        ('id\ttext\n1\t"a\n2\tb"\n', ["--no-quoting"], ['"a', 'b"']),
        (UNQUOTED, ["--no-quoting"], ['"Twelve inch nails', 'A 12" pipe', "Plain"]),
    ],
)
def test_spaces_line_ends_and_quote_marks(cells, write, content, flags, expected):
    assert cells(write("a.csv", content), *flags) == expected


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", '"text"\n"1","late"\n"2","fast"\n', "line 2 has more cells than the header"),
        ("a.csv", '"text"\n"Mazda";"late"\n', "line 2 has more cells than the header"),
        ("a.txt", '"text"\n"1" "late"\n', "line 2 has more cells than the header"),
        ("a.csv", "text\n1,late\n5,fast\n", "line 2 has more cells than the header"),
        ("a.csv", 'text\nr1,"late, again"\n', "line 2 has more cells than the header"),
        ("a.tsv", "text\nr1\tlate\n", "line 2 has 2 cells, but the header has 1"),
        ("a.csv", '"id","text"\n"1","text","late"\n', "line 2 has 3 cells, but the header has 2"),
        ("a.csv", "Text\nid,text\n1,late\n", "line 1 and line 2 could both be the header"),
        ("a.tsv", UNQUOTED, "--no-quoting"),
        ("a.tsv", 'id\ttext\n1\t"a\n2\tb"\n', "--no-quoting, and if it is one cell, --quoting"),
        ("a.tsv", 'id\ttext\n1\t"a\n2\tb\n3\tc\td\n4\t""\n5\te"\n', "seems to hold later rows"),
        ("a.tsv", 'text\tid\n"a\t12"\n', "--no-quoting"),
        ("a.csv", 'id,text\n1,"he said \\"no\\" twice"\n', "line 2 escapes a quote mark"),
        ("a.json", '[\n{"text": "a"},\n', "ends inside its list"),
        ("a.json", '[\n{"text": "a"},\n{"txet": "b"}]', 'line 3 has no column "text"'),
        ("a.json", '["a", "b"]', "one list of objects"),
        ("a.json", '[{"text": "a"}]\n[{"text": "b"}]', "line 2: a table in JSON"),
        ("a.json", '{"text": {"0": "a"}}', 'orient="records"'),
        ("a.jsonl", '{"text": "a"\n{"text": "b"}\n', "line 1 is not valid JSON"),
        ("a.csv.gz", gzip.compress(b"text\n" + b"a\n" * 99)[:-9], "cut short"),
        ("a.csv.gz", gzip.compress(b"text\na\n")[:-8] + bytes(8), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_could_be_misread_is_refused(clearhead, embed, write, name, content, words):
    assert words in clearhead.error(*embed, "--file", write(name, content), "--column", "text")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps(RECORDS)),
        ("a.json", "\n" + json.dumps(RECORDS, indent=1) + "\n\n"),
        ("a.txt", json.dumps(RECORDS, indent="\t")),
        ("a.json", "\n".join(json.dumps(record, indent=2) for record in RECORDS)),
        ("a.json", json.dumps([record | {"long": ["x"] * 20_000} for record in RECORDS])),
        ("a.jsonl", "\n".join(json.dumps(r | {"x": [np.nan, np.inf, -np.inf]}) for r in RECORDS)),
    ],
    ids=range(6),
)
def test_json_as_python_writes_it(cells, write, name, content):
    for path in write(name, content), write(f"{name}.gz", gzip.compress(content.encode())):
        assert cells(path) == [record["text"] for record in RECORDS]
    assert cells("-", column="id", stdin=content.encode()) == ["101", "104"]


def test_a_missing_text_keeps_its_place(cells, write):
    content = '{"text": NaN}\n\n{"text": null}\n{"text": "a"}\n'
    assert cells(write("a.jsonl", content)) == ["", "", "", "a"]


@pytest.mark.parametrize("command", ["embed", "compare"])
def test_blank_records_are_pointed_out(clearhead, fixtures, command):
    flags = ["--file", "-", "--column", "text", "-m", fixtures / "bert"]
    done = clearhead.run(command, *flags, stdin=b"id,text\n1,a\n\n2,b\nTotal,\n")
    assert done.returncode == 0
    assert b"there are 2, from line 3" in done.stderr


def test_any_file_may_be_gzipped(clearhead, embed, cells, write, fixtures):
    parts = gzip.compress("id;text\n1;é\n".encode("utf-16")) + gzip.compress(b"2\0;\0b\0")
    assert cells(write("a.CSV.gz", parts)) == cells("-", stdin=parts) == ["é", "b"]
    assert "--column" in clearhead.error(*embed, "--file", write("a.csv.gz", parts))

    path = write("a.txt.gz", gzip.compress(b"the dog"))
    assert clearhead.json(*embed, "--file", path) == clearhead.json(*embed, "the dog")
    score = ["score", "-m", fixtures / "gpt2"]
    assert clearhead.json(*score, "--file", path) == clearhead.json(*score, "the dog")
    vectors = write("glove.gz", gzip.compress(b"east 3 4\n"))
    assert clearhead.json("blend", "east", "--vectors", vectors)["vectors"] == [[3, 4]]


def zipped():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    return out.getvalue()


def tarred():
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.xlsx", zipped(), "an Excel workbook, which cannot be read as text; save it as CSV"),
        ("a.csv", zipped(), "a ZIP archive, or an Excel workbook"),
        ("a.xls", bytes.fromhex("d0cf11e0a1b11ae1") + bytes(16), "an Excel workbook"),
        ("a.parquet", b"PAR1\x15\x04\x15\x20text", "pandas.read_parquet"),
        ("a.csv.bz2", bz2.compress(b"text\n"), "bunzip2"),
        ("a.csv.xz", lzma.compress(b"text\n"), "unxz"),
        ("a.tar.gz", tarred(), "a tar archive"),
        ("a.pkl", pickle.dumps(RECORDS), "a Python pickle"),
        ("a.bin", random.Random(0).randbytes(999), "binary data"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("flags", [[], ["--column", "text", "--encoding", "latin1"]])
def test_binary_files_are_named(clearhead, embed, write, name, content, words, flags):
    message = clearhead.error(*embed, "--file", write(name, content), *flags)
    assert words in message
    assert "--encoding" not in message


def test_every_command_names_a_binary_file(clearhead, tmp_path):
    path = tmp_path / "a.db"
    with sqlite3.connect(path) as database:
        database.execute("create table reviews (text)")
    database.close()
    lines = [[name, "--file"] for name in "compare classify patch score tokenize chat".split()]
    lines += [["train", "--out", tmp_path / "out", "--file"]]
    lines += [["blend", "a", "--similarity"], ["blend", "a", "--vectors"]]
    for line in lines:
        assert "is an SQLite database" in clearhead.error(*line, path)


def test_a_text_may_start_as_a_binary_format_does(cells, write):
    assert cells(write("a.txt", "PAR1 study\ntext,id\na,1\n")) == ["a"]


def test_every_reader_of_tables_takes_no_quoting(clearhead, fixtures, write):
    path = write("a.tsv", 'text\tclean\n"a\t"b\na"b\tc\n')
    for command, model in ("compare", "bert"), ("classify", "bert-classifier"):
        line = [command, "-m", fixtures / model]
        table = [*line, "--file", path, "--column", "text"]
        assert "--no-quoting" in clearhead.error(*table)
        assert clearhead.json(*table, "--no-quoting") == clearhead.json(*line, '"a', 'a"b')

    patch = ["patch", "--ablate", "zero", "--answer", "a", "-m", fixtures / "gpt2"]
    expected = clearhead.json(*patch, "--clean", '"b', "--clean", "c")
    assert clearhead.json(*patch, "--file", path, "--no-quoting") == expected

    blend = ["blend", "bank river", "--similarity", write("b.csv", ',"bank,river\nriver,1,1\n')]
    assert "--no-quoting" in clearhead.error(*blend)
    assert clearhead.json(*blend, "--no-quoting")["weights"] == [[0.5, 0.5], [0.5, 0.5]]


@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_long_texts_in_json_are_read_whole(cells, write, ensure_ascii):
    rng = random.Random(0)
    pieces = ["dog ", "é", "😀", "\n", "\\", '"', "\\ud83d", ": "]
    texts = ["".join(rng.choices(pieces, k=150_000)), "😀" * 50_000, "a " * 99_000, "short"]
    records = [{"other": text[::-1], "list": [text], "text": text} for text in texts]
    lines = "".join(json.dumps(record, ensure_ascii=ensure_ascii) + "\n" for record in records)
    assert cells(write("long.jsonl", lines), "--truncate") == texts


@pytest.mark.skipif(sys.platform != "linux", reason="it reads ru_maxrss in kB")
@pytest.mark.parametrize(
    ("name", "form"), [("t.txt", "%s"), ("t.jsonl", '{"text": "%s"}')], ids=["line", "json"]
)
def test_a_text_of_50_mb_is_not_held_twice(build, embed, write, name, form):
    def peak(text):
        flags = ["--truncate", "--column", "text"][: 1 if name == "t.txt" else 3]
        command = [build / "clearhead", *embed, "--file", write(name, form % text), *flags]
        # A fresh parent, as a child inherits its parent's peak.
        measure = (
            "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
            "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
        )
        return int(subprocess.check_output([sys.executable, "-c", measure, *command]).split()[-1])

    if b"__asan_init" in (build / "clearhead").read_bytes():
        pytest.skip("AddressSanitizer keeps freed memory")
    assert peak("the river bank " * 3_333_333) - peak("the river") < 100_000
