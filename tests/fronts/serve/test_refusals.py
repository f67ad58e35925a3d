"""Bad requests, limits and guards."""

import codecs
import json

import openai
import pytest
from support.api_server import read_all

USER = [{"role": "user", "content": "the dog"}]
BASES = {
    "completions": {"prompt": "the dog"},
    "chat/completions": {"messages": USER},
    "embeddings": {"input": "the dog"},
}
TOOL = {"type": "function", "function": {"name": "f"}}
Z = "blocks.0.attn.hook_z"


def edit(**fields):
    return {"edits": [{"op": "add", "hook": Z, "value": 1} | fields]}


def cases(route, *rows):
    return [pytest.param(route, *row, id=f"{route}-{row[1][:30]}") for row in rows]


@pytest.mark.parametrize(
    ("route", "fields", "param", "status"),
    cases(
        "completions",
        ({"model": "/etc/passwd"}, "model", 404),
        ({"model": 3}, "model", 400),
        ({"prompt": None}, "prompt", 400),
        ({"prompt": []}, "prompt", 400),
        ({"prompt": ["a", []]}, "prompt[1]", 400),
        ({"prompt": ["a", 1]}, "prompt[1]", 400),
        ({"prompt": [1, 301]}, "prompt[1]", 400),
        ({"prompt": [[1], [2, -1]]}, "prompt[1][1]", 400),
        ({"prompt": [1.5]}, "prompt[0]", 400),
        ({"prompt": [1] * 701}, "prompt", 400),
        ({"prompt": "x " * 800}, "prompt", 400),
        ({"prompt": [1] * 700}, "max_tokens", 400),
        ({"min_tokens": 9, "max_tokens": 3}, "min_tokens", 400),
        ({"keep": [Z, "*.hook_z"]}, "keep[1]", 400),
        ({"keep": [{"hook": Z, "heads": [1, 0, 1]}]}, "keep", 400),
        ({"edits": edit(hook="*.hook_z")["edits"] * 129}, "edits[128]", 413),
        ({"x" * 3000: 1}, "x" * 200, 400),
        ({"prompt": ["a"] * 2049}, "prompt", 413),
        ({"prompt": ["a"] * 17, "n": 128}, "n", 413),
        ({"prompt": ["a"] * 2000, "max_tokens": 600}, "max_tokens", 413),
        ({"prompt": [[1] * 600] * 600, "echo": True, "logprobs": 20}, "logprobs", 413),
        ({"max_tokens": 700}, "max_tokens", 400),
        ({"max_tokens": -1}, "max_tokens", 400),
        ({"max_tokens": 1e99}, "max_tokens", 400),
        ({"temperature": "hot"}, "temperature", 400),
        ({"temperature": 2.1}, "temperature", 400),
        ({"temprature": 1}, "temprature", 400),
        ({"top_p": 1.1}, "top_p", 400),
        ({"n": 0}, "n", 400),
        ({"seed": 0.5}, "seed", 400),
        ({"stop": ["a", ""]}, "stop[1]", 400),
        ({"stop": ["a"] * 257}, "stop", 413),
        ({"stream": "yes"}, "stream", 400),
        ({"stream_options": {"x": 1}}, "stream_options.x", 400),
        ({"logprobs": 21}, "logprobs", 400),
        ({"logit_bias": {"301": 1}}, "logit_bias.301", 400),
        ({"logit_bias": {"3": 101}}, "logit_bias.3", 400),
        ({"best_of": 2}, "best_of", 400),
        ({"suffix": "end"}, "suffix", 400),
        ({"keep": ["blocks.9.hook_z"]}, "keep[0]", 400),
        ({"keep": [{"hook": Z, "head": 1}]}, "keep[0].head", 400),
        ({"keep": [{"hook": Z, "heads": [6]}]}, "keep", 400),
        ({"keep": [{"hook": Z, "positions": [99]}]}, "keep", 400),
        ({"keep": "*", "prompt": [1] * 680, "n": 4}, "keep", 413),
        ({"edits": [Z]}, "edits[0]", 400),
        (edit(op="load"), "edits[0].op", 400),
        (edit(op="zero"), "edits[0].value", 400),
        (edit(value=None), "edits[0].value", 400),
        (edit(value="vector.npy"), "edits[0].value", 400),
        (edit(value=[[1, 2], [3]]), "edits[0].value[1]", 400),
        (edit(value=[]), "edits[0]", 400),
        (edit(value=[1, 2, 3]), "edits[0]", 400),
        (edit(value=1e300), "edits[0].value", 400),
    )
    + cases(
        "chat/completions",
        ({"messages": []}, "messages", 400),
        ({"messages": "hello"}, "messages", 400),
        ({"messages": [{"role": "user"}]}, "messages[0].content", 400),
        ({"messages": [{"role": "function", "content": "a"}]}, "messages[0].role", 400),
        (
            {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}]},
            "messages[0].content[0].type",
            400,
        ),
        ({"messages": [USER[0] | {"tool_calls": [{}]}]}, "messages[0].tool_calls", 400),
        ({"messages": USER * 400}, "messages", 400),
        ({"max_completion_tokens": 700}, "max_completion_tokens", 400),
        ({"max_completion_tokens": 7, "max_tokens": 8}, "max_tokens", 400),
        ({"tools": [{"type": "function"}]}, "tools[0].function.name", 400),
        ({"tools": [TOOL, TOOL]}, "tools[1]", 400),
        ({"tools": [TOOL], "tool_choice": "always"}, "tool_choice", 400),
        ({"tool_choice": TOOL}, "tool_choice.function.name", 400),
        (
            {
                "messages": [
                    {
                        "role": "assistant",
                        "tool_calls": [{"function": {"name": "f", "arguments": "{"}}],
                    }
                ]
            },
            "messages[0].tool_calls[0].function.arguments",
            400,
        ),
        ({"continue_final_message": True}, "continue_final_message", 400),
        ({"add_generation_prompt": False}, "add_generation_prompt", 400),
        ({"tool_choice": "required"}, "tool_choice", 400),
        ({"response_format": {"type": "yaml"}}, "response_format.type", 400),
        ({"reasoning_effort": "low"}, "reasoning_effort", 400),
        ({"logprobs": 1}, "logprobs", 400),
        ({"top_logprobs": 1}, "top_logprobs", 400),
        ({"chat_template": "{{ 1 }}"}, "chat_template", 400),
        ({"chat_template_kwargs": {"messages": []}}, "chat_template_kwargs", 400),
    )
    + cases(
        "embeddings",
        ({"input": ["a", ""]}, "input[1]", 400),
        ({"input": [999]}, "input[0]", 400),
        ({"input": [1] * 701}, "input", 400),
        ({"input": ["a"] * 2049}, "input", 413),
        ({"dimensions": 37}, "dimensions", 400),
        ({"encoding_format": "int8"}, "encoding_format", 400),
        ({"prompt_name": "query"}, "prompt_name", 400),
    ),
)
def test_a_refusal_names_the_field(llama, route, fields, param, status):
    refusal = llama.refusal(route, BASES[route] | fields)
    assert refusal[:2] == (status, param), refusal
    assert param in refusal[2]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "not valid JSON"),
        (b'{"prompt": "a"', "not valid JSON"),
        (b'{"prompt": "\xff"}', "not valid JSON"),
        (b'{"prompt": "\\ud800"}', "not valid JSON"),
        (b"[" * 100_000, "nested"),
        (b"[]", "object is expected"),
        (b'{"prompt": "a", "prompt": "b"}', "twice"),
    ],
    ids=range(7),
)
def test_a_body_that_is_no_json_object(llama, body, words):
    status, _, message = llama.refusal("completions", body)
    assert (status, words in message) == (400, True), message


def test_harmless_values_are_accepted(llama):
    neutral = {"tools": [], "response_format": {"type": "text"}, "user": "u", "audio": None}
    neutral |= {"prompt_cache_retention": "24h", "reasoning_effort": "none", "store": True}
    body = {"messages": USER, "max_tokens": 5, "temperature": 0}
    answer = llama.post("chat/completions", **body, **neutral)
    assert answer["choices"] == llama.post("chat/completions", **body)["choices"]


def test_a_route_that_the_model_cannot_answer(llama, serve):
    assert llama.refusal("rerank", {"query": "a", "documents": ["b"]})[:2] == (400, "model")
    server = serve("bert-classifier")
    assert server.refusal("completions", {"prompt": "a"})[:2] == (400, "model")
    assert server.refusal("chat/completions", {"messages": USER})[:2] == (400, "model")
    for body, param in [
        ({"documents": ["a"]}, "query"),
        ({"query": "a", "documents": []}, "documents"),
        ({"query": "a", "documents": ["b", 1]}, "documents[1]"),
        ({"query": "a", "documents": ["b " * 100]}, "documents[0]"),
    ]:
        assert server.refusal("rerank", body)[:2] == (400, param)
    assert llama.request("GET", "/v1/completions").headers["Allow"] == "POST"
    assert llama.request("GET", "/v1/files").status == 404


def test_a_text_that_is_far_too_long_is_not_even_tokenized(llama, serve):
    text = "é" * 30_000
    for route, body in [
        ("completions", {"prompt": text}),
        ("chat/completions", {"messages": [{"role": "user", "content": text}]}),
        ("embeddings", {"input": text}),
    ]:
        assert "bytes, but" in llama.refusal(route, body)[2]
    assert llama.post("embeddings", input="a" + text, truncate=True)["usage"]["total_tokens"] == 700

    server = serve("bart", "--encoder-tokens", 20)
    assert server.client.models.retrieve("m").max_model_len == 20
    assert server.refusal("completions", {"prompt": [5] * 21})[:2] == (400, "prompt")
    assert (
        server.post("embeddings", input="the " * 50, truncate=True)["usage"]["total_tokens"] == 20
    )


def test_the_body_is_limited_in_chunks_too(serve):
    server = serve("gpt2", "--body-mb", 1)
    client = server.connect()
    client.sendall(
        b"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000001\r\n\r\n"
    )
    assert read_all(client).startswith("HTTP/1.1 413")
    assert server.refusal("completions", iter([b" " * 100_000] * 11))[0] == 413
    assert server.request("POST", "/v1/completions", iter([b'{"prompt"', b':"a"}'])).status == 200


@pytest.mark.parametrize("source", ["file", "environment"])
def test_an_api_key(serve, tmp_path, source):
    (tmp_path / "key").write_bytes(codecs.BOM_UTF8 + b"sesame\r\n")
    server = (
        serve("llama", "--api-key-file", tmp_path / "key")
        if source == "file"
        else serve("llama", env={"CLEARHEAD_API_KEY": "sesame"})
    )
    for wrong in ("sesam", "sesamesesame", "Sesame"):
        with pytest.raises(openai.AuthenticationError):
            server.client.with_options(api_key=wrong).completions.create(model="m", prompt="a")
    assert server.client.with_options(api_key="sesame").models.list().data
    paths = ["/health", "/metrics", "/v1/models"]
    assert [server.request("GET", path).status for path in paths] == [200, 401, 401]
    behind_proxy = {"Host": "api.example", "Authorization": "Bearer sesame"}
    assert server.request("GET", "/metrics", **behind_proxy).status == 200
    assert "sesam" not in server.logged()


def test_web_pages_get_in_only_when_asked(llama, serve):
    page = "http://localhost:3000"
    refused = llama.request("POST", "/v1/completions", {"prompt": "a"}, Origin=page)
    assert (refused.status, refused.headers["Access-Control-Allow-Origin"]) == (403, None)
    assert llama.request("GET", "/v1/models", Host="rebound.example").status == 403

    server = serve("llama", "--cors", page, env={"CLEARHEAD_API_KEY": "k"})
    asked = server.request(
        "OPTIONS", "/v1/completions", Origin=page, Access_Control_Request_Headers="authorization"
    )
    assert (asked.status, asked.headers["Access-Control-Allow-Headers"]) == (200, "authorization")
    for key, status in (("k", 200), ("x", 401)):
        answer = server.request("GET", "/v1/models", Origin=page, Authorization=f"Bearer {key}")
        assert (answer.status, answer.headers["Access-Control-Allow-Origin"]) == (status, page)
    assert server.request("GET", "/health", Origin="http://localhost:3001").status == 403


def test_it_does_not_start_on_bad_settings(clearhead, llama, fixtures, tmp_path):
    (tmp_path / "key").write_text("\n")
    assert "one API key" in clearhead.error("serve", "--api-key-file", tmp_path / "key")
    assert "--cors" in clearhead.error("serve", "--cors", "localhost:3000", status=2)
    assert "--batch" in clearhead.error("serve", "--batch", 0, status=2)
    assert "in use" in clearhead.error("serve", "--port", llama.port)
    assert "tokenizer" in clearhead.error("serve", "--port", 0, "-m", fixtures / "mistral")
    assert llama.url.startswith("http://127.0.0.1:")
    assert json.loads(llama.request("GET", "/health").text)["status"] == "ok"


def test_a_chat_that_is_too_long_has_the_code_that_clients_look_for(llama):
    with pytest.raises(openai.BadRequestError) as refused:
        llama.client.chat.completions.create(model="m", messages=USER * 400)
    assert refused.value.code == "context_length_exceeded"


def test_ids_from_another_tokenizer_are_not_embedded(serve, clearhead, fixtures):
    server = serve("embedder")
    ids = clearhead.json("tokenize", "the dog", "-m", fixtures / "embedder")["ids"]
    status, param, message = server.refusal("embeddings", {"input": [ids[1:-1]]})
    assert (status, param) == (400, "input[0]")
    assert "check_embedding_ctx_length=False" in message
    assert "ctx_length" in server.refusal("embeddings", {"input": [ids, [88386, 398]]})[2]
    assert server.post("embeddings", input=[ids])["data"]
    assert server.post("embeddings", input=[ids[1:-1]], add_special_tokens=False)["data"]
