import resource
import subprocess
import time

import huggingface_hub
import pytest

PREDICT = ("predict", "The bank", "-m", "org/tiny")


def start_stalled(clearhead, hub):
    hub.faults = ["stall"]
    process = subprocess.Popen([clearhead.program, *PREDICT], env=clearhead.env)
    deadline = time.monotonic() + 30
    while not hub.partial.exists() or hub.partial.stat().st_size < len(hub.weights) // 2:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return process


def test_a_download_gives_the_folders_result(clearhead, fixtures, hub):
    result = clearhead.json(*PREDICT)
    local = clearhead.json("predict", "The bank", "-m", fixtures / "gpt2")
    assert result == local | {"model": "org/tiny", "revision": "a" * 40}
    assert (hub.folder / "refs/main").read_text() == "a" * 40


def test_python_reads_our_cache(clearhead, hub):
    clearhead("pull", "org/tiny")
    path = huggingface_hub.try_to_load_from_cache("org/tiny", "model.safetensors", hub.cache)
    assert hub.blob.samefile(path)
    assert not huggingface_hub.scan_cache_dir(hub.cache).warnings


def test_we_read_pythons_cache(clearhead, hub):
    for name in ("config.json", "model.safetensors", "tokenizer.json"):
        huggingface_hub.hf_hub_download(
            "org/tiny", name, cache_dir=hub.cache, endpoint=hub.url(hub.hub), token=False
        )
    hub.requests.clear()
    clearhead(*PREDICT, "--offline")
    assert hub.requests == []


def test_a_cached_model_costs_one_request_and_a_pinned_one_none(clearhead, hub):
    del hub.files["generation_config.json"]
    clearhead(*PREDICT)
    hub.requests.clear()
    clearhead(*PREDICT)
    clearhead("predict", "a", "-m", "org/tiny@" + "a" * 40)
    assert [request[0] for request in hub.requests] == ["HEAD"]


def test_without_a_network(clearhead, hub):
    expected = clearhead(*PREDICT)
    hub.stop()
    assert clearhead(*PREDICT) == expected
    assert "check the network" in clearhead.error("predict", "a", "-m", "org/other")
    clearhead.env["HF_HUB_OFFLINE"] = "Yes"
    assert "not in the cache" in clearhead.error("predict", "a", "-m", "org/other")


def test_revisions_and_renames(clearhead, hub):
    hub.commits["b" * 40] = hub.files
    hub.refs["refs/pr/4"] = "b" * 40
    assert clearhead.json("pull", "old-name@refs/pr/4")["revision"] == "b" * 40
    assert hub.requests[0][1] == "/old-name/resolve/refs%2Fpr%2F4/config.json"
    assert 'no revision "v9"' in clearhead.error("pull", "org/tiny@v9")


def test_a_broken_update_leaves_the_old_commit_usable(clearhead, hub):
    clearhead(*PREDICT)
    hub.commits["b" * 40] = hub.files | {"model.safetensors": hub.weights[:-1] + b"\1"}
    hub.refs["main"] = "b" * 40
    hub.faults = ["corrupt"]
    assert "checksum" in clearhead.error(*PREDICT)
    assert clearhead.json(*PREDICT, "--offline")["revision"] == "a" * 40
    assert clearhead.json(*PREDICT)["revision"] == "b" * 40


@pytest.mark.parametrize("command", [["info"], ["tokenize", "a"]])
def test_a_glance_at_a_newer_commit_leaves_the_old_one_usable(clearhead, hub, command):
    clearhead(*PREDICT)
    hub.commits["b" * 40] = hub.files
    hub.refs["main"] = "b" * 40
    assert clearhead.json(*command, "-m", "org/tiny")["revision"] == "b" * 40
    assert clearhead.json(*PREDICT, "--offline")["revision"] == "a" * 40


def test_a_bare_404_is_not_remembered(clearhead, hub):
    clearhead("info", "org/tiny")
    hub.refused_files = {"model.safetensors": (404, {})}
    assert "has no model.safetensors" in clearhead.error(*PREDICT)
    hub.refused_files = {}
    clearhead(*PREDICT)


@pytest.mark.parametrize("ranges", [True, False])
def test_a_killed_download_resumes(clearhead, hub, ranges):
    process = start_stalled(clearhead, hub)
    process.kill()
    process.wait()
    assert not hub.blob.exists()
    assert not list(hub.folder.glob("snapshots/*/model.safetensors"))
    hub.ranges = ranges
    clearhead(*PREDICT)
    assert hub.downloads() == [None, f"bytes={len(hub.weights) // 2}-"]
    assert hub.blob.read_bytes() == hub.weights


def test_two_processes_download_once(clearhead, hub):
    first = start_stalled(clearhead, hub)
    command = [clearhead.program, *PREDICT]
    with subprocess.Popen(command, env=clearhead.env, stderr=subprocess.PIPE) as second:
        assert b"waiting for another process" in second.stderr.readline()
        hub.release.set()
        assert (first.wait(), second.wait()) == (0, 0)
    assert hub.downloads() == [None]


def test_dropped_connections_and_busy_servers_are_retried(clearhead, hub):
    hub.refusals = [(429, {"Retry-After": 0}), (503, {"RateLimit": '"api";r=0;t=0'})]
    hub.faults = ["drop"] * 5
    clearhead(*PREDICT)
    assert hub.blob.read_bytes() == hub.weights


def test_a_bad_partial_file_is_started_again(clearhead, hub):
    hub.partial.parent.mkdir(parents=True)
    hub.partial.write_bytes(b"junk")
    clearhead(*PREDICT)
    assert hub.blob.read_bytes() == hub.weights


def test_a_full_disk(clearhead, hub):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    assert "cannot write" in clearhead.error(*PREDICT, preexec_fn=limit)
    assert not hub.blob.exists()
    clearhead(*PREDICT)
    assert hub.downloads() == [None, "bytes=30000-"]


def test_the_token_goes_to_the_hub_alone(clearhead, hub):
    clearhead.env["HF_TOKEN"] = "made-up"
    clearhead(*PREDICT)
    seen = {(on_cdn, headers.get("Authorization")) for _, _, headers, on_cdn in hub.requests}
    assert seen == {(False, "Bearer made-up"), (True, None)}


def test_refusals_are_explained(clearhead, hub):
    assert "was not found" in clearhead.error("pull", "org/nothing")
    hub.refusals = [(401, {"X-Error-Code": "GatedRepo"})]
    assert "is gated" in clearhead.error(*PREDICT)
    hub.refusals = [(503, {"Retry-After": 0})] * 4
    assert "HTTP 503" in clearhead.error(*PREDICT)
    hub.refusals = [(200, {"X-Repo-Commit": "a" * 40, "ETag": "../../escape"})]
    assert "lacks the Hub's commit or checksum" in clearhead.error(*PREDICT)


def test_pickles_and_unknown_models_cost_no_download(clearhead, hub):
    hub.files["pytorch_model.bin"] = hub.files.pop("model.safetensors")
    assert "only pickled weights" in clearhead.error(*PREDICT)
    hub.commits["b" * 40] = {
        "config.json": b'{"model_type": "mamba"}',
        "model.safetensors": hub.weights,
    }
    assert "mamba" in clearhead.error("pull", "org/tiny@" + "b" * 40)
    assert hub.downloads() == []
