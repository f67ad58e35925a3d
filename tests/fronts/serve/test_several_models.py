"""Several models in one server, classifying, reranking's spellings, and truncation."""

import json
import math
from concurrent.futures import ThreadPoolExecutor

import pytest

USER = [{"role": "user", "content": "the dog"}]
TEXTS = ["the dog bit the man", "the bank", "money"]
REQUESTS = {
    "embedder": ("embeddings", {"input": TEXTS}, "data"),
    "llama": ("chat/completions", {"messages": USER, "seed": 1, "max_tokens": 40}, "choices"),
    "bert-classifier": ("rerank", {"query": "the dog", "documents": TEXTS}, "results"),
    "bart": ("completions", {"prompt": "the dog", "model": "bart", "max_tokens": 9}, "choices"),
}


def test_each_model_answers_as_it_would_alone(serve, fixtures):
    def ask(server, name, **fields):
        route, body, key = REQUESTS[name]
        return server.post(route, **body | fields)[key]

    expected = {name: ask(serve(name), name, model="m") for name in REQUESTS}
    others = [
        flag for name in list(REQUESTS)[1:] for flag in ("-m", fixtures / name, "--name", name)
    ]
    server = serve("embedder", *others, "--cache-mb", 1, "--threads", 2)
    assert [model.id for model in server.client.models.list()] == ["m", *list(REQUESTS)[1:]]
    with ThreadPoolExecutor(8) as pool:  # A request that names no model gets one that suits it.
        answers = list(pool.map(lambda name: ask(server, name), [*REQUESTS] * 12))
    assert answers == [*expected.values()] * 12
    assert server.metric("cache_bytes") <= 1e6
    assert '"llama" can' in server.refusal("chat/completions", {"model": "m", "messages": USER})[2]
    longest = server.post("embeddings", input="the " * 900, truncate=True)["usage"]["total_tokens"]
    assert server.client.models.retrieve("m").max_model_len == longest
    status, _, message = server.refusal("embeddings", {"input": "a", "model": "gpt-4"})
    assert (status, '"m", "llama"' in message, "--name" in message) == (404, True, True)


def test_each_model_needs_a_name_of_its_own(clearhead, fixtures):
    twice = ["serve", "--port", 0, "-m", fixtures / "llama", "-m", fixtures / "llama"]
    assert "its own --name" in clearhead.error(*twice, status=2)
    assert "one for each" in clearhead.error(*twice, "--name", "a", status=2)


def scores(labels):
    return {label["label"]: pytest.approx(label["score"], abs=1e-6) for label in labels}


def test_classify_gives_what_the_command_does(serve, clearhead, fixtures):
    server, flags = (
        serve("bert-classifier"),
        ["classify", *TEXTS, "-m", fixtures / "bert-classifier"],
    )
    for fields, more in ({}, []), ({"pair": "the river"}, ["--pair", "the river"]):
        data = server.post("classify", input=TEXTS, **fields)["data"]
        results = clearhead.json(*flags, *more)["results"]
        assert [scores(item["labels"]) for item in data] == [
            {x["label"]: x["score"] for x in r} for r in results
        ]
        assert [item["label"] for item in data] == [labels[0]["label"] for labels in results]
    assert server.refusal("classify", {"input": TEXTS, "pair": ["a", "b"]})[:2] == (400, "pair")
    assert server.refusal("classify", {"input": "a", "labels": ["b", "c"]})[:2] == (400, "labels")
    assert serve("llama").refusal("classify", {"input": "a"})[:2] == (400, "model")


def test_zero_shot_labels_with_an_encoder_decoder(serve, clearhead, task_folder):
    folder = task_folder("bart-labels")
    data = serve(folder).post(
        "classify", input=TEXTS[:2], labels=["dog", "bank"], hypothesis_template="a {}"
    )["data"]
    flags = ["-m", folder, "--labels", "dog,bank", "--hypothesis-template", "a {}"]
    results = clearhead.json("classify", *TEXTS[:2], *flags)["results"]
    assert [scores(item["labels"]) for item in data] == [
        {x["label"]: x["score"] for x in r} for r in results
    ]


def test_the_spellings_of_cohere_and_text_embeddings_inference(serve):
    server = serve("bert-classifier")

    def post(path, **body):
        response = server.request("POST", path, {"query": "the dog"} | body)
        assert response.status == 200, response.text
        return json.loads(response.text)

    usual = post("/v1/rerank", documents=TEXTS)["results"]
    assert post("/rerank", texts=TEXTS, return_text=True, truncation_direction="Right") == [
        {"index": r["index"], "score": r["relevance_score"], "text": TEXTS[r["index"]]}
        for r in usual
    ]
    logits = [
        label["logit"]
        for label in server.post("classify", input="the dog", pair="money")["data"][0]["labels"]
    ]
    raw = post("/rerank", texts=["money"], raw_scores=True)[0]["score"]
    assert post("/rerank", texts=["money"])[0]["score"] == pytest.approx(
        math.exp(raw) / sum(map(math.exp, logits))
    )
    cut = post("/v2/rerank", model="m", documents=["the bank " * 500], max_tokens_per_doc=3)[
        "results"
    ]
    assert cut == post("/v2/rerank", documents=["the bank the"])["results"]
    assert set(cut[0]) == {"index", "relevance_score"}


def test_truncate_cuts_texts_and_drops_the_oldest_turns(serve, llama):
    server = serve("llama", "--truncate")
    long = "the dog " * 900
    assert server.post("embeddings", input=long)["usage"]["total_tokens"] == 700
    assert "--truncate" in server.refusal("embeddings", {"input": long, "truncate": False})[2]
    assert server.complete(long, max_tokens=5)["usage"]["prompt_tokens"] == 695
    assert server.complete([1] * 800, max_tokens=500)["usage"]["prompt_tokens"] == 200

    system, reply = {"role": "system", "content": "the bank"}, {"role": "assistant", "content": "a"}
    recent = [{"role": "user", "content": "the man " * 100}, reply, *USER]
    options = {"max_tokens": 20, "temperature": 0}
    whole = [system, {"role": "user", "content": long * 9}, reply, *recent]
    cut = server.post("chat/completions", messages=whole, **options)
    kept = llama.post("chat/completions", messages=[system, *recent], **options)
    assert (cut["choices"], cut["usage"]["prompt_tokens"]) == (
        kept["choices"],
        kept["usage"]["prompt_tokens"],
    )
    assert server.refusal("chat/completions", {"messages": whole[:2]})[:2] == (400, "messages")


def test_a_client_in_a_container_needs_its_host_allowed(serve, llama):
    host = "host.docker.internal:8000"
    assert "--allow-host" in llama.request("GET", "/v1/models", Host=host).text
    server = serve("llama", "--allow-host", "Host.Docker.Internal")
    hosts = [host, "localhost", "host.docker.internal.example"]
    assert [server.request("GET", "/v1/models", Host=name).status for name in hosts] == [
        200,
        200,
        403,
    ]
