"""ik_llama.cpp, through its llama-bench. It is in no registry, so you build it yourself.

That program writes no text, so this is the one peer whose output is not checked.
"""

from pathlib import Path

from setting import Setting, run_json

NAME = "ik_llama.cpp"
FASTEST = ["--flash-attn", "1", "--run-time-repack", "1"]


def best_rates(setting: Setting, file: Path, *flags: object) -> list[float]:
    common = ["-m", file, "-t", setting.threads, "-o", "json", *FASTEST]
    return [max(each["samples_ts"]) for each in run_json(setting.llama_bench, *common, *flags)]


def rates(setting: Setting, file: Path, prompt: int, decode: int) -> list[float]:
    """Tokens a second for the two works. Each runs twice, as its own warm-up is one token."""
    return best_rates(setting, file, "-p", prompt, "-n", decode, "-r", 2)


def decode_after(setting: Setting, file: Path, context: int, tokens: int) -> float:
    return best_rates(setting, file, "-p", 0, "-n", 0, "-gp", f"{context},{tokens}", "-r", 1)[0]
