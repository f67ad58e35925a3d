"""Special tokens in generated text, answers as tokens, and empty prompts."""

import json
import shutil
import warnings

import pytest
from tokenizers import Tokenizer, decoders, models, normalizers
from tokenizers import pre_tokenizers as pre

import clearhead

END = "<|endoftext|>"
PIECES = ["<unk>", "<s>", "<x>", "▁", *"abis.", "▁a", "▁b", "is", "▁is", "ab", "▁ab"]
MERGES = [("a", "b"), ("i", "s"), ("▁", "ab"), ("▁", "is"), ("▁", "a"), ("▁", "b")]


def load_with(fixtures, folder, tokenizer, name="llama", **config):
    shutil.copytree(fixtures / name, folder := folder / "model")
    tokenizer.save(str(folder / "tokenizer.json"))
    config["tokenizer_class"] = "PreTrainedTokenizerFast"
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return clearhead.load(folder)


def prepending(form):
    """SentencePiece's BPE, in each of the forms that puts ▁ before a text."""
    vocab = {piece: id for id, piece in enumerate(PIECES)}
    tokenizer = Tokenizer(models.BPE(vocab, MERGES, unk_token="<unk>"))
    tokenizer.add_special_tokens(PIECES[:3])
    if form == "normalizer":
        steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        tokenizer.normalizer = normalizers.Sequence(steps)
    else:
        tokenizer.pre_tokenizer = pre.Metaspace(prepend_scheme=form, split=False)
    tokenizer.decoder = decoders.Metaspace()
    return tokenizer


def writing(ids):
    """Options that make a model write these ids, which must differ."""
    biases = {id: 100 - 20 * rank for rank, id in enumerate(ids)}
    return {"logit_bias": biases, "repetition_penalty": 1000, "max_tokens": len(ids)}


def test_stop_strings_see_special_tokens_and_they_can_be_shown(fixtures, tmp_path):
    tokenizer = prepending("first")
    model = load_with(fixtures, tmp_path, tokenizer, "t5")
    ids = [PIECES.index(piece) for piece in ["<x>", "▁a", "▁b", "<s>"]]  # T5 ends at 1.

    def text(**options):
        whole = model.generate("a", **writing(ids), **options)
        assert "".join(model.stream("a", **writing(ids), **options)) == whole.text
        return whole.text, len(whole.ids)

    assert text() == (tokenizer.decode(ids), 4) == ("a b", 4)
    assert text(show_special=True) == (tokenizer.decode(ids, False), 4) == ("<x> a b<s>", 4)
    assert text(stop="<x>") == ("", 1)
    assert text(stop="x") == text(stop="<x") == text(stop="x> a") == ("a b", 4)
    assert text(stop="<x> a") == ("", 2)
    assert text(stop="b<s>") == ("a ", 4)
    assert text(stop=" b", show_special=True) == ("<x> a", 3)


def test_a_chat_remembers_its_reply_without_them(tiny):
    model = tiny("llama")
    chat = model.chat()
    reply = chat.send("a", show_special=True, logit_bias={0: 100})
    assert (reply.text, chat.messages[-1]["content"]) == (END, "")


def test_generated_text_and_offsets_follow_the_cleaning_of_spaces(fixtures, tmp_path):
    tokenizer = Tokenizer(models.WordLevel({"<unk>": 0, "x": 1, "a": 2, ".": 3, "b": 4}, "<unk>"))
    model = load_with(fixtures, tmp_path, tokenizer, "t5", clean_up_tokenization_spaces=True)
    assert model.generate("a", **writing([2, 3, 4])).text == model.detokenize([2, 3, 4]) == "a. b"
    assert [(t.begin, t.end) for t in model.tokenizer.tokens([2, 3, 4])] == [(0, 1), (1, 2), (2, 4)]


def test_text_goes_on_from_a_word_that_has_an_end_mark(fixtures, tmp_path):
    vocab = {"<unk>": 0, "a</w>": 1, "b": 2, "c</w>": 3}
    tokenizer = Tokenizer(models.BPE(vocab, [], end_of_word_suffix="</w>"))
    tokenizer.decoder = decoders.BPEDecoder()
    model = load_with(fixtures, tmp_path, tokenizer)
    assert "a" + model.generate("a", **writing([2, 3])).text == tokenizer.decode([1, 2, 3])


@pytest.mark.parametrize("form", ["normalizer", "first", "always"])
def test_an_answer_is_tokenized_as_it_would_follow_its_prompt(fixtures, tmp_path, form):
    model = load_with(fixtures, tmp_path, tokenizer := prepending(form), unk_token="<unk>")
    warnings.simplefilter("ignore")
    for answer in [" ab", "ab", " b", "."]:
        id = tokenizer.encode("a is" + answer).ids[-1]
        assert PIECES[id] == answer.replace(" ", "▁")
        assert model.attribute("a is", answer=answer).answer.id == id
        assert (
            model.lens("a is", answer=answer).metric[-1] == model.lens("a is", answer=id).metric[-1]
        )
        by_text, by_id = (model.patch("a is", "b is", answer=given) for given in (answer, id))
        assert by_text.clean == by_id.clean
    # The tokenizer would join this one to the prompt's last token.
    assert model.attribute("is a", answer="b").answer.id == PIECES.index("b")
    with pytest.raises(clearhead.Error, match=r'is 2 tokens \(" a", " b"\).*try " a"'):
        model.attribute("a is", answer=" a b")
    with pytest.raises(clearhead.Error, match="not in the vocabulary, and would be read as <unk>"):
        model.attribute("a is", answer="z")


def test_an_answer_that_opens_a_target_gets_its_mark(fixtures, tmp_path):
    model = load_with(fixtures, tmp_path, prepending("first"), "t5")
    assert model.attribute("a is", answer="ab").answer.id == PIECES.index("▁ab")


def test_an_empty_prompt_starts_from_the_bos_token(tiny, fixtures, tmp_path):
    model = tiny("gpt2")
    assert model.generate("", max_tokens=5).ids == model.generate([0], max_tokens=5).ids
    assert model.predict("").predictions == model.predict([0]).predictions

    shutil.copytree(fixtures / "gpt2", folder := tmp_path / "model")
    (folder / "generation_config.json").unlink()
    config = json.loads((folder / "config.json").read_text()) | {"bos_token_id": None}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(clearhead.Error, match="has no bos_token_id"):
        clearhead.load(folder).generate("")


@pytest.mark.models
def test_t5s_sentinels():
    model = clearhead.load("google-t5/t5-small")
    prompt = "A <extra_id_0> sails to <extra_id_1> tonight."
    shown = model.generate(prompt, show_special=True).text
    stopped = model.generate(prompt, stop="<extra_id_1>")
    assert shown.startswith(f"<extra_id_0>{stopped.text}<extra_id_1>")
    assert (stopped.ids[-1], stopped.finish_reason) == (32098, "stop")
