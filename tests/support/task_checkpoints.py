"""Tiny checkpoints with a task's head. Each is a fixture's body under a few stored tensors.

tests/reference/make_task_heads.py draws those tensors, and runs the same folders in transformers.
"""

import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path

TESTS = Path(__file__).parent.parent
RECORDS = TESTS / "expected/task_heads"
VOCABULARY_HEADS = ("lm_head.", "embed_out.", "final_logits_bias", "cls.", "vocab_", "decoder.bias")
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
NLI = ["contradiction", "neutral", "entailment"]
ENDINGS = {
    "labels": "ForSequenceClassification",
    "tags": "ForTokenClassification",
    "span": "ForQuestionAnswering",
}


@dataclass
class TaskCheckpoint:
    fixture: str
    stem: str  # Of the class's name.
    task: str
    config: dict = field(default_factory=dict)
    prefix: tuple[str, str] = ("", "")  # The body's tensors' in the fixture, and in this class.

    @property
    def labels(self):
        usual = {"labels": NLI, "tags": TAGS, "span": ["start", "end"]}[self.task]
        return list(self.config.get("id2label", {}).values()) or usual


def family(fixture, stem, tasks="labels tags span", **config):
    return {f"{fixture}-{t}": TaskCheckpoint(fixture, stem, t, config) for t in tasks.split()}


CHECKPOINTS = {
    **family("bert", "Bert"),
    **family("distilbert", "DistilBert", "tags span"),
    **family("roberta", "Roberta", "tags span"),
    **family("xlm-roberta", "XLMRoberta", "tags span"),
    **family("mpnet", "MPNet", "tags span"),
    **family("gpt2", "GPT2", pad_token_id=7),
    **family("gpt-neox", "GPTNeoX"),
    **family("llama", "Llama", "labels tags", pad_token_id=7),
    **family("gemma2", "Gemma2", "labels tags", pad_token_id=7, token_classification_bias=False),
    **family("mistral", "Mistral", "span"),
    **family("bart", "Bart", "labels"),
    **family("modernbert", "ModernBert"),
    **family("gemma3", "Gemma3Text", "labels", pad_token_id=7),
    **family("gemma3-images", "Gemma3", "labels", pad_token_id=7),  # Its text_config's counts.
    **family("gpt-neo", "GPTNeo"),
    **family("opt-projected", "OPT", "labels span", pad_token_id=7),
    **family("phi3", "Phi3", "labels tags"),
    **family("olmo2", "Olmo2", "labels"),
    **family("smollm3", "SmolLM3", "tags"),
    **family("mixtral", "Mixtral", "span"),
    **family("qwen3-moe", "Qwen3Moe", "labels"),
    "modernbert-mean": TaskCheckpoint(
        "modernbert", "ModernBert", "labels", {"classifier_pooling": "mean"}
    ),
    "llama-span": TaskCheckpoint("llama", "Llama", "span", prefix=("model.", "transformer.")),
    "t5-labels": TaskCheckpoint("t5", "T5", "labels", {"eos_token_id": 2}, ("", "transformer.")),
    "bert-two-way": TaskCheckpoint(
        "bert", "Bert", "labels", {"id2label": {0: "ENTAILMENT", 1: "not_entailment"}}
    ),
}


def read_raw(path):
    """Each tensor's header entry and bytes. NumPy has no bf16."""
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    header.pop("__metadata__", None)
    return {name: (e, content[start:][slice(*e["data_offsets"])]) for name, e in header.items()}


def write_raw(path, tensors):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, (entry, piece) in tensors.items():
        header[name] = entry | {"data_offsets": [len(data), len(data) + len(piece)]}
        data += piece
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def assemble(name, parent, with_head=True):
    """Writes that checkpoint's folder under `parent`."""
    checkpoint = CHECKPOINTS[name]
    source = TESTS / "fixtures" / checkpoint.fixture
    skipped = shutil.ignore_patterns("*.safetensors*", "generation_config.json")
    folder = shutil.copytree(source, parent / name, ignore=skipped, dirs_exist_ok=True)
    config = json.loads((folder / "config.json").read_text()) | checkpoint.config
    config["architectures"] = [checkpoint.stem + ENDINGS[checkpoint.task]]
    config["id2label"] = dict(enumerate(checkpoint.labels))
    config["label2id"] = {label: i for i, label in enumerate(checkpoint.labels)}
    (folder / "config.json").write_text(json.dumps(config))

    old, new = checkpoint.prefix
    tensors = {
        new + key.removeprefix(old): tensor
        for shard in sorted(source.glob("model*.safetensors"))
        for key, tensor in read_raw(shard).items()
        if not key.startswith((*VOCABULARY_HEADS, "classifier."))
    }
    for key, tensor in read_raw(RECORDS / "heads.safetensors").items() if with_head else ():
        if key.startswith(f"{name}/"):
            tensors[key.removeprefix(f"{name}/")] = tensor
    write_raw(folder / "model.safetensors", tensors)
    return folder
