"""Records transformers' results with token, span, decoder and encoder-decoder heads.

Usage: python make_task_heads.py [tiny] [real]

`tiny` draws the heads of tests/support/task_checkpoints.py, and records their logits, gradients and
whole tasks. `real` records three published checkpoints. transformers 5 has no pipeline for
questions, so `answers` ranks spans by the rule that its earlier pipeline had.
"""

import json
import sys
import tempfile
import zlib
from pathlib import Path

import torch
import transformers as hf
from expected import Recorder
from safetensors.torch import save_file

sys.path.append(str(Path(__file__).parent.parent))
from support.task_checkpoints import CHECKPOINTS, RECORDS, assemble

NER = "dslim/bert-base-NER"
SQUAD = "distilbert/distilbert-base-cased-distilled-squad"
MNLI = "facebook/bart-large-mnli"
# It has BART's EOS twice, and ends in the decoders' padding.
IDS = [0, 40, 17, 2, 93, 7, 55, 120, 8, 31, 2, 7, 7]
POSITION = 4
WORDS = (
    "the dog bites the man , and the animal was too tired ; it bites the money in the river bank"
)
PIECES = "A zebra, née Quagga 7, bites 日本 in the bank."
LETTER = (
    "Zoë Ångström 🙂 wrote from Reykjavík to Charles Babbage at the Royal Society in London. "
    "She had met Ada Lovelace in Turin in 1840, where Luigi Menabrea heard of the Analytical "
    "Engine. The notes were printed three years later by Richard Taylor."
)
FILLER = "The boats went by on the river, and nobody counted them. "


def load(name):
    kind = getattr(hf, hf.AutoConfig.from_pretrained(name).architectures[0])
    eager = {"attn_implementation": "eager", "experts_implementation": "eager"}
    model, report = kind.from_pretrained(
        name, dtype=torch.float32, output_loading_info=True, **eager
    )
    return model, sorted(report["missing_keys"])


def logits_of(output):
    """In the shape of clearhead's."""
    if "start_logits" in output:
        return torch.stack([output.start_logits[0], output.end_logits[0]], -1)
    return output.logits.reshape(-1, output.logits.shape[-1])


def draw_head(name, folder):
    model, missing = load(assemble(name, folder, with_head=False))
    random = torch.Generator().manual_seed(zlib.crc32(name.encode()))
    tensors = {}
    for key in missing:
        shape = model.get_parameter(key).shape
        spread = 0.3 if len(shape) == 1 else 1.5 / shape[1] ** 0.5
        tensors[f"{name}/{key}"] = (spread * torch.randn(shape, generator=random)).bfloat16()
    return tensors


def record_gradients(model, task):
    """The logits; and a log-probability, with each embedding times its gradient."""
    table, lookups = model.get_input_embeddings().weight, []
    for module in model.modules():
        if isinstance(module, torch.nn.Embedding) and module.weight is table:
            module.register_forward_hook(lambda _, __, vectors: lookups.append(vectors))
    logits = logits_of(model(torch.tensor([IDS]), attention_mask=torch.ones(1, len(IDS))))
    row = 0 if task == "labels" else POSITION
    metric = logits.log_softmax(0 if task == "span" else 1)[row, 1]
    gradients = torch.autograd.grad(metric, lookups)
    scores = torch.cat([(g * x).sum(-1)[0] for g, x in zip(gradients, lookups, strict=True)])
    return {"logits": logits, "metric": metric.reshape(1), "scores": scores}


def tags(name, texts, window=None, overlap=None):
    tokenizer = hf.AutoTokenizer.from_pretrained(name)
    tokenizer.model_max_length = window or tokenizer.model_max_length
    options = {"aggregation_strategy": "first", "stride": overlap, "tokenizer": tokenizer}
    tagger = hf.pipeline("token-classification", load(name)[0], **options)

    def span(text, found):
        words = text[found["start"] : found["end"]]
        start = found["end"] - len(words.lstrip())  # Some tokenizers' offsets hold spaces.
        place = {"text": words.strip(), "start": start, "end": start + len(words.strip())}
        return {"label": found["entity_group"], **place, "score": float(found["score"])}

    flags = ["--window", window, "--overlap", overlap] if window else []
    found = [[span(text, each) for each in tagger(text)] for text in texts]
    results = [[each for each in spans if each["text"]] for spans in found]
    return ["tag", *texts, *flags], {"results": results}


def answers(name, question, context, window=384, overlap=128, flags=()):
    model, tokenizer = load(name)[0], hf.AutoTokenizer.from_pretrained(name)
    options = {"max_length": window, "stride": overlap, "return_overflowing_tokens": True}
    windows = tokenizer(question, context, truncation="only_second", **options)
    best, no_answer = {}, 1.0
    for index, encoding in enumerate(windows.encodings):
        inputs = {key: torch.tensor([windows[key][index]]) for key in tokenizer.model_input_names}
        inside = [i for i, text in enumerate(encoding.sequence_ids) if text == 1]
        mask = torch.full((len(encoding), 1), -torch.inf)
        mask[[0, *inside]] = 0
        starts, ends = (logits_of(model(**inputs)) + mask).softmax(0).T.tolist()
        no_answer = min(no_answer, starts[0] * ends[0])
        for first in inside:
            for last in range(first, min(first + 15, inside[-1] + 1)):
                start = encoding.word_to_chars(encoding.token_to_word(first), 1)[0]
                end = encoding.word_to_chars(encoding.token_to_word(last), 1)[1]
                best[start, end] = max(best.get((start, end), 0), starts[first] * ends[last])
    if "--allow-empty" in flags:
        best[0, 0] = no_answer
    top = flags[flags.index("--top") + 1] if "--top" in flags else 3
    found = [
        {"text": context[start:end], "start": start, "end": end, "score": best[start, end]}
        for start, end in sorted(best, key=best.get, reverse=True)[:top]
    ]
    sizes = ["--window", window, "--overlap", overlap] if window != 384 else []
    return ["answer", question, "--context", context, *sizes, *flags], {"answers": found}


def zero_shot(name, texts, labels, multi_label=False, template=None):
    tokenizer = hf.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.convert_ids_to_tokens(1)  # Never used.
    classify = hf.pipeline("zero-shot-classification", load(name)[0], tokenizer=tokenizer)
    options = {"hypothesis_template": template} if template else {}
    flags = ["--hypothesis-template", template] if template else []
    results = []
    for text in texts:
        found = classify(text, labels, multi_label=multi_label, **options)
        pairs = zip(found["labels"], found["scores"], strict=True)
        results.append([{"label": label, "score": score} for label, score in pairs])
    flags += ["--multi-label"] * multi_label
    return ["classify", *texts, "--labels", labels, *flags], {"results": results}


def save_tasks(file, tasks):
    lines = []
    with torch.no_grad():
        for record, model, *arguments in tasks:
            command, fields = record(str(model), *arguments)
            name = model.name if isinstance(model, Path) else model
            case = {"model": name, "arguments": command, "fields": fields}
            rounded = json.loads(json.dumps(case), parse_float=lambda x: float(f"{float(x):.6g}"))
            lines.append(json.dumps(rounded, ensure_ascii=False))
    (RECORDS / file).write_text("[\n" + ",\n".join(lines) + "\n]\n")


def make_tiny(folder):
    heads, results = {}, {"ids": torch.tensor(IDS)}
    for name in CHECKPOINTS:
        heads |= draw_head(name, folder)
    save_file(heads, RECORDS / "heads.safetensors")
    for name, checkpoint in CHECKPOINTS.items():
        model, missing = load(assemble(name, folder))
        assert not missing, missing
        for key, value in record_gradients(model, checkpoint.task).items():
            results[f"{name}/{key}"] = value.detach().contiguous()
    save_file(results, RECORDS / "results.safetensors")

    texts, long = ["the dog bites", "money in the bank"], " ".join([WORDS] * 3)
    tasks = [
        (tags, folder / "bert-tags", [WORDS, PIECES]),
        (tags, folder / "bert-tags", [long], 19, 5),
        (tags, folder / "gpt2-tags", [WORDS, "A zebra, née Quagga."]),
        (answers, folder / "bert-span", "who bites?", PIECES),
        (answers, folder / "bert-span", "the man", long, 21, 4, ["--top", 5]),
        (answers, folder / "bert-span", "it", "the dog", 21, 4, ["--allow-empty", "--top", 9]),
        (zero_shot, folder / "bert-labels", texts, "dog, money,river", False, "it was {}"),
        (zero_shot, folder / "bert-two-way", texts, "dog,money", True),
        (zero_shot, folder / "bart-labels", texts, "dog,money,river,man,bank", False, "it was {}"),
        (zero_shot, folder / "bart-labels", texts, "dog"),
        (zero_shot, folder / "llama-labels", texts, "dog,money", True),
    ]
    save_tasks("tiny.json", tasks)


class WithFlatLogits:
    """Recorder samples logits of two axes as they are."""

    def __init__(self, model):
        self.model, self.config = model, model.config

    def __call__(self, **inputs):
        output = self.model(**inputs)
        flat = hf.utils.ModelOutput(**output)
        flat["logits"] = logits_of(output)
        return flat


def make_real():
    for name, longest in ((NER, 512), (SQUAD, 512), (MNLI, 100)):
        model, tokenizer = WithFlatLogits(load(name)[0]), hf.AutoTokenizer.from_pretrained(name)
        recorder = Recorder(samples=8 if name == MNLI else 20)
        for length in (3, 17, longest):
            ids = tokenizer(LETTER * 12, truncation=True, max_length=length)["input_ids"]
            recorder.case(model, ids, ids[:-1] if name == MNLI else None)
        recorder.save(RECORDS.parent / f"{name.replace('/', '--')}.safetensors")

    trip, labels = "one day I will see the world", "travel,cooking,dancing"
    tasks = [
        (tags, NER, [LETTER, "My name is Wolfgang and I live in Berlin", "nothing here"]),
        (tags, NER, [FILLER * 38 + LETTER], 512, 128),
        (answers, SQUAD, "Where did she meet Ada?", LETTER),
        (answers, SQUAD, "Who printed the notes?", FILLER * 30 + LETTER + " " + FILLER * 5),
        (zero_shot, MNLI, [trip], labels),
        (zero_shot, MNLI, [trip], "travel,exploration", True, "This text is about {}."),
    ]
    save_tasks("real.json", tasks)


if __name__ == "__main__":
    RECORDS.mkdir(exist_ok=True)
    parts = sys.argv[1:] or ["tiny", "real"]
    if "tiny" in parts:
        with tempfile.TemporaryDirectory() as scratch:
            make_tiny(Path(scratch))
    if "real" in parts:
        make_real()
