"""What a JSON Schema adds to each token's time, and how long it takes to compile."""

import argparse
import statistics
import time
from typing import Any

from serving.client import Server, serving

ROUTE = "/v1/chat/completions"


def record(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


def several(item: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": item, "minItems": 20}


TEXT = {"type": "string"}
SCHEMAS = {
    "free strings": several(record(name=TEXT, job=TEXT, story=TEXT)),
    "bounded strings": several(
        record(name=TEXT | {"maxLength": 30}, story=TEXT | {"maxLength": 300})
    ),
    "numbers and enums": several(
        record(
            age={"type": "integer", "minimum": 0, "maximum": 120},
            height={"type": "number", "exclusiveMinimum": 0},
            job={"enum": ["baker", "teacher", "pilot"]},
        )
    ),
    "formats and patterns": several(
        record(
            name=TEXT | {"pattern": r"^[A-Z][a-z]{1,12} \w{1,12}$"},
            born=TEXT | {"format": "date-time"},
            email=TEXT | {"format": "email"},
        )
    ),
}


def time_request(server: Server, tokens: int, seed: int, schema: dict[str, Any] | None) -> float:
    body = {
        "messages": [{"role": "user", "content": "Invent twenty people. Answer in JSON."}],
        "max_tokens": tokens,
        "ignore_eos": True,
        "seed": seed,
        "response_format": schema and {"type": "json_schema", "json_schema": {"schema": schema}},
    }
    start = time.perf_counter()
    reply = server.ask(ROUTE, body)
    seconds = time.perf_counter() - start
    if reply.status != 200 or reply.objects()[0]["usage"]["completion_tokens"] != tokens:
        raise SystemExit(f"a reply lacks tokens: {reply.body[-300:]!r}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", default="int8")
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    print("| schema | ms per token: without, with | added | compiling, ms: first (median) |")
    print("|---|---|---|---|")
    with serving(
        args.program, "-m", args.model, "--dtype", args.dtype, "--draft", "none"
    ) as server:
        time_request(server, 1, 0, None)
        for name, schema in SCHEMAS.items():
            compiling, pairs = [], []
            for seed in range(args.rounds):
                # A request for no tokens takes one pass, and with a schema its compiling too.
                short = [time_request(server, 0, seed, each) for each in (None, schema)]
                long = [time_request(server, args.tokens, seed, each) for each in (None, schema)]
                compiling.append(1000 * (short[1] - short[0]))
                pairs.append(
                    [1000 * (b - a) / (args.tokens - 1) for a, b in zip(short, long, strict=True)]
                )
            plain, constrained = map(statistics.median, zip(*pairs, strict=True))
            added = statistics.median(b / a - 1 for a, b in pairs)
            times = f"{compiling[0]:.1f} ({statistics.median(compiling):.1f})"
            print(
                f"| {name} | {plain:.2f}, {constrained:.2f} | {added:+.1%} | {times} |", flush=True
            )


if __name__ == "__main__":
    main()
