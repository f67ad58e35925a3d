"""Runs clearhead and its peers in alternation, and prints the tables in docs/performance.md."""

import argparse
import importlib
import os
import platform
import re
import time
from pathlib import Path

import report
from roster import NAMES
from setting import DTYPES, GPT2, USUAL_DTYPES, Setting, run_json, say

USUAL_SECTIONS = ["speed", "attention", "memory", "startup", "tokenizer", "accuracy"]
SECTIONS = [*USUAL_SECTIONS, "larger", "experts", "long", "quantized", "context", "drafts"]
SECTIONS_WITH_TEXT = {"tokenizer", "accuracy"}


def work(text: str) -> str:
    if not re.fullmatch(r"(prompt|decode|embed)(:[1-9][0-9]*)?", text):
        raise ValueError(text)
    return text


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> tuple[list[str], Setting]:
    data = os.environ.get("CLEARHEAD_TEST_DATA")
    parser = argparse.ArgumentParser(
        prog="bench/run", description=__doc__, epilog="Each filter may be given more than once."
    )
    add = parser.add_argument
    add(
        "sections",
        nargs="*",
        help=f"any of {', '.join(SECTIONS)} (default: the first six)",
    )
    add("--build", type=Path, required=True, help=argparse.SUPPRESS)
    add("--peers-folder", type=Path, required=True, help=argparse.SUPPRESS)
    add("--threads", type=positive, default=2)
    add("--rounds", type=positive, default=5)
    add(
        "--text",
        type=Path,
        default=Path(data, "text", "tinyshakespeare.txt") if data else None,
        help="for tokenizer and accuracy (default: $CLEARHEAD_TEST_DATA/text/tinyshakespeare.txt)",
    )
    add("--llama-bench", type=Path, help="ik_llama.cpp's program, for quantized and context")
    add = parser.add_argument_group("filters").add_argument
    add("--model", action="append", help="part of a usual model's name, or any OWNER/NAME")
    add("--dtype", action="append", choices=DTYPES)
    add("--work", action="append", type=work, help="prompt, decode or embed, or such as prompt:77")
    add("--peer", action="append", choices=[*NAMES, "none"])
    args = parser.parse_intermixed_args()

    sections = args.sections or USUAL_SECTIONS
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)}; choose from {', '.join(SECTIONS)}")
    if args.llama_bench and not args.llama_bench.is_file():
        parser.error(f"there is no file {args.llama_bench}")
    if SECTIONS_WITH_TEXT & set(sections) and not (args.text and args.text.is_file()):
        if args.sections or args.text:
            parser.error("tokenizer and accuracy need a text; name an existing file with --text")
        say("leaving out tokenizer and accuracy, which need --text")
        sections = [name for name in sections if name not in SECTIONS_WITH_TEXT]
    return sections, Setting(
        build=args.build.resolve(),
        peers_folder=args.peers_folder.resolve(),
        threads=args.threads,
        rounds=args.rounds,
        text=args.text,
        llama_bench=args.llama_bench and args.llama_bench.resolve(),
        dtypes=[dtype for dtype in DTYPES if dtype in (args.dtype or USUAL_DTYPES)],
        peers=[peer for peer in NAMES if peer in (args.peer or NAMES)],
        chosen_models=args.model or [],
        chosen_works=args.work or [],
    )


def processor_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)$", text, re.MULTILINE))
    if len(fields) < 3:
        return platform.processor() or platform.machine()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def describe_machine(setting: Setting) -> None:
    setting.info(GPT2)
    trial = setting.clearhead("bench", GPT2, "f32", "--prompt=1", "--decode=0", "--runs=1")
    report.paragraph(
        f"{processor_name()}, clearhead's {run_json(*trial, '--json')['kernels']} kernels, "
        f"{setting.threads} threads. Figures are the best of {setting.rounds} rounds, with the "
        "median in brackets."
    )


def main() -> None:
    sections, setting = parse_arguments()
    describe_machine(setting)
    for name in sections:
        start = time.perf_counter()
        # Imported late, since only some sections need clearhead's Python package.
        importlib.import_module(f"sections.{name}").run(setting)
        say(f"{name} took {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main()
