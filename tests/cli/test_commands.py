import os
import pty
import re
import subprocess

import numpy as np
import pytest

SENTENCE = "The animal didn't cross the street because it was too tired"


@pytest.fixture
def tiny(fixtures):
    return ("-m", fixtures / "gpt2")


def test_every_help_has_an_example(clearhead):
    commands = re.findall(r"^  ([a-z]+)  ", clearhead("--help"), re.MULTILINE)
    assert {"attend", "generate", "blend", "bench"} <= set(commands)
    for command in commands:
        assert f"Example:\n  clearhead {command}" in clearhead(command, "--help")


def test_attend_keeps_four_axes(clearhead, tiny):
    whole = clearhead.json("attend", SENTENCE, *tiny)
    count = len(whole["tokens"])
    assert "".join(whole["tokens"]) == SENTENCE
    assert np.shape(whole["weights"]) == (2, 3, count, count)
    part = clearhead.json("attend", SENTENCE, "--layer", 1, "--head", 2, "--token", "it", *tiny)
    assert (part["layers"], part["heads"]) == ([1], [2])
    assert part["weights"] == [[whole["weights"][1][2]]]


def test_attend_ranks_heads_by_a_link_between_long_words(clearhead, tiny):
    result = clearhead.json(
        "attend", "A zebra, a quokka", "--token", "Quokka", "--to", "zebra", *tiny
    )
    (focus,) = result["focus"]
    spell = lambda positions: "".join(result["tokens"][p] for p in positions).strip()  # noqa: E731
    assert (spell(focus["positions"]), spell(result["targets"])) == ("quokka", "zebra")
    assert len(focus["positions"]) > 1
    links = np.array(result["weights"])[:, :, focus["positions"]][..., result["targets"]]
    expected = links.sum(-1).mean(-1)
    weights = [head["weight"] for head in focus["heads"]]
    assert weights == pytest.approx(sorted(expected.flat, reverse=True), abs=1e-6)
    assert weights == pytest.approx([expected[h["layer"], h["head"]] for h in focus["heads"]], 1e-5)


def test_attend_shows_each_occurrence_of_a_whole_word(clearhead, tiny):
    shown = clearhead("attend", "it bites, with it", "--token", "it", *tiny)
    assert shown.count("looks, from position") == 2
    assert 'the nearest is "bites,"' in clearhead.error(
        "attend", "it bites,", "--token", "bytes", *tiny
    )


def test_attend_prints_the_numbers_that_json_gives(clearhead, tiny):
    mean = np.mean(clearhead.json("attend", SENTENCE, *tiny)["weights"], axis=(0, 1))
    shown = clearhead("attend", SENTENCE, "--position", 5, *tiny).split("Where ")[1]
    bars = re.findall(r'^ +\d+  ".*" +([\d.]+)%', shown, re.MULTILINE)
    assert [float(bar) for bar in bars] == pytest.approx(100 * mean[5, :6], abs=0.051)


def test_a_long_text_fits_the_terminal(clearhead, tiny):
    clearhead.env["COLUMNS"] = "80"
    grid = clearhead("attend", SENTENCE * 12, *tiny).splitlines()[1:]
    assert max(map(len, grid)) <= 80
    assert len(grid) < 100


def test_escapes_show_as_text(clearhead, tiny):
    for command in ("attend", "tokenize", "score", "blend"):
        shown = clearhead(command, "a\x1b[2Jb\u202e</script>", *tiny)
        assert "\\x1B" in shown
        assert not {"\x1b", "\u202e"} & set(shown)


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colour_needs_a_terminal_and_no_veto(clearhead, tiny, no_colour):
    reader, writer = pty.openpty()
    command = [clearhead.program, "attend", "ab", "--top", "0", *tiny]
    subprocess.run(command, stdout=writer, env={"NO_COLOR": no_colour}, check=True)
    assert (b"\x1b[" in os.read(reader, 65536)) == (not no_colour)


def test_a_seed_repeats_a_sample(clearhead, tiny):
    def sample(*flags):
        return clearhead.json("generate", "The", "-n", 30, "--temperature", 1, *flags, *tiny)

    first = sample()
    assert sample("--seed", first["seed"], "--threads", 1) == first
    assert sample("--seed", 1)["ids"] != sample("--seed", 2)["ids"]


def test_a_stop_string_spans_tokens(clearhead, tiny):
    flags = ("generate", "The", "-n", 200, "--temperature", 1, "--seed", 1, "--ignore-eos", *tiny)
    text = clearhead.json(*flags)["text"]
    stop = re.findall("[ -~]{9}", text)[0]
    result = clearhead.json(*flags, "--stop", "never", f"--stop={stop}")
    assert (result["text"], result["finish_reason"]) == (text[: text.index(stop)], "stop")
    assert clearhead.json(*flags, f"--stop={text[-1]}never")["text"] == text


def test_predict_and_score_agree(clearhead, tiny):
    candidates = clearhead.json("predict", "--ids", "5,6", "--top", 999, *tiny)["predictions"][0][
        "candidates"
    ]
    assert sum(c["prob"] for c in candidates) == pytest.approx(1, abs=1e-5)
    score = clearhead.json("score", "--ids", f"5,6,{candidates[0]['id']}", *tiny)
    assert score["logprobs"][0] is None
    assert np.exp(score["logprobs"][2]) == pytest.approx(candidates[0]["prob"], rel=1e-5)
    assert score["perplexity"] == pytest.approx(np.exp(-np.mean(score["logprobs"][1:])))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_files_read_the_same_however_saved(clearhead, tiny, encoding):
    saved = "café\r\nau lait".encode(encoding)
    expected = clearhead.json("score", "café\nau lait", *tiny)
    assert clearhead.json("score", "--file", "-", *tiny, stdin=saved) == expected


def test_tokenize_counts_characters_and_adds_bos_on_request(clearhead, tiny):
    result = clearhead.json("tokenize", "é the", "--bos", *tiny)
    assert result["tokens"] == ["<|endoftext|>", "\\xC3", "\\xA9", " the"]
    assert result["offsets"] == [[0, 0], [0, 1], [0, 1], [1, 5]]
    assert clearhead.json("tokenize", "--ids", str(result["ids"][1:]), *tiny)["text"] == "é the"


def test_truncate_keeps_the_end_of_a_prompt(clearhead, tiny):
    ids = [i % 300 for i in range(750)]
    done = clearhead.run("predict", "--ids", ids, "--truncate", *tiny)
    assert b"cut 50 tokens" in done.stderr
    assert done.stdout.decode() == clearhead("predict", "--ids", ids[50:], *tiny)
    assert len(clearhead.json("score", "--ids", ids, *tiny)["logprobs"]) == 750


def test_info_and_bench(clearhead, tiny):
    # 301·21 + 700·21 + 2·(4·21 + 22·63 + 22·21 + 22·37 + 38·21) + 2·21
    assert clearhead.json("info", *tiny)["parameters"] == 28151
    assert clearhead.json("info", "--dtype", "bf16", *tiny)["bytes"] == 2 * 28151
    clearhead.env["CLEARHEAD_CPU"] = "portable"
    result = clearhead.json("bench", "--runs", 1, "--threads", 1, *tiny)
    assert (result["kernels"], result["threads"]) == ("portable", 1)
    assert [(row["work"], row["tokens"]) for row in result["results"]] == [
        ("prompt", 512),
        ("decode", 128),
    ]


@pytest.mark.models
def test_where_it_looks_in_gpt2(clearhead):
    shown = clearhead("attend", SENTENCE, "--token", "it")
    assert "rests on the first token" in shown
    assert re.search(r'4\.11 .* " because"', shown)  # The published previous-token head.


def test_show_special_and_an_empty_prompt(clearhead, fixtures):
    flags = ["", "--logit-bias", "0=100", "-m", fixtures / "llama"]
    assert clearhead("generate", *flags) == "\n"
    assert clearhead("generate", *flags, "--show-special") == "<|endoftext|>\n"
    assert clearhead("chat", "a", *flags[1:], "--show-special") == "<|endoftext|>\n"
