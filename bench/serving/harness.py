"""lm-evaluation-harness on small local tasks: through the server, and with transformers."""

import argparse
import json
import random
import tempfile
from pathlib import Path
from typing import Any

import lm_eval
from lm_eval.tasks import TaskManager

from serving.client import GPT2, serving

CAPITALS = {
    "France": "Paris",
    "Japan": "Tokyo",
    "Egypt": "Cairo",
    "Peru": "Lima",
    "Kenya": "Nairobi",
    "Norway": "Oslo",
    "Canada": "Ottawa",
    "Australia": "Canberra",
    "Brazil": "Brasília",
    "Iceland": "Reykjavík",
    "Vietnam": "Hanoi",
    "Morocco": "Rabat",
    "Poland": "Warsaw",
    "Chile": "Santiago",
    "Ghana": "Accra",
    "Nepal": "Kathmandu",
    "Spain": "Madrid",
    "Cuba": "Havana",
    "Latvia": "Riga",
    "Mongolia": "Ulaanbaatar",
}
# One task for each kind of request that the harness makes.
TASKS: dict[str, dict[str, Any]] = {
    "multiple_choice": {"doc_to_choice": "choices", "doc_to_target": "label"},
    "loglikelihood": {"doc_to_target": " {{city}}"},
    "loglikelihood_rolling": {"doc_to_text": "", "doc_to_target": "{{question}} {{city}}."},
    "generate_until": {
        "num_fewshot": 2,
        "target_delimiter": "",
        "doc_to_target": " {{city}}",
        "generation_kwargs": {"until": ["\n", ".", ",", "?", "!"], "max_gen_toks": 8},
    },
}


def write_tasks(folder: Path) -> None:
    rng = random.Random(0)
    with (folder / "capitals.jsonl").open("w") as file:
        for country, city in CAPITALS.items():
            choices = sorted({city, *rng.sample(list(CAPITALS.values()), 5)})
            question = f"The capital of {country} is"
            row = {"question": question, "city": city, "choices": choices}
            print(json.dumps(row | {"label": choices.index(city)}), file=file)
    for kind, own in TASKS.items():
        task = {
            "task": kind,
            "output_type": kind,
            "dataset_path": "json",
            "dataset_kwargs": {"data_files": {"test": str(folder / "capitals.jsonl")}},
            "test_split": "test",
            "fewshot_split": "test",
            "doc_to_text": "question",
        }
        (folder / f"{kind}.yaml").write_text(json.dumps(task | own))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--model", default=GPT2)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, serving(args.program, "-m", args.model) as server:
        write_tasks(Path(folder))
        backends = {
            "local-completions": f"model={args.model},base_url={server.url}/completions,"
            "num_concurrent=4,max_length=1024",
            "hf": f"pretrained={args.model},dtype=float32",
        }
        ours, theirs = (
            lm_eval.simple_evaluate(
                backend,
                options,
                tasks=list(TASKS),
                batch_size=4,
                device="cpu",
                bootstrap_iters=0,
                task_manager=TaskManager(include_path=folder, include_defaults=False),
            )
            for backend, options in backends.items()
        )

    print("| task | metric | clearhead | transformers |\n|---|---|---|---|")
    agree = True
    for kind in TASKS:
        for metric, expected in theirs["results"][kind].items():
            if metric.endswith(",none") and "stderr" not in metric:
                score = ours["results"][kind][metric]
                print(f"| {kind} | {metric.split(',')[0]} | {score:.6g} | {expected:.6g} |")
                agree &= abs(score - expected) <= 1e-4 * abs(expected)
    written = [
        {sample["doc_id"]: sample["resps"] for sample in side["samples"]["generate_until"]}
        for side in (ours, theirs)
    ]
    if not agree or written[0] != written[1]:
        raise SystemExit("the scores or the written texts differ")


if __name__ == "__main__":
    main()
