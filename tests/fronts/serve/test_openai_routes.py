"""Each route through the official client, against what transformers recorded."""

import json
import math
from collections import Counter
from pathlib import Path

import numpy as np
import openai
import pytest
from safetensors.numpy import load_file
from tokenizers import Tokenizer

TESTS = Path(__file__).parents[2]
TASKS = json.loads((TESTS / "expected/tasks.json").read_text())
LLAMA = load_file(TESTS / "fixtures/llama/expected.safetensors")
TOKENIZER = Tokenizer.from_file(str(TESTS / "fixtures/llama/tokenizer.json"))
GPT2 = load_file(TESTS / "fixtures/gpt2/expected.safetensors")  # It has the same tokenizer.
PROMPT, NEW = (GPT2[f"generate-9-1/{part}"].tolist() for part in ("prompt", "new"))
GREEDY = {"model": "m", "temperature": 0}


def tasks(command, flag=None):
    return [
        pytest.param(task, id=task["model"], marks=[pytest.mark.models] * ("/" in task["model"]))
        for task in TASKS
        if task["arguments"][0] == command and (flag is None or flag in task["arguments"])
    ]


def test_a_completion_is_what_transformers_writes(serve):
    answer = serve("gpt2").client.completions.create(prompt=PROMPT, max_tokens=20, **GREEDY)
    (choice,) = answer.choices
    assert (choice.text, choice.finish_reason) == (TOKENIZER.decode(NEW[:20]), "length")
    assert (answer.object, answer.model, choice.index) == ("text_completion", "m", 0)
    usage = answer.usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (9, 20, 29)


@pytest.mark.models
def test_gpt2_writes_what_it_does_in_transformers(clearhead, serve):
    expected = load_file(TESTS / "expected/openai-community--gpt2.safetensors")
    prompt, new = (expected[f"generate-17-1/{part}"].tolist() for part in ("prompt", "new"))
    client = serve("openai-community/gpt2").client
    answer = client.completions.create(prompt=prompt, max_tokens=64, logprobs=0, **GREEDY)
    tokens = clearhead.json("tokenize", "--ids", str(new))["tokens"]
    assert answer.choices[0].logprobs.tokens == tokens


def test_echo_scores_a_prompt_as_the_evaluation_harness_asks(llama):
    ids = LLAMA["83/ids"].tolist()
    answer = llama.client.completions.create(
        prompt=[ids, ids[:17]], echo=True, logprobs=1, max_tokens=1, seed=1234, **GREEDY
    )
    whole, start = (choice.logprobs for choice in answer.choices)
    assert [choice.index for choice in answer.choices] == [0, 1]
    assert (len(whole.token_logprobs), len(start.token_logprobs)) == (84, 18)
    assert whole.token_logprobs[0] is whole.top_logprobs[0] is None
    assert whole.token_logprobs[:17] == start.token_logprobs[:17]
    # The record has the largest of every row, and a sample of the rest.
    recorded = np.full((83, 301), -np.inf)
    recorded.flat[LLAMA["83/logprobs/at"]] = LLAMA["83/logprobs/values"]
    best = [max(top.values()) for top in whole.top_logprobs[1:]]
    assert best == pytest.approx(recorded.max(1), abs=1e-3)
    assert whole.token_logprobs[-1] == best[-1]
    pairs = zip(whole.tokens[1:], whole.token_logprobs[1:], whole.top_logprobs[1:], strict=True)
    assert all(top[token] == logprob for token, logprob, top in pairs)


def test_a_prompts_own_tokens_get_their_log_probabilities(llama):
    recorded = zip(LLAMA["17/logprobs/at"], LLAMA["17/logprobs/values"], strict=True)
    cases = [(*divmod(int(at), 301), value) for at, value in recorded]
    prompts = [[*LLAMA["17/ids"].tolist()[: row + 1], token] for row, token, _ in cases]
    answer = llama.client.completions.create(
        prompt=prompts, echo=True, logprobs=0, max_tokens=0, **GREEDY
    )
    scores = [choice.logprobs.token_logprobs[-1] for choice in answer.choices]
    assert scores == pytest.approx([value for *_, value in cases], abs=1e-3)
    assert answer.usage.completion_tokens == 0


def test_an_end_token_is_scored_but_not_shown(llama):
    options = {"prompt": "the", "logit_bias": {"0": 100}, "logprobs": 0, **GREEDY}
    (choice,) = llama.client.completions.create(**options).choices
    assert (choice.text, choice.finish_reason, len(choice.logprobs.tokens)) == ("", "stop", 1)
    assert llama.complete(**options, ignore_eos=True)["usage"]["completion_tokens"] == 16
    assert llama.complete(**options, min_tokens=3)["usage"]["completion_tokens"] == 4


def test_offsets_count_characters(llama):
    text = "é the 日 dog"
    (letter,) = TOKENIZER.encode("x").ids
    answer = llama.complete(text, echo=True, logprobs=0, max_tokens=3, logit_bias={letter: 100})
    starts = [start for start, _ in TOKENIZER.encode(text).offsets]
    assert answer["choices"][0]["text"] == text + "xxx"
    assert answer["choices"][0]["logprobs"]["text_offset"] == [*starts, 11, 12, 13]


def test_tokens_that_read_alike_do_not_hide_each_other(serve, fixtures, tmp_path):
    for name in ("config.json", "model.safetensors"):
        (tmp_path / name).write_bytes((fixtures / "gpt2" / name).read_bytes())
    words = {"type": "WordLevel", "vocab": {f"a{i}": i for i in range(301)}, "unk_token": "a0"}
    erasers = [{"type": "Replace", "pattern": {"String": str(i)}, "content": ""} for i in range(10)]
    decoder = {"type": "Sequence", "decoders": erasers}
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": words, "decoder": decoder}))
    (choice,) = serve(tmp_path).complete([5, 6], logprobs=20, max_tokens=1)["choices"]
    (top,) = choice["logprobs"]["top_logprobs"]
    assert len(top) == 20
    assert top["a"] == max(top.values())
    assert sum(key.startswith("token_id:") for key in top) == 19


@pytest.mark.parametrize("extra", [{}, {"echo": True, "logprobs": 2}, {"n": 3, "temperature": 1}])
def test_a_stream_adds_up_to_the_whole_answer(llama, extra):
    options = {"prompt": ["the dog", "naïve"], "max_tokens": 60, "seed": 1} | GREEDY | extra
    whole = llama.client.completions.create(**options)
    *chunks, last = llama.client.completions.create(
        stream=True, stream_options={"include_usage": True}, **options
    )
    assert (last.choices, last.usage.total_tokens) == ([], whole.usage.total_tokens)
    assert {(chunk.id, chunk.usage) for chunk in chunks} == {(last.id, None)}
    for choice in whole.choices:
        *pieces, end = [c.choices[0] for c in chunks if c.choices[0].index == choice.index]
        assert "".join(piece.text for piece in pieces) == choice.text
        assert {piece.finish_reason for piece in pieces} == {None}
        assert end.finish_reason == choice.finish_reason
        for field, values in choice.logprobs or []:
            assert [x for piece in pieces for x in getattr(piece.logprobs, field)] == values


@pytest.mark.parametrize("stream", [False, True])
def test_a_stop_string_is_left_out(serve, stream):
    text = TOKENIZER.decode(NEW[:40])
    stop = next(text[i : i + 5] for i in range(10, 80) if "\ufffd" not in text[i : i + 5])
    stops = [f"never {i}" for i in range(9)] + [stop]
    answer = serve("gpt2").client.completions.create(
        prompt=PROMPT, max_tokens=40, stop=stops, stream=stream, **GREEDY
    )
    choices = [chunk.choices[0] for chunk in answer] if stream else answer.choices
    assert "".join(choice.text for choice in choices) == text[: text.index(stop)]
    assert choices[-1].finish_reason == "stop"


def test_sampling_is_by_default_from_the_whole_distribution(llama):
    answer = llama.post("completions", prompt=[[7]] * 16, n=128, max_tokens=1, logprobs=0, seed=-5)
    assert answer["choices"][128]["logprobs"] == answer["choices"][0]["logprobs"]
    drawn = Counter()
    for seed in range(0, 2048, 128):
        answer = llama.post("completions", prompt=[7], n=128, max_tokens=1, logprobs=0, seed=seed)
        drawn.update(choice["logprobs"]["token_logprobs"][0] for choice in answer["choices"])
    assert len(drawn) > 100
    for logprob, count in drawn.most_common(5):
        assert count / 2048 == pytest.approx(math.exp(logprob), abs=0.02)


@pytest.mark.parametrize(("presence", "frequency"), [(0.7, 0), (0, -0.4), (-2, 0.9)])
def test_penalties_follow_openais_formula(llama, presence, frequency):
    penalties = {"presence_penalty": presence, "frequency_penalty": frequency}
    answer = llama.complete(PROMPT, max_tokens=150, logprobs=20, ignore_eos=True, **penalties)
    logprobs, counts = answer["choices"][0]["logprobs"], Counter()
    swayed = 0
    for token, top in zip(logprobs["tokens"], logprobs["top_logprobs"], strict=True):
        scores = {t: p - counts[t] * frequency - (counts[t] > 0) * presence for t, p in top.items()}
        assert scores[token] == pytest.approx(max(scores.values()), abs=1e-5)
        swayed += top[token] < max(top.values())
        counts[token] += 1
    assert swayed > 0


@pytest.mark.parametrize("task", tasks("chat"))
def test_a_chat_is_what_transformers_writes(serve, task):
    client, messages = serve(task["model"]).client, []
    for text in task["arguments"][1:-2]:
        messages.append({"role": "user", "content": [{"type": "text", "text": text}]})
        answer = client.chat.completions.create(messages=messages, max_tokens=30, **GREEDY)
        messages.append(answer.choices[0].message.model_dump())
    assert (answer.choices[0].message.content, answer.choices[0].finish_reason) == (
        task["fields"]["text"],
        "stop",
    )
    assert answer.usage.completion_tokens == len(task["fields"]["ids"])
    assert answer.usage.prompt_tokens_details.cached_tokens > 0

    with client.chat.completions.stream(
        messages=messages[:-1], max_completion_tokens=30, logprobs=True, top_logprobs=3, **GREEDY
    ) as stream:
        (choice,) = stream.get_final_completion().choices
    assert (choice.message.role, choice.message.content) == ("assistant", task["fields"]["text"])
    spelled = bytes(byte for token in choice.logprobs.content for byte in token.bytes)
    assert spelled.decode(errors="replace") == choice.message.content
    for token in choice.logprobs.content:
        assert [len(token.top_logprobs), token.top_logprobs[0].logprob] == [3, token.logprob]


def test_the_template_gets_roles_and_variables(llama):
    messages = [{"role": "developer", "content": "be"}, {"role": "user", "content": "it"}]
    answer = llama.post(
        "chat/completions",
        messages=messages,
        max_tokens=1,
        chat_template_kwargs={"opening": "z"},
        keep="hook_embed",
    )
    end = TOKENIZER.id_to_token(0)
    assert "".join(answer["choices"][0]["tokens"]) == f"s:be{end}u:it{end}z:"


def test_an_encoder_decoder_writes_what_transformers_does(serve):
    expected = load_file(TESTS / "fixtures/bart/expected.safetensors")
    prompt, new = (expected[f"generate-9-1/{part}"].tolist() for part in ("prompt", "new"))
    answer = serve("bart").client.completions.create(model="m", prompt=prompt, max_tokens=64)
    tokenizer = Tokenizer.from_file(str(TESTS / "fixtures/bart/tokenizer.json"))
    assert answer.choices[0].text == tokenizer.decode(new)


@pytest.mark.parametrize("task", tasks("embed")[:3])
def test_embeddings_are_those_of_sentence_transformers(serve, task):
    client, texts = serve(task["model"]).client, task["arguments"][1:5]
    extra = {"truncate": True, "prompt_name": (task["arguments"][6:] or [None])[0]}
    expected = np.array(task["fields"]["embeddings"])

    def vectors(**options):
        answer = client.embeddings.create(model="m", input=texts, extra_body=extra, **options)
        assert [item.index for item in answer.data] == [0, 1, 2, 3]
        assert answer.usage.total_tokens > 20
        return np.array([item.embedding for item in answer.data], np.float32)

    assert vectors() == pytest.approx(expected, abs=1e-4)
    assert (vectors(encoding_format="float") == vectors()).all()
    start = expected[:, :4] / np.linalg.norm(expected[:, :4], axis=1, keepdims=True)
    assert vectors(dimensions=4) == pytest.approx(start, abs=1e-4)
    with pytest.raises(openai.BadRequestError, match="truncate") as refused:
        client.embeddings.create(model="m", input=texts)
    assert (refused.value.param, refused.value.code) == ("input[3]", "context_length_exceeded")


@pytest.mark.parametrize("model", ["llama", "bart"])
def test_other_models_embed_as_the_command_does(clearhead, serve, fixtures, model):
    texts = ["the dog " * (150 if model == "llama" else 20), "the"]
    expected = clearhead.json("embed", *texts, "-m", fixtures / model)["embeddings"]
    answer = serve(model).post("embeddings", input=texts)
    assert [item["embedding"] for item in answer["data"]] == expected


@pytest.mark.parametrize("task", tasks("classify", "--query"))
def test_reranking_gives_the_scores_of_transformers(clearhead, serve, fixtures, task):
    *documents, _, _, query = task["arguments"][1:]
    path = task["model"] if "/" in task["model"] else fixtures / task["model"]
    last = clearhead.json("classify", "x", "-m", path, "--query", "y")["results"][0]
    config = TESTS / "fixtures" / task["model"] / "config.json"
    label = json.loads(config.read_text())["id2label"]["2"] if len(last) > 1 else last[0]["label"]
    scores = [
        next(x["score"] for x in labels if x["label"] == label)
        for labels in task["fields"]["results"]
    ]
    server = serve(task["model"])
    results = server.post("rerank", query=query, documents=documents, truncate=True)["results"]
    assert [r["index"] for r in results] == list(np.argsort(scores)[::-1])
    assert [r["relevance_score"] for r in results] == pytest.approx(sorted(scores)[::-1], abs=1e-4)
    assert [r["document"]["text"] for r in results] == [documents[r["index"]] for r in results]
    objects = [{"text": text} for text in documents]
    best = server.post(
        "rerank", query=query, documents=objects, truncate=True, top_n=1, return_documents=False
    )
    assert best["results"] == [{key: results[0][key] for key in ("index", "relevance_score")}]


def test_models_health_and_metrics(start):
    server = start("gpt2")
    assert [(m.id, m.max_model_len) for m in server.client.models.list()] == [("m", 700)]
    assert server.client.models.retrieve("m").object == "model"
    with pytest.raises(openai.NotFoundError, match='not .?"owner/other'):
        server.client.models.retrieve("owner/other")
    assert json.loads(server.request("GET", "/health").text) == {"status": "ok"}
    server.complete([1, 2, 3], max_tokens=5, ignore_eos=True)
    server.request("GET", '/private"path')
    counted = ["prompt_tokens_total", "generated_tokens_total", "passes_total", "read_tokens_total"]
    assert [server.metric(name) for name in counted] == [3, 5, 5, 7]
    assert server.metric("first_token_seconds_bucket", le="+Inf") == 1
    assert server.metric("requests_total", route="/v1/models", status="404") == 1
    server.close()
    assert "/v1/completions 200" in server.logged()
    assert "private" not in server.logged()


@pytest.mark.parametrize("name", ["gpt2-labels", "bart-labels"])
def test_a_decoder_reranks_by_its_last_token(clearhead, serve, task_folder, name):
    folder, documents = task_folder(name), ["the dog", "money in the bank"]
    results = clearhead.json("classify", *documents, "--query", "it", "-m", folder)["results"]
    scores = [x["score"] for labels in results for x in labels if x["label"] == "entailment"]
    served = serve(folder).post("rerank", query="it", documents=documents)["results"]
    assert [r["relevance_score"] for r in served] == pytest.approx(sorted(scores)[::-1], abs=1e-6)
