"""Total tokens a second, and the time to the first token, for 1, 8 and 32 clients."""

import argparse
import contextlib
import random
import statistics
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from serving.client import GPT2, Reply, Server, serving, serving_llama_cpp

CLIENTS = (1, 8, 32)
PROMPT_TOKENS, NEW_TOKENS = 32, 128
ROUTE = "/v1/completions"


def make_request(rng: random.Random, args: argparse.Namespace) -> dict[str, Any]:
    """No two start alike, so nothing is reused."""
    prompt = rng.choices(range(256, 20_000), k=PROMPT_TOKENS)
    sampling = {"temperature": args.temperature, "top_k": args.top_k, "top_p": 1, "min_p": 0}
    stream = {"stream": True, "stream_options": {"include_usage": True}}
    length = {"max_tokens": NEW_TOKENS, "ignore_eos": True}
    return {"prompt": prompt, "seed": prompt[0], **sampling, **stream, **length}


def ask_together(server: Server, requests: list[dict[str, Any]]) -> tuple[list[Reply], float]:
    with ThreadPoolExecutor(len(requests)) as pool:
        start = time.perf_counter()
        replies = list(pool.map(partial(server.ask, ROUTE), requests))
        seconds = time.perf_counter() - start
    for reply in replies:
        if reply.status != 200 or reply.objects()[-1]["usage"]["completion_tokens"] != NEW_TOKENS:
            raise SystemExit(f"a reply lacks tokens: {reply.status} {reply.body[-300:]!r}")
    return replies, seconds


def text_of(reply: Reply) -> str:
    return "".join(choice["text"] for event in reply.objects() for choice in event["choices"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--model", default=GPT2)
    parser.add_argument("--dtype", default="f32")
    parser.add_argument("--temperature", type=float, default=1)
    parser.add_argument("--top-k", type=int, default=40, help="llama.cpp's default; 0 is all")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--llama-server", nargs=2, metavar=("PROGRAM", "GGUF"), help="to compare")
    args = parser.parse_args()
    flags = ["-m", args.model, "--dtype", args.dtype, "--draft", "none"]
    rng = random.Random(0)
    rates: dict[tuple[int, str], list[float]] = defaultdict(list)
    waits: dict[tuple[int, str], list[float]] = defaultdict(list)

    for count in CLIENTS:
        with contextlib.ExitStack() as stack:
            servers = {"clearhead": stack.enter_context(serving(args.program, *flags))}
            if args.llama_server:  # With just as many slots as clients, which suits it best.
                program, gguf = args.llama_server
                servers["llama.cpp"] = stack.enter_context(
                    serving_llama_cpp(program, gguf, count, 256)
                )
            for server in servers.values():
                ask_together(server, [make_request(rng, args)])
            for _ in range(args.rounds):
                requests = [make_request(rng, args) for _ in range(count)]
                for name, server in servers.items():
                    replies, seconds = ask_together(server, requests)
                    rates[count, name].append(count * NEW_TOKENS / seconds)
                    waits[count, name] += [1000 * reply.first_event for reply in replies]
                    if (count, name) == (8, "clearhead"):
                        together = list(zip(requests, replies, strict=True))

    print("| clients | server | tokens/s, best (median) | first token, ms: median (most) |")
    print("|---|---|---|---|")
    for (count, name), own in rates.items():
        wait = f"{statistics.median(waits[count, name]):.0f} ({max(waits[count, name]):.0f})"
        print(f"| {count} | {name} | {max(own):.0f} ({statistics.median(own):.0f}) | {wait} |")

    with serving(args.program, *flags) as fresh:
        if any(text_of(fresh.ask(ROUTE, body)) != text_of(reply) for body, reply in together):
            raise SystemExit("a client got another text in company than alone")
    print("Eight clients together got the texts that each gets alone.")


if __name__ == "__main__":
    main()
