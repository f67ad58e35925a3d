"""ik_llama.cpp, through its llama-bench. It is in no registry, so you build it yourself.

That program writes no text, so this is the one peer whose output is not checked.
"""

from pathlib import Path

from setting import Setting, run_json

NAME = "ik_llama.cpp"
FASTEST = ["--flash-attn", "1", "--run-time-repack", "1"]


def rates(setting: Setting, file: Path, prompt: int, decode: int, *flags: str) -> list[float]:
    """Tokens a second for each work that is asked for, the prompt first."""
    works = ["-p", prompt, "-n", decode, *flags]
    once = ["-t", setting.threads, "-r", 1, "-o", "json"]
    results = run_json(setting.llama_bench, "-m", file, *works, *once, *FASTEST)
    return [result["avg_ts"] for result in results]
