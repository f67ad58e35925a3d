"""Many clients at once, and clients that misbehave."""

import json
import random
import resource
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.api_server import read_all, wait_until

# Long enough to be running still when a test looks, and never waited for.
ENDLESS = {"prompt": [[1]] * 16, "n": 64, "max_tokens": 690, "ignore_eos": True}


def mixed_requests(count):
    rng = random.Random(0)
    shared = rng.choices(range(301), k=400)
    extras = [
        {},
        {"temperature": 1, "seed": 3, "n": 2},
        {"echo": True},
        {"keep": [{"hook": "blocks.0.attn.hook_pattern", "heads": [1], "positions": [-1]}]},
        {"edits": [{"op": "zero", "hook": "blocks.0.attn.hook_z", "heads": [2]}]},
        # This one gives weight to later tokens, so it would show where a prompt was cut.
        {"edits": [{"op": "add", "hook": "blocks.0.attn.hook_pattern", "value": 0.01}]},
    ]
    return [
        {
            "prompt": shared[: rng.choice([0, 30, 400])]
            + rng.choices(range(301), k=rng.choice([1, 20, 200])),
            "max_tokens": rng.randrange(1, 40),
            "logprobs": 2,
        }
        | extras[i % len(extras)]
        for i in range(count)
    ]


@pytest.mark.parametrize("dtype", ["f32", "int8"])
def test_an_answer_does_not_depend_on_the_load(serve, dtype):
    requests = mixed_requests(36)
    alone = serve("llama", "--dtype", dtype, "--batch", 1, "--threads", 1)
    expected = [alone.complete(**request)["choices"] for request in requests]
    # A small cache, so that requests wait for it and prefixes are forgotten.
    busy = serve("llama", "--dtype", dtype, "--batch", 8, "--cache-mb", 1, "--threads", 2)
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(lambda request: busy.complete(**request)["choices"], requests * 2))
    assert answers == expected * 2
    assert busy.metric("reused_tokens_total") > 0
    assert busy.metric("cache_bytes") <= 1e6


def test_a_prompt_is_read_once_for_all_its_choices(serve):
    server = serve("llama")
    prompt = list(range(300))
    server.complete(prompt, n=8, max_tokens=1)
    assert server.metric("read_tokens_total") == 300 + 7
    again = server.complete([*prompt[:250], 1, 2], max_tokens=1)
    assert again["usage"]["prompt_tokens_details"] == {"cached_tokens": 250}


def test_a_large_request_shuts_nobody_out_and_its_failure_is_its_own(serve):
    server = serve("llama", "--request-mb", 200, "--batch", 4)
    expected = server.complete("the dog")["choices"]
    with server.begin("completions", **ENDLESS):
        wait_until(lambda: server.metric("sequences_waiting") > 0)
        assert server.complete("the dog")["choices"] == expected
        overflow = [{"op": "scale", "hook": "blocks.*.hook_resid_post", "value": 3e38}]
        assert server.refusal("completions", {"prompt": "a", "edits": overflow})[:2] == (
            400,
            "edits",
        )
        events = read_all(server.begin("completions", prompt="a", edits=overflow, stream=True))
        assert '"param":"edits"' in events
        assert server.metric("sequences_waiting") > 0


def test_large_requests_together_leave_room_for_a_small_one(serve):
    server = serve("llama", "--request-mb", 200, "--batch", 8)
    with server.begin("completions", **ENDLESS), server.begin("completions", **ENDLESS):
        wait_until(lambda: server.metric("sequences_waiting") > 16 * 64)
        assert max(server.metric("sequences_running") for _ in range(20)) < 8
        assert server.complete("the dog")["choices"]


def test_a_limit_that_the_checkpoint_implies_is_cut_to_what_fits(serve, fixtures, tmp_path):
    folder = shutil.copytree(fixtures / "llama", tmp_path / "llama")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"max_position_embeddings": 131072}))
    (folder / "generation_config.json").write_text('{"max_length": 131072}')
    server = serve(folder, "--cache-mb", 1)
    body = {"messages": [{"role": "user", "content": "a"}], "ignore_eos": True}
    answer = server.post("chat/completions", **body)
    assert answer["choices"][0]["finish_reason"] == "length"
    assert answer["usage"]["completion_tokens"] > 100
    assert server.refusal("chat/completions", body | {"max_tokens": 131000})[0] == 413


@pytest.mark.skipif(sys.platform != "linux", reason="it changes another process's limits")
def test_a_connection_for_which_no_thread_can_start_is_the_only_one_refused(serve, build):
    if build.name == "sanitize":
        pytest.skip("AddressSanitizer cannot run with a limit on its address space")
    server = serve("llama")
    with open(f"/proc/{server.process.pid}/statm") as sizes:
        used = int(sizes.read().split()[0]) * resource.getpagesize()
    no_stack = (used + 2**20, resource.RLIM_INFINITY)
    usual = resource.prlimit(server.process.pid, resource.RLIMIT_AS, no_stack)
    with server.connect() as client:
        assert read_all(client).startswith("HTTP/1.1 429")
    resource.prlimit(server.process.pid, resource.RLIMIT_AS, usual)
    assert server.complete("a")["choices"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_frees_its_work(serve, stream):
    server = serve("llama", "--request-mb", 200)
    with server.begin("completions", **ENDLESS, stream=stream):
        wait_until(lambda: server.metric("sequences_running") > 0)
    wait_until(lambda: server.metric("requests_total", status="499") == 1)
    left = [
        server.metric(f"{n}") for n in ("requests_open", "sequences_running", "sequences_waiting")
    ]
    assert left == [0, 0, 0]
    assert server.metric("read_tokens_total") < 16 * 64 * 690 / 2


def test_a_full_queue_is_refused_until_there_is_room(serve):
    server = serve("llama", "--max-requests", 2, "--request-mb", 200)
    with server.begin("completions", **ENDLESS), server.begin("completions", **ENDLESS):
        wait_until(lambda: server.metric("requests_open") == 2)
        response = server.request("POST", "/v1/completions", {"prompt": "a"})
        assert (response.status, response.headers["Retry-After"]) == (429, "1")
        assert server.request("GET", "/health").status == 200
    wait_until(lambda: server.metric("requests_open") == 0)
    assert server.complete("a")["choices"]


def test_large_requests_are_limited_together_too(serve):
    server = serve("llama", "--request-mb", 120)
    clients = [server.begin("completions", **ENDLESS) for _ in range(17)]
    wait_until(lambda: server.metric("requests_total", status="429") > 0)
    assert server.metric("requests_open") <= 16
    for client in clients:
        client.close()


def test_idle_and_slow_clients_are_dropped(serve):
    server = serve("llama", "--timeout", 1, "--request-mb", 200)
    idle, slow = server.connect(), server.connect()
    slow.sendall(b"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
    with server.begin("completions", prompt=[1] * 600, keep="*.hook_pattern", max_tokens=0):
        wait_until(lambda: server.metric("requests_total", status="499") == 1)
    assert read_all(idle) == ""
    assert read_all(slow).startswith("HTTP/1.1 408")


def test_too_many_connections_are_turned_away(serve):
    server = serve("llama", "--max-requests", 1)
    held = [server.connect() for _ in range(129)]
    for _ in range(10):
        assert server.refusal("completions", b" " * 3_000_000)[0] == 429
    held += [server.connect() for _ in range(300)]
    assert server.request("GET", "/health").status == 200
    for client in held:
        client.close()


def test_sigterm_lets_running_requests_finish(start):
    server = start("llama")
    # HTTP/1.0 is what nginx speaks by default. Its answer is too large to be sent until it is read.
    client = server.begin(
        "completions",
        "1.0",
        prompt=[1] * 600,
        keep="*.hook_pattern",
        max_tokens=50,
        ignore_eos=True,
    )
    wait_until(lambda: server.metric("requests_open") == 1)
    server.process.send_signal(signal.SIGTERM)

    def refuses():
        try:
            server.connect().close()
        except ConnectionError:
            return True

    wait_until(refuses)
    assert server.process.poll() is None
    answer = json.loads(read_all(client).split("\r\n\r\n")[1])
    assert answer["usage"]["completion_tokens"] == 50
    server.close(stop=False)
