"""`list`, `remove`, and what a killed download leaves."""

import fcntl
import shutil

import huggingface_hub
import pytest


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def two_models(clearhead, hub):
    for hub.name in ("org/tiny-2", "org/tiny"):
        clearhead("pull", hub.name)
    shutil.copytree(hub.folder, hub.cache / "datasets--org--tiny", symlinks=True)
    return hub


def test_list_agrees_with_python(clearhead, two_models):
    repos = huggingface_hub.scan_cache_dir(two_models.cache).repos
    expected = [
        {
            "model": repo.repo_id,
            "bytes": repo.size_on_disk,
            "revisions": [revision.commit_hash for revision in repo.revisions],
            "folder": str(repo.repo_path),
        }
        for repo in sorted(repos, key=lambda repo: repo.repo_id)
        if repo.repo_type == "model"
    ]
    assert clearhead.json("list") == {"models": expected}
    assert [line.split()[0] for line in clearhead("list").splitlines()[1:]] == [
        "org/tiny",
        "org/tiny-2",
    ]


@pytest.mark.usefixtures("hub")
def test_an_empty_cache(clearhead):
    assert clearhead.json("list") == {"models": []}
    assert "not in the cache" in clearhead.error("remove", "org/tiny")


@pytest.mark.parametrize("answer", [b"", b"\n", b"no\n", b"yesterday\n"])
def test_remove_needs_a_yes(clearhead, two_models, answer):
    before = contents(two_models.cache)
    done = clearhead.run("remove", "org/tiny", stdin=answer)
    assert (done.returncode, b"nothing was removed" in done.stderr) == (1, True)
    assert contents(two_models.cache) == before


def test_remove_touches_only_that_model(clearhead, two_models, tmp_path):
    (tmp_path / "org/tiny").mkdir(parents=True)
    (tmp_path / "org/tiny/notes.txt").write_text("mine")
    (two_models.folder / "blobs/file").symlink_to(tmp_path / "org/tiny/notes.txt")
    (two_models.folder / "snapshots/folder").symlink_to(tmp_path / "org")
    others = {k: v for k, v in contents(tmp_path).items() if "models--org--tiny" not in k.parts}
    assert "removed org/tiny" in clearhead("remove", "org/tiny", stdin=b"y\n", cwd=tmp_path)
    assert contents(tmp_path) == others
    assert not two_models.folder.exists()


@pytest.mark.parametrize("name", ["", "org", "org/", "..", "org/*", "org--tiny", "org/tiny@main"])
def test_remove_takes_only_a_whole_name(clearhead, two_models, name):
    before = contents(two_models.cache)
    assert clearhead.run("remove", name, "--yes").returncode in (1, 2)
    assert contents(two_models.cache) == before


def test_remove_takes_a_short_name_and_spares_a_download(clearhead, hub):
    clearhead("pull", "old-name")
    with open(hub.cache / f".locks/models--org--tiny/{hub.blob.name}.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another process is downloading" in clearhead.error("remove", "old-name", "-y")
    assert clearhead.json("remove", "old-name", "-y")["model"] == "org/tiny"


def test_a_shared_blob_goes_with_its_last_model(clearhead, two_models):
    shared = two_models.cache / "blobs/cc" / ("c" * 64)
    shared.parent.mkdir(parents=True)
    shared.write_bytes(two_models.weights)
    for link in two_models.cache.glob(f"models--*/blobs/{two_models.blob.name}"):
        link.unlink()
        link.symlink_to(f"../../blobs/cc/{shared.name}")
    clearhead("remove", "org/tiny", "--yes")
    clearhead("pull", "org/tiny-2", "--offline")
    clearhead("remove", "org/tiny-2", "--yes")
    assert not shared.exists()


def test_python_lists_and_removes(two_models, monkeypatch):
    import clearhead as package

    monkeypatch.setenv("HF_HUB_CACHE", str(two_models.cache))
    first, second = package.list()
    assert (first.model, second.model) == ("org/tiny", "org/tiny-2")
    assert package.remove("org/tiny") == first
    assert package.list() == [second]
    assert "list" not in package.__all__


def test_pull_clears_away_what_a_killed_one_left(clearhead, hub):
    clearhead("pull", "org/tiny")
    whole = contents(hub.folder)
    (hub.folder / "refs/main").rename(hub.folder / "refs/main.123-0badf00d.tmp")
    (hub.folder / "blobs" / f"{'c' * 64}.incomplete").write_text("of an older commit")
    (hub.cache / f".locks/models--org--tiny/{'c' * 64}.lock").touch()
    hub.blob.rename(hub.partial)  # Its link now leads nowhere.
    clearhead("pull", "org/tiny")
    assert contents(hub.folder) == whole


def test_pull_fails_if_the_model_would_not_be_found_offline(clearhead, hub):
    (hub.folder / "refs/main").mkdir(parents=True)
    assert "cannot write" in clearhead.error("pull", "org/tiny")
