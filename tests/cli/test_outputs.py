"""No output replaces an input, or mixes with another run's."""

import json
import os
import shutil
import subprocess
import time

import pytest


@pytest.fixture
def model(fixtures, tmp_path):
    return shutil.copytree(fixtures / "gpt2", tmp_path / "model")


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
@pytest.mark.parametrize("source", ["t.txt", "model/model.safetensors", "model/tokenizer.json"])
@pytest.mark.parametrize(
    "command",
    [
        ["attend", "--html"],
        ["view", "--html"],
        ["run", "--keep", "*.hook_z", "-o"],
        ["embed", "-o"],
    ],
    ids=lambda command: command[0],
)
def test_an_input_is_safe_under_any_name(clearhead, model, tmp_path, command, source, link):
    (tmp_path / "t.txt").write_text("the dog")
    before = (tmp_path / source).read_bytes()
    output = tmp_path / "model/.." / source
    suffix = {"run": ".safetensors", "embed": ".npy"}.get(command[0], output.suffix)
    if link or suffix != output.suffix:
        (link or os.link)(output, output := tmp_path / f"other{suffix}")
    message = clearhead.error(*command, output, "--file", tmp_path / "t.txt", "-m", model)
    assert "would replace the input" in message
    assert (tmp_path / source).read_bytes() == output.read_bytes() == before


def test_a_second_writer_is_refused(clearhead, model, tmp_path):
    embed = ["embed", "-o", tmp_path / "v.npy", "-m", model]
    command = [clearhead.program, *embed, "--file", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as first:
        while not (tmp_path / ".v.npy.new").exists() and first.poll() is None:
            time.sleep(0.01)
        assert "another run is writing" in clearhead.error(*embed, "a")
        first.communicate(b"a\nb\nc\n")
    assert first.returncode == 0
    assert {path.name for path in tmp_path.iterdir()} == {"model", "v.npy", "v.meta.json"}


def test_a_late_record_that_is_too_long_costs_no_work(clearhead, fixtures, tmp_path):
    (tmp_path / "t.txt").write_text("the dog\n" * 3000 + "a " * 200)
    # Results are printed chunk by chunk, and `error` checks that none was.
    for command, name in [("embed", "bert"), ("classify", "bert-classifier")]:
        message = clearhead.error(command, "--file", tmp_path / "t.txt", "-m", fixtures / name)
        assert "line 3001" in message


def test_vectors_are_searched_only_with_the_texts_that_made_them(clearhead, model, tmp_path):
    rows = ["1,the dog", "2,a river", "3,money"]
    texts = ["--file", tmp_path / "a.csv", "--column", "text", "--id-column", "id", "-m", model]
    search = ["compare", "--query", "a river", "--vectors", tmp_path / "v.npy", *texts]

    def write(*lines):
        (tmp_path / "a.csv").write_text("\n".join(["id,text", *lines]))

    write(*rows)
    clearhead("embed", *texts, "-o", tmp_path / "v.npy")
    write(*reversed(rows))
    assert "its texts or their order differ" in clearhead.error(*search)
    write("1,the dog", "7,a river", "3,money")
    assert 'has the id "2", but here it has "7"' in clearhead.error(*search)

    write(*rows)
    meta = json.loads((tmp_path / "v.meta.json").read_text())
    del meta["texts_crc32"]
    (tmp_path / "v.meta.json").write_text(json.dumps(meta))
    done = clearhead.run(*search, "--json")
    assert json.loads(done.stdout)["matches"][0]["id"] == "2"
    assert b"does not say which texts" in done.stderr


def test_a_search_gives_documents_their_prompt(clearhead, fixtures, tmp_path):
    folder = shutil.copytree(fixtures / "embedder", tmp_path / "embedder")
    prompts = {"query": "the river: ", "passage": "money "}
    (folder / "config_sentence_transformers.json").write_text(json.dumps({"prompts": prompts}))
    query, document = clearhead.json(
        "embed", "the river: a dog", "money the bank", "--normalize", "-m", folder
    )["embeddings"]
    search = ["compare", "--query", "a dog", "-m", folder]
    (match,) = clearhead.json(*search, "the bank")["matches"]
    cosine = sum(a * b for a, b in zip(query, document, strict=True))
    assert match["score"] == pytest.approx(cosine, abs=1e-5)

    clearhead("embed", "the bank", "-o", tmp_path / "v.npy", "-m", folder)
    warning = clearhead.run(*search, "--vectors", tmp_path / "v.npy").stderr
    assert b"embed again with --prompt-name passage" in warning


def test_new_vectors_replace_no_file_of_the_users(clearhead, fixtures, tmp_path):
    (tmp_path / "v.meta.json").write_text('{"mine": 1}')
    message = clearhead.error("embed", "a", "-o", tmp_path / "v.npy", "-m", fixtures / "bert")
    assert "v.meta.json would be replaced" in message
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"mine": 1}']
