"""patch --file gives what the same cases give as flags."""

import json

import pytest

CASES = {
    "clean": ["the dog", "the x"],
    "corrupt": ["the x", "the dog"],
    "answer": ["a", "c"],
    "foil": ["b", "d"],
}


@pytest.fixture
def patch(fixtures):
    return ["patch", "-m", fixtures / "gpt2"]


def as_flags(columns):
    return [word for name in columns for cell in columns[name] for word in (f"--{name}", cell)]


def as_csv(columns):
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    return "".join(",".join(row) + "\n" for row in rows)


def without(*names):
    return {name: cells for name, cells in CASES.items() if name not in names}


@pytest.mark.parametrize(
    ("columns", "flags"),
    [
        (CASES, {"answer": ["x"]}),
        (CASES, {"foil": ["x"]}),
        (without("answer"), {"answer": ["x"]}),
        (without("foil"), {"foil": ["x"]}),
        (without("foil"), {}),
        (without("corrupt", "foil"), {"corrupt": ["the y"]}),
    ],
)
def test_each_column_is_taken_on_its_own(clearhead, patch, tmp_path, columns, flags):
    expected = clearhead.json(*patch, *as_flags(columns | flags))
    records = [{name: cells[i] for name, cells in columns.items()} for i in range(2)]
    for name, content in ("a.csv", as_csv(columns)), ("a.json", json.dumps(records)):
        (tmp_path / name).write_text(content)
        assert clearhead.json(*patch, "--file", tmp_path / name, *as_flags(flags)) == expected


def test_ids_take_a_columns_place_too(clearhead, patch):
    ids = ["--corrupt-ids", "5", "--foil-id", "7"]
    table = b"clean,corrupt,answer,foil\nx,y,a,b\ny,x,a,b\n"
    expected = clearhead.json(*patch, "--clean", "x", "--clean", "y", "--answer", "a", *ids)
    assert clearhead.json(*patch, "--file", "-", *ids, stdin=table) == expected


@pytest.mark.parametrize(
    ("columns", "flags", "words"),
    [
        (CASES, ["--answer", "x"], "--answer takes the place of standard input's answer column"),
        (without("foil") | {"wrong": ["b", "d"]}, [], 'logit alone; not used: "wrong"'),
        (
            CASES | {"clean": ["x", "y "]},
            ["--ablate", "zero"],
            "line 3: the prompt ends in a space",
        ),
    ],
)
def test_what_may_not_be_meant_is_pointed_out(clearhead, patch, columns, flags, words):
    done = clearhead.run(*patch, "--file", "-", *flags, stdin=as_csv(columns).encode())
    assert done.returncode == 0
    assert words in done.stderr.decode()


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("x,y,a,b\n\nx,y,zebra,b\n", 'a.csv, line 4: the answer "zebra" is'),
        ("x,y y y,a,b\n", "a.csv, line 2: the clean prompt has 1 tokens"),
        ("x,y,a,b\nx,y,a,\n", 'a.csv, line 3: the "foil" cell is empty'),
        ("x,y,a,b\n,y,a,b\n", 'a.csv, line 3: the "clean" cell is empty'),
        ("x,y,,b\n", 'no column "answer" with values; add one, or give --answer'),
        ("\n", "a.csv holds no cases"),
    ],
)
def test_an_error_names_the_line(clearhead, patch, tmp_path, rows, words):
    (tmp_path / "a.csv").write_text("clean,corrupt,answer,foil\n" + rows)
    assert words in clearhead.error(*patch, "--file", tmp_path / "a.csv")
