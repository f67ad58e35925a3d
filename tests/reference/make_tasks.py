"""Records whole tasks, from text to answer, in tests/expected/tasks.json.

Usage: python make_tasks.py (after make_tiny.py; it also needs sentence-transformers)
Each entry has a command's arguments, and the fields that its JSON must hold.
"""

import json
import shutil
from pathlib import Path

import sentence_transformers as st
import torch
import transformers as hf
from sentence_transformers.sentence_transformer import modules

TESTS = Path(__file__).parent.parent
SENTENCES = ["The bank of the river", "Money in the bank, naïvely.", "", "the dog bites " * 150]
QUERY = "How many people live in Berlin?"
PASSAGES = ["Berlin is known for its museums.", "Berlin has about 3.7 million inhabitants."]
ARTICLE = (
    "The town council voted on Tuesday to reopen the old mill by the river as a public library, "
    "ending a dispute that had run for almost nine years. The building has stood empty since a "
    "flood damaged its foundations, and two plans to turn it into flats were withdrawn after "
    "protests. Repairs will cost about four million pounds, half of which comes from a national "
    "heritage fund. Work is due to start in March and should take eighteen months. The library "
    "will hold forty thousand books, a reading room for children and a small museum of the "
    "town's weaving trade. Opponents said that the money should have gone to mending roads, and "
    "warned that the site could flood again. The council answered that a new wall along the bank "
    "will protect both the mill and sixty nearby homes."
)


def path(name):
    return name if "/" in name else str(TESTS / "fixtures" / name)


def load(kind, name):
    model = kind.from_pretrained(path(name), dtype=torch.float32, attn_implementation="eager")
    return model, hf.AutoTokenizer.from_pretrained(path(name))


def save_embedder(name, modes, include_prompt):
    reader = modules.Transformer(
        path("bert"), max_seq_length=20, model_kwargs={"dtype": torch.float32}
    )
    pooling = modules.Pooling(21, modes, include_prompt=include_prompt)
    steps = [modules.Dense(21 * len(modes), 11), modules.Normalize()]
    prompts = {"query": "the river: ", "passage": "money "}
    model = st.SentenceTransformer(
        modules=[reader, pooling, *steps], prompts=prompts, default_prompt_name="passage"
    )
    shutil.rmtree(path(name), ignore_errors=True)
    model.save(path(name), create_model_card=False)


def embed(name, prompt_name=None):
    vectors = st.SentenceTransformer(path(name)).encode(SENTENCES, prompt_name=prompt_name)
    flags = ["--prompt-name", prompt_name] if prompt_name else []
    rounded = [[round(x, 6) for x in vector] for vector in vectors.tolist()]
    return name, ["embed", *SENTENCES, *flags], {"embeddings": rounded}


def compare_word(name):
    model, tokenizer = load(hf.AutoModel, name)
    layers = []
    for text in SENTENCES[:2]:
        encoded = tokenizer(text, return_tensors="pt")
        at = encoded.char_to_token(text.index("bank"))
        states = model(**encoded, output_hidden_states=True).hidden_states
        lookup = model.get_input_embeddings()(encoded["input_ids"])
        layers.append(torch.stack([state[0, at] for state in (lookup, *states[1:])]))
    grids = [[[1.0, x], [x, 1.0]] for x in torch.cosine_similarity(*layers).tolist()]
    return (
        name,
        ["compare", *SENTENCES[:2], "--word", "bank"],
        {"by_layer": grids, "similarity": grids[-1]},
    )


def classify(name, texts, query=None):
    model, tokenizer = load(hf.AutoModelForSequenceClassification, name)
    results = []
    for text in texts:
        limit = model.config.max_position_embeddings
        pair = (query, text) if query else (text,)
        logits = model(
            **tokenizer(*pair, truncation=True, max_length=limit, return_tensors="pt")
        ).logits[0]
        scores = logits.softmax(0) if len(logits) > 1 else logits
        ranked = logits.argsort(descending=True).tolist()
        results.append(
            [{"label": model.config.id2label[i], "score": scores[i].item()} for i in ranked]
        )
    return (
        name,
        ["classify", *texts, "--truncate", *(["--query", query] if query else [])],
        {"results": results},
    )


def fill(name, text):
    model, tokenizer = load(hf.AutoModelForMaskedLM, name)
    ids = tokenizer(text, return_tensors="pt")["input_ids"]
    predictions = []
    for logits in model(ids).logits[ids == tokenizer.mask_token_id]:
        best = zip(*logits.softmax(0).topk(3), strict=True)
        predictions.append({"candidates": [{"id": i.item(), "prob": p.item()} for p, i in best]})
    return name, ["predict", text, "--top", "3"], {"predictions": predictions}


def rewrite(name, text, beams=None):
    model, tokenizer = load(hf.AutoModelForSeq2SeqLM, name)
    settings = {"num_beams": beams, "max_new_tokens": 40} if beams else {}
    ids = model.generate(**tokenizer(text, return_tensors="pt"), **settings)[0]
    flags = ["--beams", str(beams), "-n", "40"] if beams else []
    written = {"ids": ids[1:].tolist(), "text": tokenizer.decode(ids, skip_special_tokens=True)}
    return name, ["generate", text, *flags], written


def continue_text(name, text):
    model, tokenizer = load(hf.AutoModelForCausalLM, name)
    prompt = tokenizer(text, return_tensors="pt")
    ids = model.generate(**prompt, max_new_tokens=64)[0, prompt["input_ids"].shape[1] :]
    return name, ["generate", text], {"ids": ids.tolist(), "text": tokenizer.decode(ids)}


def score(name, text, target):
    model, tokenizer = load(hf.AutoModelForSeq2SeqLM, name)
    loss = model(**tokenizer(text, text_target=target, return_tensors="pt")).loss.item()
    return name, ["score", text, "--target", target], {"loss": loss}


def chat(name, turns):
    """The last reply, which depends on all the others."""
    model, tokenizer = load(hf.AutoModelForCausalLM, name)
    messages = []
    for turn in turns:
        messages.append({"role": "user", "content": turn})
        prompt = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        )
        ids = model.generate(**prompt, max_new_tokens=30)[0, prompt["input_ids"].shape[1] :]
        messages.append(
            {"role": "assistant", "content": tokenizer.decode(ids, skip_special_tokens=True)}
        )
    return (
        name,
        ["chat", *turns, "-n", "30"],
        {"ids": ids.tolist(), "text": messages[-1]["content"]},
    )


def tasks():
    save_embedder("embedder", ["cls", "mean", "max"], True)
    save_embedder(
        "embedder-no-prompt", ["lasttoken", "weightedmean", "mean_sqrt_len_tokens", "cls"], False
    )
    yield embed("embedder")
    yield embed("embedder-no-prompt", "query")
    yield compare_word("bert")
    yield classify("bert-classifier", SENTENCES)
    yield classify("bert-classifier", SENTENCES[:2] + SENTENCES[3:], "the man " * 30)
    yield fill("bert", "The [MASK] of the [MASK].")
    yield rewrite("bart", "The dog bites the man", 3)
    yield score("bart", "The dog bites", "The man")
    yield chat("llama", ["the dog", "the man", "it"])

    yield embed("sentence-transformers/all-MiniLM-L6-v2")
    yield embed("sentence-transformers/all-mpnet-base-v2")
    yield compare_word("google-bert/bert-base-uncased")
    yield classify(
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english", ["A triumph.", "So dull."]
    )
    yield classify("cross-encoder/ms-marco-MiniLM-L6-v2", PASSAGES, QUERY)
    yield fill("google-bert/bert-base-uncased", "Paris is the [MASK] of [MASK].")
    yield fill("FacebookAI/roberta-base", "Paris is the <mask> of France.")
    yield fill("FacebookAI/xlm-roberta-base", "Berlin ist die <mask> von Deutschland.")
    yield rewrite("google-t5/t5-small", "translate English to German: The house is wonderful.", 4)
    yield score("google/flan-t5-base", "What is the capital of France?", "Paris")
    yield continue_text("EleutherAI/pythia-70m", SENTENCES[0])
    yield rewrite("facebook/bart-large-cnn", ARTICLE)
    yield chat("HuggingFaceTB/SmolLM2-135M-Instruct", ["Name a river in Egypt.", "How long is it?"])


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    lines = [json.dumps({"model": m, "arguments": a, "fields": f}) for m, a, f in tasks()]
    (TESTS / "expected/tasks.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
