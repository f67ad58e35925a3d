"""scripts/site itself."""

import shutil

import numpy as np
from safetensors.numpy import load_file, save_file


def test_large_weights_become_16_bit_shards_and_private_files_stay(site_of, fixtures, tmp_path):
    model = shutil.copytree(fixtures / "gpt2", tmp_path / "mine")
    random = np.random.default_rng(0)
    large = {f"extra.{i}": random.normal(size=(2000, 2500)).astype("f4") for i in range(3)}
    kept = load_file(model / "model.safetensors") | {"huge": np.full((300, 300), 1e6, "f4")}
    mask = {"h.0.attn.bias": np.ones((1, 1, 9, 9), "f4")}
    save_file(kept | large | mask, model / "model.safetensors")
    (model / "diary.txt").write_text("private")

    copy = site_of(model, flags=[]) / "models/mine"
    shards = sorted(copy.glob("*.safetensors"))
    assert len(shards) == 2
    assert not (copy / "diary.txt").exists()
    written = load_file(shards[0]) | load_file(shards[1])
    expected = kept | {name: values.astype("f2") for name, values in large.items()}
    assert written.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_array_equal(written[name], values, strict=True)


def test_only_an_earlier_site_is_replaced_and_only_by_a_whole_one(write_site, fixtures, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    refused = write_site(tmp_path, "-m", fixtures / "gpt2")
    assert (refused.returncode, (tmp_path / "index.html").read_text()) == (2, "mine")
    assert "holds other files" in refused.stderr

    site = tmp_path / "my site"
    assert write_site(site, "-m", fixtures / "gpt2").returncode == 0
    (site / "CNAME").write_text("example.org")
    before = sorted(site.rglob("*"))
    failed = write_site(site, "-m", fixtures / "bert", "-m", tmp_path)
    assert (failed.returncode, sorted(site.rglob("*"))) == (1, before)
    assert "config.json" in failed.stderr

    assert write_site(site, "-m", fixtures / "bert").returncode == 0
    assert [path.name for path in (site / "models").iterdir()] == ["bert"]
    assert (site / "CNAME").exists()
