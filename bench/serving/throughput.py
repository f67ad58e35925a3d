"""Total tokens a second, and the time to the first token, for 1, 8 and 32 clients."""

import argparse
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from serving.client import GPT2, Reply, serving

CLIENTS = (1, 8, 32)
PROMPT_TOKENS, NEW_TOKENS = 32, 128


def scored_tokens(reply: Reply) -> list[tuple[str, float]]:
    pieces = [event["choices"][0]["logprobs"] for event in reply.objects()[:-1]]
    return [pair for p in pieces for pair in zip(p["tokens"], p["token_logprobs"], strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--model", default=GPT2)
    parser.add_argument("--dtype", default="f32")
    parser.add_argument("--temperature", type=float, default=0)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    flags = ["-m", args.model, "--dtype", args.dtype, "--draft", "none"]
    rng = random.Random(0)

    def request() -> dict[str, Any]:
        """No two start alike, so nothing is reused."""
        prompt = rng.choices(range(256, 20_000), k=PROMPT_TOKENS)
        fixed = {"max_tokens": NEW_TOKENS, "ignore_eos": True, "stream": True, "logprobs": 0}
        return {"prompt": prompt, "temperature": args.temperature, "seed": prompt[0], **fixed}

    rates: dict[int, list[float]] = {count: [] for count in CLIENTS}
    waits: dict[int, list[float]] = {count: [] for count in CLIENTS}
    together = []
    with serving(args.program, *flags) as server, ThreadPoolExecutor(max(CLIENTS)) as pool:
        server.ask("/v1/completions", request())
        for count in CLIENTS * args.rounds:
            requests = [request() for _ in range(count)]
            start = time.perf_counter()
            replies = list(pool.map(partial(server.ask, "/v1/completions"), requests))
            seconds = time.perf_counter() - start
            rates[count].append(sum(len(scored_tokens(reply)) for reply in replies) / seconds)
            waits[count] += [1000 * reply.first_event for reply in replies]
            if count == 8:
                together = list(zip(requests, replies, strict=True))

    print("| clients | tokens/s, best (median) | ratio to one | first token, ms: median (most) |")
    print("|---|---|---|---|")
    for count in CLIENTS:
        best, median = max(rates[count]), statistics.median(rates[count])
        ratios = f"{best / max(rates[1]):.2f} ({median / statistics.median(rates[1]):.2f})"
        wait = f"{statistics.median(waits[count]):.0f} ({max(waits[count]):.0f})"
        print(f"| {count} | {best:.0f} ({median:.0f}) | {ratios} | {wait} |", flush=True)

    with serving(args.program, *flags) as fresh:
        for body, reply in together:
            if scored_tokens(fresh.ask("/v1/completions", body)) != scored_tokens(reply):
                raise SystemExit("a client got other tokens in company than alone")
    print("Eight clients together got the tokens and log-probabilities that each gets alone.")


if __name__ == "__main__":
    main()
