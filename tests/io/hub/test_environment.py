"""huggingface_hub's variables, and file systems that lack a feature."""

import fcntl
import os
import subprocess
import sys

import pytest

PULL = ("pull", "org/tiny")
ASK_PYTHON = "import huggingface_hub as h; print(h.get_token(), h.constants.HF_HUB_CACHE)"


@pytest.mark.parametrize(
    "variables",
    [
        {"HUGGING_FACE_HUB_TOKEN": " made-up-old\n", "HUGGINGFACE_HUB_CACHE": "~/old"},
        {"HF_TOKEN": "made-up-new", "HUGGING_FACE_HUB_TOKEN": "made-up-old"},
        {"HF_TOKEN_PATH": "~/secret", "HF_HUB_CACHE": "${HOME}/new", "HUGGINGFACE_HUB_CACHE": "~"},
        {"HF_HOME": "$HOME"},
    ],
)
def test_variables_mean_what_they_do_in_python(clearhead, hub, tmp_path, variables):
    (tmp_path / "token").write_text("made-up-usual\n")
    (tmp_path / "secret").write_text("made-up-chosen\r\n")
    clearhead.env |= {"HOME": str(tmp_path)} | variables
    asked = subprocess.check_output([sys.executable, "-c", ASK_PYTHON], env=clearhead.env)
    token, cache = asked.decode().split()
    assert clearhead.json(*PULL)["folder"].startswith(f"{cache}/models--org--tiny/")
    assert hub.requests[0][2]["Authorization"] == f"Bearer {token}"


def test_switches(clearhead, hub):
    clearhead.env |= {"HF_TOKEN": "made-up", "TRANSFORMERS_OFFLINE": "1"}
    assert "offline mode" in clearhead.error(*PULL)
    clearhead.env |= {
        "HF_HUB_OFFLINE": "0",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
        "HF_HUB_DISABLE_SYMLINKS": "1",
    }
    clearhead(*PULL)
    assert not any("Authorization" in headers for _, _, headers, _ in hub.requests)
    assert not any(path.is_symlink() for path in hub.cache.rglob("*"))


def test_an_invalid_token_is_blamed_but_not_shown(clearhead, hub, tmp_path):
    (tmp_path / "token").write_text("made-up-invalid")
    message = clearhead.error(*PULL)
    assert f"refuses the token in {tmp_path}/token as invalid" in message
    assert "made-up" not in message
    clearhead.env["HF_TOKEN"] = "made-up"
    clearhead(*PULL)
    del clearhead.env["HF_TOKEN"]
    clearhead("predict", "a", "-m", "org/tiny")  # The cache answers, as it does in Python.


NO_LOCKS = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
int flock(int file, int operation) { errno = ENOSYS; return -1; }
int fcntl(int file, int command, void* argument) {
  /* 37 and 38 are F_OFD_SETLK and F_OFD_SETLKW. */
  if (getenv("NO_FCNTL_LOCKS") && (command == 37 || command == 38)) { errno = ENOLCK; return -1; }
  return ((int (*)(int, int, void*))dlsym(RTLD_NEXT, "fcntl"))(file, command, argument);
}
"""


@pytest.fixture
def no_flock(clearhead, hub, tmp_path):
    if sys.platform != "linux":
        pytest.skip("it needs LD_PRELOAD")
    library = tmp_path / "no_flock.so"
    command = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(command, input=NO_LOCKS.encode(), check=True)
    clearhead.env |= {"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}


@pytest.mark.usefixtures("no_flock")
def test_without_flock_an_output_still_has_one_writer(clearhead, tmp_path):
    embed = ("embed", "a", "-m", "org/tiny", "-o", tmp_path / "v.npy")
    clearhead(*embed)
    with open(tmp_path / ".v.npy.lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        assert "another run is writing" in clearhead.error(*embed)


@pytest.mark.usefixtures("no_flock")
@pytest.mark.parametrize("killed", [False, True])
def test_without_any_lock_two_downloads_do_not_mix(clearhead, hub, tmp_path, killed):
    clearhead.env["NO_FCNTL_LOCKS"] = "1"
    hub.faults = ["stall"]
    with subprocess.Popen([clearhead.program, *PULL], env=clearhead.env) as first:
        assert hub.stalled.wait(60)
        if killed:
            first.kill()
        clearhead(*PULL)
        hub.release.set()
        assert first.wait() == (-9 if killed else 0)
    assert hub.blob.read_bytes() == hub.weights
    assert not list(hub.folder.glob("blobs/*.*"))
    clearhead("embed", "a", "-m", "org/tiny", "-o", tmp_path / "v.npy")
