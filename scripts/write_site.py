"""Writes a static site that runs clearhead in the browser. Any file server can host it."""

import argparse
import base64
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from site_weights import copy_weights

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
PROGRAM = Path(os.environ.get("CLEARHEAD_BUILD", BUILD)) / "clearhead"
DEFAULT_MODEL = "openai-community/gpt2"
MARK = "site.js"
INLINE_BYTES = 600
# What the engine reads of a model, beside its weights. A folder may hold private files too.
MODEL_FILES = """config.json generation_config.json chat_template.jinja tokenizer.json
    tokenizer_config.json special_tokens_map.json added_tokens.json vocab.json vocab.txt merges.txt
    source.spm target.spm target_vocab.json tokenizer.model spiece.model sentencepiece.bpe.model
    modules.json config_sentence_transformers.json sentence_*_config.json LICENSE*""".split()
LICENSES = {
    "clearhead": ROOT / "LICENSE",
    "oniguruma": BUILD / "sources/libonig/COPYING",
    "utf8proc": BUILD / "sources/utf8proc/LICENSE.md",
    "zlib": BUILD / "sources/zlib/debian/copyright",
    "fmt": Path("/usr/share/doc/libfmt-dev/copyright"),
    "nlohmann-json": Path("/usr/share/doc/nlohmann-json3-dev/copyright"),
    "fast_float": Path("/usr/share/doc/libfast-float-dev/copyright"),
}
RUNTIME_LICENSES = {
    "emscripten": "LICENSE",
    "musl": "system/lib/libc/musl/COPYRIGHT",
    "libc++": "system/lib/libcxx/LICENSE.TXT",
}


def clearhead(*arguments: str | Path, quiet: bool = False) -> str:
    pipe = subprocess.PIPE
    done = subprocess.run(
        [PROGRAM, *arguments], stdout=pipe, stderr=pipe if quiet else None, text=True
    )
    if done.returncode != 0:
        sys.exit(done.stderr.strip() if quiet else done.returncode)
    return done.stdout


def copy_files(source: Path, patterns: list[str], folder: Path) -> None:
    for path in (path for pattern in patterns for path in source.glob(pattern)):
        copy = folder / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def copy_model(given: str, site: Path, dtype: str) -> dict[str, Any]:
    """Returns its entry in site.js."""
    pulled = json.loads(clearhead("pull", given, "--json"))
    if "base" in pulled:
        sys.exit(f"clearhead: {given} is an adapter; merge it with peft's merge_and_unload() first")
    source = Path(pulled["folder"])
    name = source.resolve().name
    if pulled["revision"]:  # The cache has the full name, even if a short one was given.
        name = source.parents[1].name.removeprefix("models--").replace("--", "/")
    folder = site / "models" / name
    if folder.exists():
        sys.exit(f"clearhead: two models are named {name}; leave one out, or rename its folder")
    copy_files(source, MODEL_FILES, folder)
    listing = source / "modules.json"
    modules = [m.get("path") for m in json.loads(listing.read_text())] if listing.exists() else []
    for module in filter(None, modules):
        copy_files(source / module, MODEL_FILES, folder / module)
        if module != modules[0]:
            copy_files(source / module, ["*.safetensors"], folder / module)
    # sentence-transformers may have put the transformer in a subfolder.
    inner = modules[0] if modules and modules[0] and not any(source.glob("*.safetensors")) else ""
    rounded = copy_weights(source / inner, folder / inner, dtype != "f32")
    clearhead("pull", folder)  # The copy must load too.

    files = {
        path.relative_to(folder).as_posix(): {
            "size": path.stat().st_size,
            "sha256": base64.b64encode(hashlib.sha256(path.read_bytes()).digest()).decode(),
        }
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    }
    return {
        "name": name,
        "kind": pulled["kind"],
        "revision": pulled["revision"],
        "version": hashlib.sha256(json.dumps(files).encode()).hexdigest()[:16],
        "rounded": rounded,
        "files": files,
    }


def write_example(site: Path, name: str, dtype: str) -> None:
    """A saved page's answers, with the large ones in files of their own."""
    folder = site / "example"
    folder.mkdir()
    page = folder / "page.html"
    model = site / "models" / name
    clearhead("view", "-m", model, "--dtype", dtype, "--html", page, "--max-mb=1000", quiet=True)
    data = json.loads(re.findall(r'id="data">(.*?)</script>', page.read_text(), re.S)[0])
    page.unlink()
    data["about"]["name"] = name
    for number, saved in enumerate(data["answers"]):
        text = json.dumps(saved["answer"], separators=(",", ":"))
        # The page combines these two for its overview, so it needs them at hand.
        if len(text) > INLINE_BYTES and saved["name"] not in ("study", "pattern"):
            (folder / f"{number}.json").write_text(text)
            saved["answer"] = {"part": number}
    (folder / "index.json").write_text(json.dumps(data, separators=(",", ":")))


def write_page(site: Path, settings: dict[str, Any]) -> None:
    copy_files(ROOT / "web", ["*.js", "*.d.ts", "lib/*.js", "page/*.js"], site)
    copy_files(ROOT, ["viewer/**/*.js"], site)
    (site / "viewer/main.js").unlink()
    shutil.rmtree(site / "viewer/figures")
    (site / MARK).write_text(f"export const site = {json.dumps(settings, indent=1)};\n")
    copy_files(BUILD / "wasm", ["engine/*.js", "engine/*.wasm"], site)

    sheets = sorted(ROOT.glob("viewer/**/*.css"), key=lambda path: (path.name != "style.css", path))
    styles = [path.read_text() for path in [*sheets, ROOT / "web/page/page.css"]]
    (site / "style.css").write_text("".join(styles))
    # So that they arrive together, and not each after the one that imports it.
    patterns = ["viewer/**/*.js", "page/*.js", "lib/*.js", "site.js", "clearhead.js"]
    modules = sorted(path.relative_to(site) for pattern in patterns for path in site.glob(pattern))
    links = "\n    ".join(f'<link rel="modulepreload" href="{path}">' for path in modules)
    page = (ROOT / "web/index.html").read_text().replace("<!--MODULES-->", links)
    (site / "index.html").write_text(page)
    (site / ".nojekyll").touch()

    emscripten = next(BUILD.glob("toolchains/emscripten/lib/emscripten-*"))
    licenses = LICENSES | {name: emscripten / path for name, path in RUNTIME_LICENSES.items()}
    (site / "licenses").mkdir()
    for name, path in licenses.items():
        shutil.copyfile(path, site / "licenses" / f"{name}.txt")


def read_arguments() -> argparse.Namespace:
    example = "example: scripts/site public -m gpt2 -m google-bert/bert-base-uncased"
    parser = argparse.ArgumentParser("scripts/site", description=__doc__, epilog=example)
    add = parser.add_argument
    add("folder", metavar="FOLDER", type=Path, help="new, empty, or a site that this wrote before")
    add(
        "-m",
        "--model",
        action="append",
        metavar="NAME|FOLDER",
        help=f"a model to hold; may be repeated, and the first is shown (default {DEFAULT_MODEL})",
    )
    add(
        "--dtype",
        choices=["f32", "bf16", "int8", "int4"],
        default="bf16",
        help="the precision to run in (default bf16); f32 also doubles the download",
    )
    add(
        "--hub",
        metavar="URL",
        default="https://huggingface.co",
        help="where visitors get other models (default %(default)s)",
    )
    add("--check", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    folder = arguments.folder
    if folder.exists() and not folder.is_dir():
        parser.error(f"{folder} is a file; name a folder")
    visible = any(not path.name.startswith(".") for path in folder.glob("*"))
    if visible and not ((folder / MARK).exists() and (folder / "engine/simd128.wasm").exists()):
        parser.error(f"{folder} holds other files; name a new or empty folder")
    if not re.match("https?://", arguments.hub):
        parser.error("--hub takes a URL that starts with https://")
    return arguments


def main() -> None:
    arguments = read_arguments()
    if arguments.check:
        return
    folder: Path = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    # An earlier site is replaced only once the new one is whole. A .git or CNAME is left alone.
    with tempfile.TemporaryDirectory(dir=folder, prefix=".draft-") as draft:
        site = Path(draft)
        models = [copy_model(m, site, arguments.dtype) for m in arguments.model or [DEFAULT_MODEL]]
        write_example(site, models[0]["name"], arguments.dtype)
        hub = arguments.hub.rstrip("/")
        write_page(site, {"dtype": arguments.dtype, "hub": hub, "models": models})
        for path in list(site.iterdir()):
            if (folder / path.name).is_dir():
                shutil.rmtree(folder / path.name)
            path.replace(folder / path.name)
    for model in models:
        size = sum(file["size"] for file in model["files"].values())
        print(f"{model['name']}: {size / 1e6:.0f} MB")
    print(f"The site is in {folder}. To try it: python3 -m http.server -b 127.0.0.1 -d {folder}")


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"clearhead: cannot write the site: {error}")
