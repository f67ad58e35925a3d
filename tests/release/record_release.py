"""Records a build as a release, in a new folder that is named after its version.

    PYTHONPATH=build/python build/test-env/bin/python tests/release/record_release.py build

First add cases for what is new: it lists the flags and keywords that no case uses. The folders of
earlier releases stay as they are, and the tests hold every build to all of them.
"""

import ast
import contextlib
import inspect
import shlex
import shutil
import sys
from pathlib import Path

import package_probe
import program_probe
import records
import server_probe
from workspace import workspace

import clearhead

# Many commands declare these through the same code, so one use of each is enough.
SHARED_FLAGS = """--model --dtype --device --threads --bos --offline --zero --file --ids --encoding
    --raw""".split()


def unused_flags(program):
    cases = records.read_cases("commands.txt") + records.read_cases("requests.txt")
    lines = [shlex.split(case.removeprefix("~ ")) for case in cases]
    for command, flags in program_probe.flags(program).items():
        for flag in flags.keys() - {"-h", "--help", "-m"}:
            if not any(flag in x and (x[0] == command or flag in SHARED_FLAGS) for x in lines):
                yield f"{command} {flag}"


def unused_keywords():
    known, used = package_probe.scope(), set()
    for case in records.read_cases("calls.txt"):
        for call in ast.walk(ast.parse(case.removeprefix("~ "))):
            # A call that needs a local name cannot be looked at alone, and does not count.
            with contextlib.suppress(NameError):
                for keyword in call.keywords if isinstance(call, ast.Call) else ():
                    function = eval(ast.unparse(call.func), known).__qualname__
                    given = (
                        [keyword.arg] if keyword.arg else eval(ast.unparse(keyword.value), known)
                    )
                    used |= {(function, name) for name in given}
    for name, thing in package_probe.public_objects().items():
        if inspect.isfunction(thing):
            for keyword in package_probe.parameters(thing):
                if (thing.__qualname__, keyword) not in used:
                    yield f"{name}({keyword}=)"


def store_vectors(program):
    for name, flags in {
        "texts": "--id-column id",
        "layer": "--layer 0 --prompt-name query",
        "tokens": "--tokens --id-column id",
        "other": "-m tiny/bert",
    }.items():
        line = f"embed --file texts.csv --column text -o stored/{name}.npy {flags}"
        program_probe.run(program, *line.split()).check_returncode()


def store_runs():
    gpt2, bart = clearhead.load("tiny/gpt2"), clearhead.load("tiny/bart")
    part = clearhead.at("blocks.1.attn.hook_z", head=[0, 2], position=-1)
    gpt2.run("a é", keep="blocks.0.attn.hook_pattern", logits="last", save="stored/run.safetensors")
    # Eleven, since "10/" sorts between "1/" and "2/".
    texts = [[70 + i] * (1 + i % 2) for i in range(11)]
    gpt2.run(texts, keep=part, logits=None, save="stored/batch.safetensors")
    cross = clearhead.at("decoder.0.cross_attn.hook_pattern", head=1, position=0)
    options = {"keep": cross, "logits": None, "target": ["c", "d e"], "truncate": True}
    bart.run(["a b", [70] * 95], **options, save="stored/pairs.safetensors")


class Halfway(Exception):
    pass


def stop_halfway(step):
    if step.step == step.steps // 2:
        raise Halfway


def store_trained_folders():
    # The rate is high so that a lost part of the state moves the loss past the tolerance.
    recipe = {"context": 8, "steps": 6, "batch": 4, "learning_rate": 0.05, "progress": False}
    sizes = {"layers": 1, "heads": 2, "width": 4, "mlp_width": 4}
    odd = {"norm": "after", "positions": "relative", "bias": True, "dropout": 0.1, "seed": 3}
    for name, options in {
        "llama": sizes | {"family": "llama", "kv_heads": 1, "accumulate": 2},
        "bert": sizes | {"family": "bert", "held_out": 0.3},
        "marian": sizes | {"family": "marian"},
        "variation": sizes | odd,
        "tuned": {"model": "stored/llama"},
    }.items():
        file = "pairs.tsv" if name == "marian" else "text.txt"
        with contextlib.suppress(Halfway):
            clearhead.train(file, f"stored/{name}", on_step=stop_halfway, **recipe, **options)


def main(build):
    program = Path(build).resolve() / "clearhead"
    release = records.HERE / clearhead.__version__
    if release.exists():
        sys.exit(f"{release.name} is recorded already")
    with workspace():
        if unused := [*unused_flags(program), *unused_keywords()]:
            sys.exit("no case uses " + ", ".join(unused))
        Path("stored").mkdir()
        store_vectors(program)
        store_runs()
        store_trained_folders()
        shutil.copytree("stored", release / "stored")
    of_program = [program_probe.flags, program_probe.commands, program_probe.stored]
    of_program.append(server_probe.requests)
    of_package = [package_probe.signatures, package_probe.calls, package_probe.families]
    for probe in of_program + of_package:
        with workspace(release):
            record = probe(program) if probe in of_program else probe()
        for case, answer in record.items():
            if isinstance(answer, dict) and "failure" in answer:
                print(f"recorded as failing: {case}\n  {answer['failure']}")
                answer["failure"] = None
        records.write(release / f"{probe.__name__}.jsonl", record)


if __name__ == "__main__":
    main(*sys.argv[1:])
