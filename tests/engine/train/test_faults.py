"""Runs that are killed, interrupted, resumed, or spread over processes."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

LONG = ["--dropout", 0.1, "--eval-every", 40, "--save-every", 7]


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def start(clearhead, arguments):
    return subprocess.Popen(
        [clearhead.program, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=clearhead.env,
    )


def wait_for_step(process, folder, step):
    log = folder / "training/log.jsonl"
    while process.poll() is None and not (log.exists() and f'"step":{step},' in log.read_text()):
        time.sleep(0.001)


@pytest.mark.parametrize("family", ["gpt2", "bert", "marian"])
def test_a_run_that_is_killed_again_and_again_ends_as_an_unbroken_one(
    family, clearhead, small, tmp_path
):
    flags = ["--family", family, *LONG]
    clearhead(*small("unbroken", *flags, "--threads", 1, steps=150))
    rng = random.Random(1)
    kills = 0
    for step in [None, 0, 3, 7, 28, 40, 77, 120]:
        with start(clearhead, small("killed", *flags, "--resume", steps=150)) as process:
            if step is not None:
                wait_for_step(process, tmp_path / "killed", step)
            time.sleep(rng.uniform(0, 0.003))
            process.kill()
        kills += process.returncode == -signal.SIGKILL
    assert kills >= 5
    clearhead(*small("killed", *flags, "--resume", steps=150))
    assert contents(tmp_path / "killed") == contents(tmp_path / "unbroken")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGHUP])
def test_a_signal_saves_and_resuming_needs_no_flags(stop, clearhead, small, corpus, tmp_path):
    clearhead(*small("unbroken", "--save-every", 999, steps=400))
    with start(clearhead, small("stopped", "--save-every", 999, steps=400)) as process:
        wait_for_step(process, tmp_path / "stopped", 5)
        process.send_signal(stop)
        assert b"saved step" in process.stderr.read()
    assert process.returncode == -stop
    assert clearhead.json("predict", "the", "-m", tmp_path / "stopped")
    clearhead("train", "--file", corpus, "--out", tmp_path / "stopped", "--resume")
    assert contents(tmp_path / "stopped") == contents(tmp_path / "unbroken")


@pytest.mark.parametrize("name", ["qwen3-moe", "granite-moe"])
def test_stacked_experts_resume(clearhead, fixtures, corpus, tmp_path, name):
    base = shutil.copytree(fixtures / name, tmp_path / "base")
    shutil.copy(fixtures / "granite-moe" / "tokenizer.json", base)
    run = ["train", "-m", base, "--file", corpus, "--context", 16, "--batch", 2]
    run += ["--steps", 150, "--save-every", 999]
    clearhead(*run, "--out", tmp_path / "unbroken")
    with start(clearhead, [*run, "--out", tmp_path / "stopped"]) as process:
        wait_for_step(process, tmp_path / "stopped", 2)
        process.send_signal(signal.SIGINT)
        assert b"saved step" in process.stderr.read()
    clearhead(*run, "--out", tmp_path / "stopped", "--resume")
    assert contents(tmp_path / "stopped") == contents(tmp_path / "unbroken")


def test_a_reader_that_leaves_makes_it_save(clearhead, small, tmp_path):
    arguments = small("model", "--json", "--eval-every", 5, "--save-every", 10**6, steps=10**6)
    with subprocess.Popen([clearhead.program, *map(str, arguments)], stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        run.stdout.close()
    assert run.returncode == -signal.SIGPIPE
    assert clearhead.json("predict", "the", "-m", tmp_path / "model")


def test_a_run_that_fails_leaves_the_model_that_it_was_to_overwrite(clearhead, small, tmp_path):
    clearhead(*small("model"))
    before = contents(tmp_path / "model")
    done = clearhead.run(*small("model", "--overwrite", "--learning-rate", 1e30, "--clip", 0))
    assert (done.returncode, b"not finite" in done.stderr) == (1, True)
    assert contents(tmp_path / "model") == before


@pytest.mark.parametrize("rate", [10, 30])
def test_a_run_that_diverges_replaces_no_model(clearhead, small, tmp_path, rate):
    clearhead(*small("model"))
    before = contents(tmp_path / "model")
    flags = ["--overwrite", "--learning-rate", rate, "--save-every", 10, "--eval-every", 10]
    done = clearhead.run(*small("model", *flags, steps=40))
    assert (done.returncode, b"keeps its old model" in done.stderr) == (1, True)
    assert contents(tmp_path / "model") == before


def test_tensors_that_training_does_not_use_are_carried_over(clearhead, small, tmp_path):
    clearhead(*small("base", "--family", "bert"))
    base = tmp_path / "base"
    pooler = {"bert.pooler.dense.bias": np.arange(21, dtype=np.float32)}
    pooler |= {"logit_scale": np.array(2.5, np.float32), "conv": np.ones((2, 3, 4), np.float32)}
    save_file(load_file(base / "model.safetensors") | pooler, base / "model.safetensors")
    arguments = small("tuned", "-m", base, "--context", 16, "--save-every", 1, steps=300)
    with start(clearhead, arguments) as process:
        wait_for_step(process, tmp_path / "tuned", 3)
        process.kill()
    clearhead(*arguments, "--resume")
    tuned = load_file(tmp_path / "tuned/model.safetensors")
    for name, values in pooler.items():
        np.testing.assert_array_equal(tuned[name], values, strict=True)


def test_a_full_disk_leaves_a_run_that_resumes(clearhead, small, tmp_path):
    clearhead(*small("unbroken", *LONG, steps=300))
    with start(clearhead, small("full", *LONG, steps=300)) as process:
        wait_for_step(process, tmp_path / "full", 8)
        process.kill()

    def limit_files():  # The corpus fits, and a state does not.
        resource.setrlimit(resource.RLIMIT_FSIZE, (70_000, 70_000))

    done = clearhead.run(*small("full", *LONG, "--resume", steps=300), preexec_fn=limit_files)
    assert (
        done.returncode,
        b"cannot write" in done.stderr,
        b"state.safetensors" in done.stderr,
    ) == (1, True, True)
    clearhead(*small("full", *LONG, "--resume", steps=300))
    assert contents(tmp_path / "full") == contents(tmp_path / "unbroken")


def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(clearhead, small, tmp_path):
    flags = [
        "--learning-rate",
        3000,
        "--warmup",
        1000,
        "--norm",
        "none",
        "--clip",
        0,
        "--weight-decay",
        1,
    ]
    done = clearhead.run(*small("model", *flags, "--save-every", 1, steps=1000))
    assert (
        done.returncode,
        b"not finite" in done.stderr,
        b"keeps the model of step" in done.stderr,
    ) == (1, True, True)
    assert all(
        np.isfinite(values).all()
        for values in load_file(tmp_path / "model/model.safetensors").values()
    )


def test_overwriting_removes_only_a_model(clearhead, small, train, corpus, tmp_path):
    train("model")
    (tmp_path / "notes").mkdir()
    for folder, file, words in [
        ("notes", corpus, "in the way"),
        ("model", tmp_path / "model/vocab.txt", "would replace the input"),
    ]:
        shutil.copy(corpus, tmp_path / folder / "vocab.txt")
        assert words in clearhead.error(*small(folder, "--overwrite", file=file))
        assert (tmp_path / folder / "vocab.txt").exists()


def test_a_folder_is_overwritten_only_when_asked(clearhead, small, train, tmp_path):
    first = train("model")
    (tmp_path / "model/notes.txt").write_text("mine")
    before = contents(tmp_path / "model")
    assert "--overwrite" in clearhead.error(*small("model", "--seed", 1))
    assert "starts from" in clearhead.error(
        *small("model", "-m", tmp_path / "model", "--overwrite")
    )
    assert train("model", "--resume") == first
    assert contents(tmp_path / "model") == before
    assert train("model", "--seed", 1, "--overwrite") != first
    assert (tmp_path / "model/notes.txt").read_text() == "mine"
    shutil.rmtree(tmp_path / "model/training")
    assert "no run to resume" in clearhead.error(*small("model", "--resume"))


def test_two_runs_cannot_share_a_folder(clearhead, small, tmp_path):
    with start(clearhead, small("model", steps=10**6)) as process:
        try:
            wait_for_step(process, tmp_path / "model", 1)
            assert "another run" in clearhead.error(*small("model", "--overwrite"))
        finally:
            process.kill()


def test_resuming_with_other_data_or_settings_says_what_differs(
    clearhead, small, train, corpus, tmp_path
):
    train("model")
    message = clearhead.error(*small("model", "--resume", "--width", 32, "--seed", 5))
    assert "width was 16, and is now 32; seed was 0, and is now 5" in message
    (tmp_path / "other.txt").write_text(corpus.read_text().replace("cat", "act", 1))
    assert "other data" in clearhead.error(*small("model", "--resume", file=tmp_path / "other.txt"))


def test_a_state_of_format_1_resumes(clearhead, fixtures, tmp_path):
    saved = fixtures.parent / "expected/saved/training-1"
    shutil.copytree(saved, tmp_path / "model")
    resume = [
        "train",
        "--file",
        saved / "text.txt",
        "--out",
        tmp_path / "model",
        "--resume",
        "--json",
    ]
    stopped_at = json.loads((saved / "training/log.jsonl").read_text().splitlines()[-1])["step"]
    resumed = json.loads(clearhead(*resume).splitlines()[-1])
    fresh = ["--layers", 1, "--heads", 2, "--width", 8, "--context", 8, "--steps", 20, "--json"]
    unbroken = json.loads(clearhead(*resume[:4], tmp_path / "fresh", *fresh).splitlines()[-1])
    assert 0 < stopped_at < resumed["step"] == 20
    assert resumed["val_loss"] == pytest.approx(unbroken["val_loss"], rel=1e-5)

    state = tmp_path / "model/training/state.safetensors"
    state.write_bytes(state.read_bytes().replace(b'"format_version":"1"', b'"format_version":"9"'))
    assert "newer clearhead" in clearhead.error(*resume)


def mpirun(clearhead, arguments):
    permissive = ["--allow-run-as-root"] * (os.geteuid() == 0) + [
        "--oversubscribe",
        "--bind-to",
        "none",
    ]
    # The ranks talk through shared memory. Open MPI leaks, which is none of our business.
    env = clearhead.env | {"OMPI_MCA_btl": "self,vader", "ASAN_OPTIONS": "detect_leaks=0"}
    command = ["mpirun", *permissive, "-n", 2, clearhead.program, *arguments, "--threads", 1]
    return subprocess.run(list(map(str, command)), capture_output=True, env=env, timeout=120)


@pytest.mark.parametrize("family", ["gpt2", "marian"])
def test_two_ranks_match_one_process(family, clearhead, small, train, tmp_path):
    flags = ["--family", family, "--batch", 5, "--dropout", 0.1, "--no-bias"]
    alone = train("alone", *flags)
    done = mpirun(clearhead, [*small("team", *flags), "--json"])
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert (done.returncode, [line["step"] for line in lines]) == (0, [0, 10]), done.stderr
    assert lines[-1]["val_loss"] == pytest.approx(alone["val_loss"], abs=1e-4)
    one, two = (load_file(tmp_path / name / "model.safetensors") for name in ["alone", "team"])
    for name, values in one.items():
        assert np.abs(two[name] - values).max() <= 1e-4 * np.abs(values).max(), name


def test_an_error_on_one_rank_ends_them_all(clearhead, small, train):
    train("model")
    done = mpirun(clearhead, small("model"))
    assert (done.returncode, b"exists and is not empty" in done.stderr) == (1, True)


def test_copies_that_cannot_reach_each_other_refuse(clearhead, small):
    clearhead.env |= {"PMI_SIZE": "4", "ASAN_OPTIONS": "detect_leaks=0"}
    assert "one of 4 copies" in clearhead.error(*small("model"))
