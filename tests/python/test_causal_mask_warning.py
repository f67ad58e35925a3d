import pytest


def test_comparing_a_word_warns_if_the_mask_hides_the_difference(tiny):
    with pytest.warns(UserWarning, match="causal mask.*an encoder such as"):
        result = tiny("gpt2").compare(["The bank of the river", "The bank raised"], word="bank")
    assert result.similarity[0, 1] == pytest.approx(1)
