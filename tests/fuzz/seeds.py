"""Writes small valid inputs for each fuzz target to start from. Usage: seeds.py FOLDER"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import save

TESTS = Path(__file__).parent.parent
sys.path[:0] = [str(TESTS / "io/text"), str(TESTS / "io/grammar"), str(TESTS)]
from pipelines import PIPELINES, RULES, train  # noqa: E402
from schema_cases import CASES  # noqa: E402
from spm_models import train_spm  # noqa: E402
from support.gguf_files import Type, write_llama  # noqa: E402


def small_gguf(kind, tokenizer):
    def add_tokenizer(writer):
        writer.add_tokenizer_model(tokenizer)
        writer.add_tokenizer_pre("smollm")
        writer.add_token_list(["<unk>", "<s>", "</s>", "a", "n", "an"])
        writer.add_token_types([2, 3, 3, 1, 1, 1])
        writer.add_token_scores([0.0, 0.0, 0.0, -1.0, -2.0, -3.0])
        writer.add_token_merges(["a n"])
        for add in (writer.add_unk_token_id, writer.add_bos_token_id, writer.add_sep_token_id):
            add(1)

    with tempfile.TemporaryDirectory() as folder:
        write_llama(Path(folder, "seed.gguf"), kind, vocab=6, change=add_tokenizer)
        return Path(folder, "seed.gguf").read_bytes()


def requests():
    """Each with its place in serve::Route."""
    schema = {"type": "object", "properties": {"a": {"enum": [1, "b"]}}}
    function = {"name": "f", "parameters": schema, "strict": True}
    call = {"id": "1", "function": {"name": "f", "arguments": '{"a": 1}'}}
    said = [{"role": "user", "content": "a"}, {"role": "assistant", "tool_calls": [call]}]
    short = {"max_tokens": 3, "stream": True}
    answer = {"type": "json_schema", "json_schema": {"schema": schema}}
    yield (
        0,
        {"prompt": ["a", [1]], "echo": True, "logprobs": 1, "stop": "b", "keep": "hook_embed"}
        | short,
    )
    yield 1, {"messages": said, "response_format": answer, "truncate": True, "n": 2} | short
    tools = [{"type": "function", "function": function}]
    yield (
        1,
        {
            "messages": [*said, {"role": "tool", "content": "b"}],
            "tools": tools,
            "tool_choice": "required",
        }
        | short,
    )
    yield (
        1,
        {"messages": [{"role": "assistant", "content": "a"}], "continue_final_message": True}
        | short,
    )
    items = [
        {"type": "function_call"} | call["function"],
        {"type": "function_call_output", "output": "a"},
    ]
    flat = {"type": "function"} | function
    yield (
        2,
        {
            "input": items,
            "tools": [flat],
            "tool_choice": flat,
            "max_output_tokens": 3,
            "stream": True,
        },
    )
    yield 3, {"input": ["a", "b"], "dimensions": 3, "edits": [{"op": "zero", "hook": "hook_embed"}]}
    yield 4, {"query": "a", "texts": ["b"], "raw_scores": True}
    yield 5, {"query": "a", "documents": ["b c", {"text": "d"}], "max_tokens_per_doc": 1}
    yield 6, {"input": ["a", "b"], "pair": "c", "labels": None}


def seeds():
    for schema, _ in CASES:
        yield "schema", json.dumps(schema).encode()
    for route, body in requests():
        yield "request", f"{route}{json.dumps(body)}".encode()
    head = b"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\n"
    yield "request", head + b"Content-Length: 2\r\nExpect: 100-continue\r\n\r\n{}"
    yield "request", head + b"Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n"
    for case in (Type.Q4_0, "gpt2"), (Type.Q5_1, "llama"), (Type.Q8_0, "bert"), (Type.IQ4_NL, "t5"):
        yield "gguf", small_gguf(*case)
    for name in ("gemma3", "granite-moe", "phi3"):
        yield "gguf", (TESTS / f"expected/gguf/{name}.gguf").read_bytes()
    for dtype in (np.float16, np.float32, np.float64):
        yield "safetensors", save({"a": np.ones((2, 3), dtype), "b": np.zeros(2, np.int64)})
    for config in sorted(TESTS.glob("fixtures/*/config.json")):
        generation = config.with_name("generation_config.json")
        extra = json.loads(generation.read_text()) if generation.exists() else {}
        yield "config", json.dumps(json.loads(config.read_text()) | extra).encode()
    # T5's character map is a quarter of a megabyte, which would slow every mutation.
    for name in sorted(PIPELINES.keys() - {"t5"}):
        tokenizer = train(name, ["a bank, 12 é banks"], size=30, all_bytes=False)
        yield "tokenizer", tokenizer.to_str().encode() + "\0 A bank  é<s> 12語".encode()
    for options in ({}, {"byte_fallback": True}, {"remove_extra_whitespaces": False}):
        yield "spm", train_spm(["a bank, 12 é banks"], size=300, rules=RULES, **options)
    for template in sorted(TESTS.glob("io/text/templates/*.jinja")):
        yield "chat_template", template.read_bytes()


for number, (target, content) in enumerate(seeds()):
    folder = Path(sys.argv[1], target)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"seed-{number}").write_bytes(content)
