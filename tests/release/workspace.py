"""The folder that the cases run in: their inputs, and a model cache of tiny checkpoints."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from records import HERE

FIXTURES = HERE.parent / "fixtures"
COMMIT = "0123456789" * 4
# Tiny checkpoints stand in for the default models, so a changed default is a missing model.
STAND_INS = {
    "openai-community/gpt2": "gpt2",
    "HuggingFaceTB/SmolLM2-360M-Instruct": "llama",
    "sentence-transformers/all-MiniLM-L6-v2": "embedder",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": "bert-classifier",
    "cross-encoder/ms-marco-MiniLM-L6-v2": "bert-classifier",
    "google-bert/bert-base-uncased": "bert",
    "FacebookAI/roberta-base": "bert",
}


def fill_cache(cache):
    """Models go by name, which keeps paths out of the records and the stored files."""
    tiny = {f"tiny/{path.name}": path.name for path in FIXTURES.iterdir()}
    for name, fixture in (STAND_INS | tiny).items():
        folder = cache / f"models--{name.replace('/', '--')}"
        (folder / "refs").mkdir(parents=True)
        (folder / "refs/main").write_text(COMMIT)
        shutil.copytree(FIXTURES / fixture, folder / "snapshots" / COMMIT)


@contextlib.contextmanager
def workspace(release=None):
    """Enters a fresh one, which has a copy of what `release` stored."""
    before = Path.cwd()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(HERE / "inputs", folder, dirs_exist_ok=True)
        if release:
            shutil.copytree(release / "stored", folder / "stored")
        fill_cache(folder / "cache")
        with mock.patch.dict(os.environ, HF_HUB_CACHE=str(folder / "cache"), HF_HUB_OFFLINE="1"):
            os.environ.pop("CLEARHEAD_API_KEY", None)
            os.chdir(folder)
            try:
                yield
            finally:
                os.chdir(before)
