"""Data frames and dicts as inputs, and the options for tables on disk."""

import collections

import numpy as np
import pytest

import clearhead


class Frame:
    """As with pandas, to iterate over it gives the columns' names."""

    ndim = 2

    def __init__(self, *columns):
        self.columns = columns

    def __iter__(self):
        return iter(self.columns)

    def __len__(self):
        return 3


class Series(Frame):
    """One whose index has the label "columns"."""

    ndim = 1


CALLS = {
    "embed": lambda tiny, x: tiny("bert").embed(x),
    "embed, nested": lambda tiny, x: tiny("bert").embed([x]),
    "compare": lambda tiny, x: tiny("bert").compare(x),
    "search": lambda tiny, x: tiny("bert").search(x, np.ones((1, 21))),
    "classify": lambda tiny, x: tiny("bert-classifier").classify(x),
    "classify's pair": lambda tiny, x: tiny("bert-classifier").classify("a", pair=x),
    "run's target": lambda tiny, x: tiny("bart").run("a", target=x),
    "patch": lambda tiny, x: tiny("gpt2").patch(x, answer="a", ablate="zero"),
    "patch's corrupt": lambda tiny, x: tiny("gpt2").patch("a", x, answer="a"),
    "patch's answer": lambda tiny, x: tiny("gpt2").patch("a", "b", answer=x),
    "stop": lambda tiny, x: tiny("gpt2").generate("a", stop=x),
    "head": lambda tiny, x: tiny("gpt2").attend("a", head=x),
    "sentences": lambda tiny, x: tiny("gpt2").view("a", sentences=x),
    **{
        name: lambda tiny, x, name=name: getattr(tiny("gpt2"), name)(x)
        for name in "run predict score generate attend lens attribute heads view detokenize".split()
    },
}


@pytest.mark.parametrize("name", CALLS)
def test_a_tables_names_are_never_taken_for_its_content(tiny, name):
    for table in Frame("a"), Frame(1), {"a": ["the dog"]}, collections.UserDict({1: "the dog"}):
        with pytest.raises(TypeError, match="give one column of it"):
            CALLS[name](tiny, table)


def test_a_column_is_a_list_of_texts(tiny):
    expected = tiny("bert").embed(["a", "the dog"])
    for column in Series("a", "the dog"), {1: "a", 2: "the dog"}.values():
        assert np.array_equal(tiny("bert").embed(column), expected)


def test_quoting_is_a_keyword(tiny, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(',"bank,river\nriver,1,1\n')
    for blend in clearhead.blend, tiny("gpt2").blend:
        with pytest.raises(clearhead.InputError, match="quoting=False"):
            blend("bank river", similarity=path)
        assert blend("bank river", similarity=path, quoting=False).weights[0, 1] == 0.5
