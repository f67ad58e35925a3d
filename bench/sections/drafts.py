"""What speculative decoding gains in a chat, in int8. Times leave out the prompt."""

import time
from collections import defaultdict

import clearhead
import report
from setting import LARGEST, SMOL, Setting

NOTE = (
    "The town council voted on Tuesday to reopen the old mill as a public library. The building "
    "has stood empty since the flood, and its roof needs repair. Work will begin in March, and the "
    "council hopes to recieve most of the money from the county. Residents who want to help can "
    "sign up at the town hall, which is open on weekdays from nine to five."
)
# Each has its draft, and the least speed-up that is aimed for.
REQUESTS = {
    "editing": (f"Correct the spelling, and change nothing else:\n\n{NOTE}", "lookup", 2),
    "free writing": ("Write a short story about a lighthouse keeper.", "lookup", 0.97),
    "explaining": ("Explain how vaccines work.", SMOL, 1.3),
    "programming": ("Write a Python function that merges two sorted lists.", SMOL, 1.3),
}


def reply(model: clearhead.Model, request: str) -> tuple[float, clearhead.Generation]:
    """Its tokens a second, after the first."""
    stream = model.chat().stream(request, max_tokens=96, temperature=0)
    times = [time.perf_counter() for _ in stream]
    assert stream.result
    return (len(stream.result.ids) - 1) / (times[-1] - times[0]), stream.result


def run(setting: Setting) -> None:
    setting.info(SMOL)
    for name in setting.models(LARGEST):
        setting.info(name)
        models = {
            draft: clearhead.load(
                name, dtype="int8", threads=setting.threads, draft=draft, progress=False
            )
            for draft in ("none", "lookup", SMOL)
        }
        report.heading(report.short_name(name))
        report.header("tokens/s", "draft", "with it", "without", "ratio", "target", "guesses right")
        for task, (request, draft, target) in REQUESTS.items():
            rates: dict[str, list[float]] = defaultdict(list)
            results = {}
            for side in ["none", draft] * setting.rounds:
                rate, results[side] = reply(models[side], request)
                rates[side].append(rate)
            if results[draft].logprobs != results["none"].logprobs:
                raise SystemExit(f"drafts changed the reply for {task}")
            report.row(
                task,
                report.short_name(draft),
                *(report.best_and_median(rates[side]) for side in (draft, "none")),
                report.ratio(rates[draft], [rates["none"]]),
                target,
                f"{results[draft].accepted} of {results[draft].drafted}",
            )
