"""GGUF models by name."""

import pytest
from support.gguf_files import Type, write_llama


@pytest.fixture
def repository(hub, tmp_path):
    folder = tmp_path / "files"
    (folder / "Q4_0").mkdir(parents=True)
    write_llama(folder / "tiny-Q8_0.gguf", Type.Q8_0, width=64)
    write_llama(folder / "Q4_0/tiny-Q4_0.gguf", Type.Q4_0, split_max_tensors=7)
    hub.files.clear()
    hub.files.update({str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*.gguf")})
    hub.files.update({"README.md": b"A model.", "mmproj-tiny-Q8_0.gguf": b"GGUF"})
    return hub


@pytest.mark.parametrize("is_mirror", [False, True])
def test_only_the_chosen_files_download_and_then_work_offline(clearhead, repository, is_mirror):
    repository.is_mirror = is_mirror
    for tag, dtype in [("q4_0", "Q4_0"), ("Q8_0", "Q8_0"), ("tiny-Q8_0.gguf", "Q8_0")]:
        command = ["generate", "--ids", 1, "-n", 3, "-m", f"org/tiny:{tag}"]
        result = clearhead.json(*command)
        assert (result["dtype"], result["revision"]) == (dtype, "a" * 40)
        assert clearhead.json(*command, "--offline") == result
        assert len(list(repository.folder.rglob("*.gguf"))) == (2 if dtype == "Q4_0" else 3)


def test_the_choices_are_listed(clearhead, repository):
    assert "tiny-Q8_0.gguf" in clearhead.error("pull", "org/tiny:Q5_K_M")
    assert "choose one after a colon" in clearhead.error("pull", "org/tiny")
    repository.files["other-Q8_0.gguf"] = b"GGUF"
    assert "more than one" in clearhead.error("pull", "org/tiny:Q8_0")
    repository.files.clear()
    repository.files["config.json"] = b"{}"
    assert "has no GGUF files" in clearhead.error("pull", "org/tiny:Q5_K_M")
