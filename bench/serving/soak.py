"""Good, rude and slow clients of two models, for some minutes.

Answers must be right, and memory flat. That is read from /proc, so this needs Linux.
"""

import argparse
import contextlib
import random
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from serving.client import GPT2, Reply, Server, encode, receive, serving
from serving.schemas import SCHEMAS

TIMEOUT = 3
LIMITS = ["--cache-mb", "300", "--max-requests", "8", "--batch", "8", "--timeout", str(TIMEOUT)]
COMPLETIONS = "/v1/completions"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
PATTERNS = "blocks.*.attn.hook_pattern"


def with_schema(schema: dict[str, Any]) -> dict[str, Any]:
    return {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}


BAD_BODIES: list[dict[str, Any] | bytes] = [
    b'{"prompt": "a',
    b"[" * 50_000,
    b" " * 4_100_000,
    {"prompt": [1, 10**7]},
    {"prompt": "word " * 20_000},
    {"prompt": "a", "temperature": "hot"},
    {"prompt": "a"} | with_schema({"$ref": "#"}),
    {"prompt": "a"} | with_schema({"type": "string", "pattern": "a.{40}$"}),
    {"prompt": "a", "keep": "*", "max_tokens": 600, "n": 64},
    {"prompt": "a", "edits": [{"op": "scale", "hook": "*.hook_resid_post", "value": 3e38}]},
]


def make_cases(rng: random.Random, model: str, vocab: int) -> list[tuple[str, dict[str, Any]]]:
    shared = rng.choices(range(vocab), k=150)
    extras: list[dict[str, Any]] = [
        {},
        {"stream": True, "logprobs": 3},
        {"stream": True, "temperature": 1, "seed": 5},
        {"n": 3, "temperature": 0.8, "seed": 6},
        {"echo": True, "logprobs": 1},
        {"keep": [{"hook": PATTERNS, "heads": [1], "positions": [-1]}]},
        {"edits": [{"op": "zero", "hook": "blocks.1.attn.hook_z", "heads": [0]}]},
        *({"temperature": 1, "seed": 7} | with_schema(schema) for schema in SCHEMAS.values()),
    ]
    cases: list[tuple[str, dict[str, Any]]] = []
    for extra in extras * 4:
        prompt = shared[: rng.choice([0, 0, 40, 150])] + rng.choices(range(vocab), k=12)
        usual = {"prompt": prompt, "max_tokens": rng.randrange(1, 24), "temperature": 0}
        cases.append((COMPLETIONS, usual | extra))
    for size in (5, 90):
        ids = {"model": model, "input": [shared[:size], shared[-size:]]}
        texts = {
            "model": EMBEDDER,
            "input": ["word " * size, "other words " * 2 * size],
            "truncate": True,
        }
        cases += [("/v1/embeddings", ids), ("/v1/embeddings", texts)] * 2
    return cases


def content(reply: Reply) -> list[Any]:
    """Without ids, times and the count of reused tokens."""
    items = [item.get("choices") or item["data"] for item in reply.objects()]
    if not reply.body.startswith(b"data: "):
        return items
    # Speculation depends on the load, and decides how many tokens an event brings.
    events = [choice for (choice,) in items]
    scores = [
        token for event in events for token in zip(*(event["logprobs"] or {}).values(), strict=True)
    ]
    return ["".join(event["text"] for event in events), scores, events[-1]["finish_reason"]]


class Client:
    def __init__(self, server: Server, cases: list[Any], seed: int) -> None:
        self.server, self.cases, self.rng = server, cases, random.Random(seed)

    def run(self, deadline: float) -> Counter[str]:
        moves = [self.ask, self.dawdle, self.leave, self.misuse, self.stall]
        outcomes: Counter[str] = Counter()
        while time.monotonic() < deadline:
            outcomes[self.rng.choices(moves, [10, 2, 4, 4, 1])[0]()] += 1
        return outcomes

    def judge(self, reply: Reply, right: bool, name: str) -> str:
        if reply.status == 429:
            time.sleep(0.2)
            return "told to come back"
        return name if right else f"WRONG {name}: {reply.status} {reply.body[:200]!r}"

    def ask(self) -> str:
        path, body, expected = self.rng.choice(self.cases)
        reply = self.server.ask(path, body)
        return self.judge(reply, reply.status == 200 and content(reply) == expected, "answered")

    def dawdle(self) -> str:
        path, body, expected = self.rng.choice(self.cases)
        request = encode(path, body)
        with self.server.connect() as client:
            for at in range(0, len(request), 100):
                client.sendall(request[at : at + 100])
                time.sleep(0.02)
            reply = receive(client, pause=0.01)
        right = reply.status == 200 and content(reply) == expected
        return self.judge(reply, right, "answered a slow client")

    def leave(self) -> str:
        """In the middle of the request, or of the answer."""
        _, body, _ = self.rng.choice([case for case in self.cases if case[0] == COMPLETIONS])
        request = encode(COMPLETIONS, body | {"max_tokens": 400, "ignore_eos": True})
        with self.server.connect() as client:
            client.sendall(request[: self.rng.choice([30, -5, None, None])])
            time.sleep(self.rng.random())
        return "left early"

    def misuse(self) -> str:
        reply = self.server.ask(COMPLETIONS, self.rng.choice(BAD_BODIES))
        right = reply.status in (400, 413) and "error" in reply.objects()[0]
        return self.judge(reply, right, "refused a bad request")

    def stall(self) -> str:
        """Says nothing, half a request, or asks for much and never reads it."""
        request = encode(COMPLETIONS, {"prompt": [1] * 80, "keep": PATTERNS})
        with self.server.connect() as client, contextlib.suppress(ConnectionError):
            client.sendall(request[: self.rng.choice([0, 60, None])])
            time.sleep(TIMEOUT + 2)
        return "stalled"


def resident_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0]) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--model", default=GPT2)
    parser.add_argument("--vocab", type=int, default=50257, help="the model's")
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--clients", type=int, default=12)
    args = parser.parse_args()
    models = ["-m", args.model, "-m", EMBEDDER]
    with serving(args.program, *models) as quiet:
        requests = make_cases(random.Random(0), args.model, args.vocab)
        cases = [(path, body, content(quiet.ask(path, body))) for path, body in requests]

    with (
        serving(args.program, *models, *LIMITS) as server,
        ThreadPoolExecutor(args.clients) as pool,
    ):
        deadline = time.monotonic() + args.seconds
        runs = [pool.submit(Client(server, cases, i).run, deadline) for i in range(args.clients)]
        memory = []
        while time.monotonic() < deadline:
            memory.append(resident_mb(server.pid))
            time.sleep(0.5)
        outcomes = sum((run.result() for run in runs), Counter[str]())
        time.sleep(TIMEOUT)
        is_idle = b"clearhead_requests_open 0" in server.ask("/metrics").body

    for outcome, count in outcomes.most_common():
        print(f"{count:7} {outcome}")
    step = len(memory) // 10
    tenths = [statistics.median(memory[i * step : (i + 1) * step]) for i in range(10)]
    print("MB in each tenth of the run:", *map(round, tenths), f"(at most {max(memory):.0f})")
    if any(outcome.startswith("WRONG") for outcome in outcomes) or not is_idle:
        raise SystemExit("an answer was wrong, or a request never ended")
    if statistics.mean(tenths[-3:]) > 1.05 * statistics.mean(tenths[2:5]):
        raise SystemExit("memory grew")


if __name__ == "__main__":
    main()
