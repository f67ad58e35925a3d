"""Kills, hangups and full disks, at the calls that change files.

Each must leave the old result or the new one, whole, and the next run must leave no stray file.
CLEARHEAD_FAULTS sets how many are tried in all.
"""

import os
import random
import re
import shutil
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "io/hub"))
from fake_hub import FakeHub

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs LD_PRELOAD")

FAULTS_FOR_EACH_TEST = int(os.environ.get("CLEARHEAD_FAULTS", 100)) // 5


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


class Bench:
    """A folder named "work", and ways to disturb a command that writes in it."""

    def __init__(self, clearhead, build, folder):
        self.clearhead, self.library = clearhead, build / "tests/libinject_faults.so"
        self.work, self.before = folder / "work", folder / "before"
        self.work.mkdir()

    def run(self, command, fault="none", at=0):
        usual = self.clearhead.env
        self.clearhead.env = usual | {
            "LD_PRELOAD": self.library,
            "FAULT": fault,
            "FAULT_AT": str(at),
        }
        done = self.clearhead.run(*command)
        self.clearhead.env = usual
        return done

    def restore(self):
        shutil.rmtree(self.work)
        shutil.copytree(self.before, self.work, symlinks=True)

    def check(self, command, read, finish=None):
        """`read` gives the result as a user's next command sees it, and says which one it is."""
        shutil.copytree(self.work, self.before, symlinks=True)
        old = read()
        self.restore()
        calls = int(re.search(rb"calls: (\d+)", self.run(command).stderr)[1])
        files, new = contents(self.work), read()
        assert old != new

        faults = [(kind, at + 1) for kind in ("kill", "hangup", "full") for at in range(calls)]
        random.Random(0).shuffle(faults)
        stopped = 0
        for i in range(FAULTS_FOR_EACH_TEST):
            fault = faults[i % len(faults)]
            self.restore()
            done = self.run(command, *fault)
            stopped += done.returncode != 0
            result = read()
            assert result == new if done.returncode == 0 else result in (old, new), fault
            assert done.returncode != 1 or b"No space left" in done.stderr, fault
            self.clearhead(*(finish if finish and result == new else command))
            assert contents(self.work) == files, fault
        assert stopped > FAULTS_FOR_EACH_TEST / 2
        print(f"{FAULTS_FOR_EACH_TEST} faults, at {calls} calls; {stopped} stopped the command")


@pytest.fixture
def bench(clearhead, build, tmp_path):
    return Bench(clearhead, build, tmp_path)


@pytest.fixture
def train(bench, tmp_path):
    (tmp_path / "old.txt").write_text("the cat sat on the mat. " * 20)
    (tmp_path / "new.txt").write_text("a dog ran to the bank! " * 20)
    sizes = ["--layers", 1, "--heads", 2, "--width", 8, "--context", 8, "--batch", 2]
    steps = ["--steps", 4, "--save-every", 2, "--threads", 1, "--out", bench.work / "model"]
    return lambda text, *more: ["train", "--file", tmp_path / text, *sizes, *steps, *more]


def test_train_overwrite(bench, train, clearhead):
    clearhead(*train("old.txt"))
    model = bench.work / "model"
    old = clearhead.json("predict", "the", "-m", model)

    old_weights = (model / "model.safetensors").read_bytes()

    def read():
        if (model / "model.safetensors").exists():  # What other programs would find.
            is_old = (model / "model.safetensors").read_bytes() == old_weights
            assert is_old == ("!" not in (model / "tokenizer.json").read_text())
        # The new model may be of any step. Resuming shows that its files belong together.
        same = clearhead.json("predict", "the", "-m", model) == old
        assert same == ("!" not in (model / "tokenizer.json").read_text())
        return "old" if same else "new"

    bench.check(train("new.txt", "--overwrite"), read, finish=train("new.txt", "--resume"))


def test_train_resume(bench, train, clearhead):
    command, model = train("old.txt", "--resume"), bench.work / "model"
    for call in range(1, 999):  # Until a hangup leaves a run that has just begun.
        shutil.rmtree(model, ignore_errors=True)
        if b"saved step 1" in bench.run(command, "hangup", call).stderr:
            break
    else:
        pytest.fail("no hangup came during the first step")
    old = clearhead.json("predict", "the", "-m", model)
    bench.check(command, lambda: clearhead.json("predict", "the", "-m", model) == old)


def test_embed(bench, clearhead, fixtures, tmp_path):
    (tmp_path / "old.csv").write_text("id,text\n1,the dog\n2,money\n")
    (tmp_path / "new.csv").write_text("id,text\n8,a river\n9,the bank\n")
    model, vectors = ["-m", fixtures / "bert"], bench.work / "v.npy"
    embed = ["embed", "--column", "text", "--id-column", "id", "-o", vectors, *model, "--file"]
    clearhead(*embed, tmp_path / "old.csv")

    old_vectors = vectors.read_bytes()

    def read():
        if vectors.exists():  # What other programs would find.
            is_old = vectors.read_bytes() == old_vectors
            assert is_old == ('"id":"1"' in vectors.with_suffix(".rows.jsonl").read_text())
        found = clearhead.json("compare", "--query", "dog", "--vectors", vectors, *model)
        return found, vectors.with_suffix(".meta.json").read_text()

    bench.check([*embed, tmp_path / "new.csv"], read)


def test_run(bench, clearhead, fixtures):
    saved = bench.work / "run.safetensors"
    run = ["run", "--keep", "*.hook_z", "--keep", "*pattern", "-o", saved, "-m", fixtures / "gpt2"]
    clearhead(*run, "the dog")
    bench.check([*run, "a river bank"], saved.read_bytes)


def test_pull(bench, clearhead, fixtures):
    def files(name):
        return {path.name: path.read_bytes() for path in (fixtures / name).iterdir()}

    hub = FakeHub(files("gpt2"))
    try:
        clearhead.env = {"HF_HOME": str(bench.work), "HF_ENDPOINT": hub.url(hub.hub)}
        clearhead("pull", "org/tiny")
        hub.commits["b" * 40], hub.refs["main"] = files("llama"), "b" * 40
        predict = ["predict", "the", "-m", "org/tiny", "--offline"]
        bench.check(["pull", "org/tiny"], lambda: clearhead.json(*predict))
    finally:
        hub.stop()
