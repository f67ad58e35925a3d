"""Asks the program for its commands and flags, and runs the cases' command lines."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
from records import digest, names, read_cases, types_only
from safetensors import safe_open

FLAG_LINE = re.compile(r"^  (-[-\w,]+)(?: (\S+))?", re.MULTILINE)


def run(program, *args):
    return subprocess.run(
        [program, *args], input="the dog", capture_output=True, encoding="utf-8", timeout=120
    )


def flags(program):
    """What --help lists: each flag, whether it takes a value, and its choices."""
    listed = run(program, "--help").stdout.partition("Commands:")[2].partition("Example")[0]
    found = {}
    for command in re.findall(r"^  (\w+)", listed, re.MULTILINE):
        found[command] = {}
        for spellings, value in FLAG_LINE.findall(run(program, command, "--help").stdout):
            flag = {"value": bool(value)}
            if re.fullmatch(r"[a-z0-9-]+(\|[a-z0-9-]+)+", value):
                flag["choices"] = names(value.split("|"))
            found[command] |= dict.fromkeys(spellings.split(","), flag)
    return found


def read_back(path):
    """A file as a user's own program would read it."""
    if not path.exists():
        return {"failure": "it was not written"}
    if path.suffix == ".json":
        return json.loads(path.read_bytes())
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_bytes().splitlines()]
    if path.suffix == ".npy":
        return {"dtype": str(np.load(path).dtype), "values": np.load(path).tolist()}
    if path.suffix != ".safetensors":
        return path.stat().st_size > 0
    with safe_open(path, "np") as file:
        metadata = {
            k: json.loads(v) if v[:1] in ("[", "{") else v for k, v in file.metadata().items()
        }
        shapes = {name: file.get_slice(name).get_shape() for name in file.keys()}
        return {"metadata": metadata, "shapes": shapes}


def answer(program, case):
    line, _, files = case.removeprefix("~ ").partition(" => ")
    done = run(program, *shlex.split(line))
    if done.returncode != 0:
        return {"failure": done.stderr.strip(), "status": done.returncode}
    result = {"status": 0}
    if "--json" in line:
        lines = [json.loads(line) for line in done.stdout.split("\n") if line]
        for printed in lines:
            if "hooks" in printed:
                printed["hooks"] = names(printed["hooks"])
        result["json"] = types_only(lines) if case.startswith("~") else digest(lines)
    return result | {name: digest(read_back(Path(name))) for name in files.split()}


def commands(program):
    return {case: answer(program, case) for case in read_cases("commands.txt")}


def stored(program):
    return {case: answer(program, case) for case in read_cases("stored.txt")}
