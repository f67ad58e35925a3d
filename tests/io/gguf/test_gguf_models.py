"""GGUF files against the checkpoints that they were made from, and against the gguf package."""

import gguf
import numpy as np
import pytest
from support.gguf_cases import CHANGES, TESTS, original
from support.gguf_files import HEADS, TYPES, Type, finish, write_llama

import clearhead

IDS = np.random.default_rng(0).integers(5, 40, 45).tolist()


@pytest.mark.parametrize("name", CHANGES)
def test_every_hook_point_means_what_it_did(name, tmp_path):
    source = clearhead.load(original(name, tmp_path))
    converted = clearhead.load(TESTS / f"expected/gguf/{name}.gguf", dtype="f32")
    given = {"target": [0, 7, 8]} if source.config.encoder_layers else {}
    expected, actual = (model.run(IDS, keep="*", **given) for model in (source, converted))
    assert actual.kept.keys() == expected.kept.keys()
    for hook, value in expected.kept.items():
        np.testing.assert_allclose(actual[hook], value, rtol=1e-3, atol=1e-3, err_msg=hook)
    if source.config.output != "vectors":
        np.testing.assert_allclose(actual.logits, expected.logits, atol=1e-3)
    for weight in source.weight_names:
        np.testing.assert_allclose(converted.weight(weight), source.weight(weight), atol=1e-6)


@pytest.mark.parametrize("kind", TYPES, ids=lambda kind: kind.name)
def test_weights_are_those_of_the_gguf_package(kind, tmp_path):
    path = tmp_path / "tiny.gguf"
    values = write_llama(path, kind, width=256, others={"blk.0.attn_v": Type.Q6_K})
    stored, widened = clearhead.load(path), clearhead.load(path, dtype="f32")
    assert (stored.runtime.dtype, widened.runtime.dtype) == (kind.name, "f32")
    # A head's even rows were its first half.
    queries = values["blk.0.attn_q"].reshape(HEADS, -1, 2, 256).swapaxes(1, 2)
    expected = {
        "embed.W_E": values["token_embd"],
        "blocks.0.attn.W_Q": queries.reshape(HEADS, -1, 256).swapaxes(1, 2),
        "blocks.0.attn.W_V": values["blk.0.attn_v"].reshape(2, -1, 256).swapaxes(1, 2),
        "blocks.0.mlp.W_out": values["blk.0.ffn_down"].T,
        "unembed.W_U": values["output"].T,
    }
    for model in (stored, widened):
        for name, value in expected.items():
            assert np.array_equal(model.weight(name), value), name

    def assert_near(read):
        assert np.linalg.norm(read(stored) - read(widened)) < 0.04 * np.linalg.norm(read(widened))

    assert_near(lambda model: model.run(IDS).logits)
    hook = "blocks.0.hook_v_input"
    assert_near(lambda model: model.gradients(IDS, hook, answer=3)[hook])
    assert_near(lambda model: model.run(IDS, edits=clearhead.scale(hook, -1, head=1)).logits)


def test_a_model_in_several_files(tmp_path):
    write_llama(tmp_path / "whole.gguf", Type.Q4_0)
    write_llama(tmp_path / "tiny-Q4_0.gguf", Type.Q4_0, split_max_tensors=5)
    expected = clearhead.load(tmp_path / "whole.gguf").run(IDS).logits
    for name in (tmp_path / "tiny-Q4_0-00002-of-00003.gguf", f"{tmp_path}:q4_0"):
        assert np.array_equal(clearhead.load(name).run(IDS).logits, expected)
    (tmp_path / "tiny-Q4_0-00001-of-00003.gguf").rename(tmp_path / "renamed.gguf")
    with pytest.raises(clearhead.Error, match=r"split\.count is 3"):
        clearhead.load(tmp_path / "renamed.gguf")
    with pytest.raises(clearhead.Error, match="00001-of-00003"):
        clearhead.load(tmp_path / "tiny-Q4_0-00002-of-00003.gguf")


def test_sentence_vectors_follow_the_files_pooling(tmp_path):
    dense = np.random.default_rng(1).normal(size=(9, 32)).astype(np.float32)

    def add_pooling(writer):
        writer.add_uint32("llama.pooling_type", 1)
        writer.add_tensor("dense_2.weight", dense)

    write_llama(tmp_path / "embedder.gguf", change=add_pooling)
    model = clearhead.load(tmp_path / "embedder.gguf")
    hook = "ln_final.hook_normalized"
    expected = dense @ (model.run(IDS, keep=hook)[hook] * model.weight("ln_final.w")).mean(0)
    np.testing.assert_allclose(
        model.embed([IDS])[0], expected / np.linalg.norm(expected), atol=1e-5
    )


def test_one_token_type_has_lost_its_axis(tmp_path):
    source = gguf.GGUFReader(TESTS / "expected/gguf/bert.gguf")
    writer = gguf.GGUFWriter(tmp_path / "one.gguf", "bert")
    for key, field in source.fields.items():
        if key.startswith("bert."):
            writer.add_key_value(key, field.contents(), field.types[0])
    for tensor in source.tensors:
        values = gguf.dequantize(tensor.data, tensor.tensor_type)
        writer.add_tensor(tensor.name, values[0] if "token_types" in tensor.name else values)
    finish(writer)
    one = clearhead.load(tmp_path / "one.gguf")
    both = clearhead.load(TESTS / "expected/gguf/bert.gguf", dtype="f32")
    assert np.array_equal(one.embed([IDS]), both.embed([IDS]))
