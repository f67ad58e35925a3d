"""Makes the LoRA adapters in tests/expected/adapters, and PEFT's results with them.

Usage: python make_adapters.py [NAME...]
Each is for a checkpoint in tests/fixtures. Its results come from loading the saved files again, and
from PEFT's unmerged forward pass.
"""

import json
import os
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import load_file, save_file

TESTS = Path(__file__).resolve().parent.parent
CLASSES = {
    "CAUSAL_LM": "AutoModelForCausalLM",
    "SEQ_2_SEQ_LM": "AutoModelForSeq2SeqLM",
    "SEQ_CLS": "AutoModelForSequenceClassification",
    "TOKEN_CLS": "AutoModelForTokenClassification",
    "QUESTION_ANS": "AutoModelForQuestionAnswering",
    "FEATURE_EXTRACTION": "AutoModel",
    None: "AutoModelForMaskedLM",
}


@dataclass
class Case:
    base: str
    task: str | None
    targets: list[str] | str
    lora: dict[str, Any] = field(default_factory=dict)
    labels: int | None = None
    vocab: int | None = None


# "proj" matches nothing, as a pattern starts at a dot.
PATTERNS = {
    "rank_pattern": {"c_fc": 5, r"h\.1\.attn\.c_attn": 1, "proj": 7},
    "alpha_pattern": {"^transformer.h.0.attn.c_proj": 2, "mlp.c_.*": 9.5},
}
QV = ["q_proj", "v_proj"]
DORA = {"use_dora": True}
TIED = {"ensure_weight_tying": True}
CASES = {
    "gpt2": Case("gpt2", "CAUSAL_LM", ["c_attn"]),
    "gpt2-patterns": Case("gpt2", "CAUSAL_LM", "all-linear", PATTERNS | {"use_rslora": True}),
    "gpt2-dora": Case("gpt2", "CAUSAL_LM", ["c_attn", "c_proj", "wte", "wpe", "lm_head"], DORA),
    "gpt2-saved": Case(
        "gpt2", "CAUSAL_LM", ["c_fc"], {"bias": "all", "modules_to_save": ["ln_2", "lm_head"]}
    ),
    "llama": Case("llama", "CAUSAL_LM", "all-linear"),
    "llama-dora": Case(
        "llama",
        "CAUSAL_LM",
        [*QV, "up_proj"],
        DORA | {"use_rslora": True, "rank_pattern": {"v_proj": 2}, "alpha_pattern": {"up_proj": 3}},
    ),
    "llama-table": Case("llama", "CAUSAL_LM", ["embed_tokens", "o_proj"]),
    "llama-table-tied": Case("llama", "CAUSAL_LM", ["embed_tokens"], TIED),
    "llama-saved": Case("llama", "CAUSAL_LM", QV, {"modules_to_save": ["embed_tokens", "norm"]}),
    "llama-saved-tied": Case(
        "llama", "CAUSAL_LM", QV, TIED | {"modules_to_save": ["embed_tokens"]}
    ),
    "llama-resized": Case("llama", "CAUSAL_LM", QV, vocab=304),
    "llama-resized-saved": Case(
        "llama", "CAUSAL_LM", QV, {"modules_to_save": ["lm_head"]}, vocab=304
    ),
    "gemma2-table": Case("gemma2", "CAUSAL_LM", ["embed_tokens", "gate_proj"]),
    "gemma3-images": Case("gemma3-images", "CAUSAL_LM", ".*language_model.*(q_proj|down_proj)"),
    "phi3": Case("phi3", "CAUSAL_LM", "all-linear", DORA),
    "modernbert": Case("modernbert", None, ["Wqkv", "Wi"]),
    "granite-moe": Case("granite-moe", "CAUSAL_LM", QV),
    "gpt-neox": Case("gpt-neox", "CAUSAL_LM", "all-linear", DORA),
    "bert": Case("bert", None, ["query", "dense"], {"bias": "all", "use_rslora": True}),
    "bert-dora": Case(
        "bert",
        None,
        ["value", "word_embeddings", "decoder"],
        DORA | {"bias": "lora_only", "rank_pattern": {"layer.1.*value": 4}},
    ),
    "bert-labels": Case("bert-classifier", "SEQ_CLS", ["key", "dense"], labels=3),
    "bert-new-labels": Case("bert", "SEQ_CLS", ["key"], {"modules_to_save": ["pooler"]}, labels=5),
    "distilbert-labels": Case("distilbert", "SEQ_CLS", ["q_lin"], labels=4),
    "roberta-labels": Case("roberta", "SEQ_CLS", ["query"], labels=1),
    "llama-labels": Case("llama", "SEQ_CLS", QV, labels=3),
    "gpt2-token-labels": Case("gpt2", "TOKEN_CLS", ["c_attn"], labels=4),
    "bert-token-labels": Case("bert", "TOKEN_CLS", ["query"], labels=5),
    "bert-span": Case("bert", "QUESTION_ANS", ["value"]),
    "embedder": Case("embedder", "FEATURE_EXTRACTION", ["query", "value"]),
    "t5": Case("t5", "SEQ_2_SEQ_LM", ["q", "v", "wo", "lm_head"]),
    "bart": Case("bart", "SEQ_2_SEQ_LM", [*QV, "embed_tokens"]),
}


def load_base(case: Case) -> Any:
    labels = {"num_labels": case.labels} if case.labels else {}
    model = getattr(transformers, CLASSES[case.task]).from_pretrained(
        case.base,
        dtype=torch.float32,
        attn_implementation="eager",
        experts_implementation="eager",
        **labels,
    )
    if case.vocab:
        model.resize_token_embeddings(case.vocab, mean_resizing=False)
    return model


def save_adapter(case: Case, folder: Path) -> None:
    config = LoraConfig(
        task_type=case.task, target_modules=case.targets, r=3, lora_alpha=5, **case.lora
    )
    model = get_peft_model(load_base(case), config)
    table = model.get_input_embeddings().weight
    for parameter in model.parameters():
        # A table that is saved must differ from the base's, or no test could tell which is read.
        if parameter.requires_grad or (case.vocab and parameter is table):
            parameter.data += torch.randn_like(parameter) * 0.1
    model.save_pretrained(folder)
    (folder / "README.md").unlink()
    weights = folder / "adapter_model.safetensors"
    tensors = load_file(weights)
    save_file({n: t.half() if t.numel() > 2000 else t for n, t in tensors.items()}, weights)
    # A set's order changes from run to run.
    saved = json.loads((folder / "adapter_config.json").read_text())
    saved = {k: sorted(v) if isinstance(v, list) else v for k, v in saved.items()}
    (folder / "adapter_config.json").write_text(json.dumps(saved) + "\n")


@torch.no_grad()
def record(case: Case, folder: Path) -> None:
    model = PeftModel.from_pretrained(load_base(case), folder).eval()
    ids = torch.randint(5, 301, (11,))
    ids[3] = (case.vocab or 301) - 1
    expected, inputs = {"ids": ids}, {"input_ids": ids[None]}
    if case.task == "SEQ_2_SEQ_LM":
        expected["target"] = ids.flip(0)
        expected["target"][0] = model.config.decoder_start_token_id
        inputs["decoder_input_ids"] = expected["target"][None]
    output = model(**inputs)
    if case.task == "FEATURE_EXTRACTION":
        expected["hidden"] = output.last_hidden_state[0]
    elif case.task == "QUESTION_ANS":
        expected["logits"] = torch.stack([output.start_logits[0], output.end_logits[0]], 1)[-2:]
    else:
        expected["logits"] = torch.atleast_2d(output.logits[0])[-2:]
    save_file({n: t.clone() for n, t in expected.items()}, folder / "expected.safetensors")


if __name__ == "__main__":
    os.chdir(TESTS / "fixtures")  # So that an adapter names its base as "gpt2".
    for name in sys.argv[1:] or CASES:
        folder = TESTS / "expected/adapters" / name
        shutil.rmtree(folder, ignore_errors=True)
        torch.manual_seed(0)
        save_adapter(CASES[name], folder)
        record(CASES[name], folder)
