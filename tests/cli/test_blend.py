import numpy as np
import pytest
from safetensors.numpy import load_file
from tokenizers import Tokenizer


def approx(values):
    return pytest.approx(np.array(values), abs=5e-5)


def test_the_bank_of_the_river(clearhead):
    result = clearhead.json("blend", "The bank of the river")
    assert result["weights"][0] == [1, 0, 0, 0, 0]
    assert result["weights"][1] == approx([0, 1 / 1.11, 0, 0, 0.11 / 1.11])
    assert result["vectors"][1] == approx([5.4054, 5.9009])
    assert result["vectors"][4] == approx([0.5946, 5.0991])
    assert result["vectors"][0] is None
    assert result["missing"] == ["The", "of", "the"]


def test_money_in_the_bank(clearhead):
    result = clearhead.json("blend", "Money in the “BANK”!")
    assert result["vectors"][3] == approx([6.4, 4.8])
    assert result["vectors"][0] == approx([7.6, 1.2])
    assert "built-in" in result["similarity_source"]


@pytest.mark.parametrize("header", ["", "3 2\r\n"])
def test_cosines_are_floored_at_zero(clearhead, tmp_path, header):
    path = tmp_path / "vectors.txt"
    path.write_text(header + "east 1 0\r\n\r\nNorth 3 4 \r\nwest -1 0", encoding="utf-16")
    result = clearhead.json("blend", "east north west", "--vectors", path)
    assert result["weights"] == approx(
        [[1 / 1.6, 0.6 / 1.6, 0], [0.6 / 1.6, 1 / 1.6, 0], [0, 0, 1]]
    )


@pytest.mark.parametrize(
    "table",
    [",bank,river\nbank,1,0.5\nriver,0.5,1\n", "Title\n\nword;Bank;River\nriver;0,5;\n;;\n"],
)
def test_similarities_from_a_table(clearhead, tmp_path, table):
    (tmp_path / "table.csv").write_text(table)
    result = clearhead.json("blend", "bank river money", "--similarity", tmp_path / "table.csv")
    assert result["vectors"] == approx([[4, 17 / 3], [2, 16 / 3], [8, 0]])


@pytest.mark.parametrize(
    ("flag", "content", "words"),
    [
        ("--vectors", "a 1 2\nb 1\n", "line 2: expected a word and 2 numbers"),
        ("--vectors", "a 1 x\n", 'line 1: "x" is not a number'),
        ("--vectors", "", "no vectors"),
        ("--similarity", ",a,b\na,1,-1\n", 'line 2: "-1" is not a similarity'),
        ("--similarity", ",a,b\nc,1,1\n", "must be square"),
        ("--similarity", ",a,A\n", "twice"),
    ],
)
def test_bad_files(clearhead, tmp_path, flag, content, words):
    (tmp_path / "file").write_text(content)
    assert words in clearhead.error("blend", "a b", flag, tmp_path / "file")


def test_vectors_from_a_model(clearhead, fixtures):
    folder = fixtures / "gpt2"
    ids = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(" zebra").ids
    expected = load_file(folder / "model.safetensors")["transformer.wte.weight"][ids].mean(0)
    assert clearhead.json("blend", "Zebra", "-m", folder)["vectors"][0] == approx(expected)
