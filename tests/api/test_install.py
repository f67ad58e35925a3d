import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.mark.install
def test_the_example_builds_against_an_installed_copy(build, clearhead, fixtures, tmp_path):
    def run(*command):
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    source = shutil.copytree(Path(__file__).parents[2] / "examples/next_token", tmp_path / "source")
    prefix = tmp_path / "prefix"
    run("cmake", "--install", build, "--prefix", prefix)
    run("cmake", "-GNinja", "-S", source, "-B", source / "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", source / "out")
    model = fixtures / "gpt2"
    predicted = clearhead.json("predict", "The bank of the river", "-m", model)
    best = predicted["predictions"][0]["candidates"][0]
    assert f'"{best["token"]}"' in run(source / "out/next_token", model)
    assert run(prefix / "bin/clearhead", "--version") == clearhead("--version")
