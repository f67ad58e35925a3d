"""A tiny checkpoint of each family. Sizes fit no tile, and each turns on some unusual settings."""

import copy
import json
from collections.abc import Callable
from dataclasses import dataclass

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

VOCAB = 301
CORPUS = (
    "The animal didn't cross the street because it was too tired. "
    "The bank of the river and the money in the bank. The dog bites the man; the man bites it."
)
CHAT_TEMPLATE = (
    "{% for m in messages %}{{ m.role[0] }}:{{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}{{ opening | default('a') }}:{% endif %}"
)


def byte_level_tokenizer(folder):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCAB,
        special_tokens=["<|endoftext|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
    )
    tokenizer.train_from_iterator([CORPUS], trainer)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)


def chat_tokenizer(folder):
    byte_level_tokenizer(folder)
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<|endoftext|>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    (folder / "chat_template.jinja").write_text(CHAT_TEMPLATE)


def word_piece_vocabulary(folder):
    letters = "abcdefghijklmnopqrstuvwxyz0123456789"
    words = sorted({word.strip(".;") for word in CORPUS.lower().split()} - {"didn't"})
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    pieces = [*special, *letters, *(f"##{c}" for c in letters), *".,;:'?!", *words]
    (folder / "vocab.txt").write_text("\n".join(pieces) + "\n")


def bart_tokenizer(folder):
    words = sorted(set(CORPUS.replace(".", "").replace(";", "").split()))
    pieces = ["<s>", "<pad>", "</s>", "<unk>", *(f"▁{word}" for word in words)]
    pieces += [f"▁w{i}" for i in range(len(pieces), VOCAB)]
    tokenizer = Tokenizer(models.WordLevel({p: i for i, p in enumerate(pieces)}, "<unk>"))
    tokenizer.add_special_tokens(pieces[:4])
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "PreTrainedTokenizerFast"}')
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)


def gpt2(**settings):
    sizes = {"n_embd": 21, "n_head": 3, "n_layer": 2, "n_inner": 37, "n_positions": 700}
    config = hf.GPT2Config(vocab_size=VOCAB, bos_token_id=0, eos_token_id=0, **sizes | settings)
    return hf.GPT2LMHeadModel(config)


def gpt2_odd():
    model = gpt2(
        n_positions=90,
        activation_function="relu",
        scale_attn_by_inverse_layer_idx=True,
        tie_word_embeddings=False,
        layer_norm_epsilon=1e-2,
    )
    model.generation_config.update(repetition_penalty=1.3, no_repeat_ngram_size=2, min_length=40)
    return model


def builder(name, sizes, generation=None, **settings):
    def build():
        kind = getattr(hf, name)
        model = kind(kind.config_class(vocab_size=VOCAB, **copy.deepcopy(sizes | settings)))
        if generation:
            model.generation_config.update(num_beams=2, **generation)
        return model

    return build


ENCODER = {
    "hidden_size": 21,
    "num_attention_heads": 3,
    "num_hidden_layers": 2,
    "intermediate_size": 37,
    "max_position_embeddings": 90,
}
DISTIL = {"dim": 21, "n_heads": 3, "n_layers": 2, "hidden_dim": 37, "max_position_embeddings": 90}
ROTARY = ENCODER | {
    "hidden_size": 36,
    "num_attention_heads": 6,
    "max_position_embeddings": 700,
    "bos_token_id": 0,
    "eos_token_id": 0,
}
GROUPED = ROTARY | {"num_key_value_heads": 2}
GEMMA = GROUPED | {
    "hidden_size": 30,  # Not a square, so that the embeddings' scale is not whole.
    "num_hidden_layers": 3,
    "head_dim": 14,
    "query_pre_attn_scalar": 11,
    "sliding_window": 5,
    "attn_logit_softcapping": 3.0,
    "final_logit_softcapping": 4.5,
}
T5 = {
    "d_model": 21,
    "d_kv": 5,
    "num_heads": 3,
    "d_ff": 37,
    "num_layers": 2,
    "decoder_start_token_id": 0,
}
BART = {
    "d_model": 30,
    "encoder_layers": 2,
    "decoder_layers": 3,
    "encoder_attention_heads": 3,
    "decoder_attention_heads": 5,
    "encoder_ffn_dim": 37,
    "decoder_ffn_dim": 41,
    "max_position_embeddings": 90,
}
LLAMA3 = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
GEMMA3 = GEMMA | {
    "attn_logit_softcapping": None,
    "final_logit_softcapping": None,
    "layer_types": ["sliding_attention", "sliding_attention", "full_attention"],
    "rope_parameters": {
        "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 900.0},
        "sliding_attention": {"rope_type": "default", "rope_theta": 50.0},
    },
}
WIDE_HEADS = GROUPED | {"hidden_size": 40, "num_attention_heads": 4, "pad_token_id": None}
GRANITE = GROUPED | {
    "embedding_multiplier": 2.5,
    "residual_multiplier": 0.6,
    "attention_multiplier": 0.3,
    "logits_scaling": 1.7,
}
EXPERTS = {"intermediate_size": 13, "num_experts_per_tok": 2}
YARN = {"rope_type": "yarn", "factor": 14.0, "original_max_position_embeddings": 50}
LONGROPE = {
    "rope_type": "longrope",
    "rope_theta": 300.0,
    "partial_rotary_factor": 0.8,
    "short_factor": [1.0, 1.1, 1.3, 1.7],
    "long_factor": [1.2, 2.0, 5.0, 11.0],
}
OPT = ROTARY | {"hidden_size": 21, "num_attention_heads": 3, "ffn_dim": 37}
MODERN = ROTARY | {
    "num_hidden_layers": 4,
    "num_attention_heads": 3,
    "local_attention": 14,
    "pad_token_id": 0,
    "cls_token_id": 2,
    "sep_token_id": 3,
}
MOODS = {0: "sad", 1: "calm", 2: "glad"}


def older_rope_keys(config):
    rope = config.pop("rope_parameters")
    return config | {"rope_theta": rope.pop("rope_theta"), "rope_scaling": rope}


def older_neox_keys(config):
    rope = config.pop("rope_parameters")
    return config | {"rotary_emb_base": rope["rope_theta"], "rotary_pct": 0.5}


def without_layer_types(config):
    return {key: value for key, value in config.items() if key != "layer_types"}


def older_gemma_keys(config):
    config["rope_theta"] = config.pop("rope_parameters")["rope_theta"]
    return without_layer_types(config)


def older_gemma3_keys(config):
    rope = config.pop("rope_parameters")
    return without_layer_types(config) | {
        "sliding_window_pattern": 3,
        "rope_theta": rope["full_attention"].pop("rope_theta"),
        "rope_scaling": rope["full_attention"],
        "rope_local_base_freq": rope["sliding_attention"]["rope_theta"],
    }


def older_modernbert_keys(config):
    del config["rope_parameters"]
    return without_layer_types(config) | {"global_rope_theta": 700.0, "local_rope_theta": 40.0}


def gemma3_with_images():
    vision = {"hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1}
    config = hf.Gemma3Config(
        text_config={"vocab_size": VOCAB, **copy.deepcopy(GEMMA3)},
        vision_config=vision | {"num_attention_heads": 1, "image_size": 4, "patch_size": 2},
        mm_tokens_per_image=1,
        eos_token_id=0,
    )
    return hf.Gemma3ForConditionalGeneration(config)


def marian():
    generation = {"bad_words_ids": [[300]], "renormalize_logits": True, "early_stopping": "never"}
    tokens = {"pad_token_id": 300, "decoder_start_token_id": 300, "eos_token_id": 0}
    settings = {"scale_embedding": True, "activation_function": "swish"}
    return builder("MarianMTModel", BART, generation, **tokens, **settings)()


def flan_t5():
    model = builder(
        "T5ForConditionalGeneration", T5, feed_forward_proj="gated-gelu", tie_word_embeddings=False
    )()
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    return model


@dataclass
class Checkpoint:
    build: Callable
    tokenizer: Callable | None = None
    dtype: torch.dtype = torch.bfloat16
    shard: str = "1GB"
    rewrite_config: Callable | None = None
    original_format: bool = True  # Or else as transformers holds it in memory.


CHECKPOINTS = {
    "gpt2": Checkpoint(gpt2, byte_level_tokenizer, torch.float32),
    "gpt2-odd": Checkpoint(gpt2_odd, None, torch.float16, "20KB"),
    "bert": Checkpoint(builder("BertForMaskedLM", ENCODER), word_piece_vocabulary),
    "bert-classifier": Checkpoint(
        builder("BertForSequenceClassification", ENCODER, id2label=MOODS), word_piece_vocabulary
    ),
    "distilbert": Checkpoint(builder("DistilBertForMaskedLM", DISTIL, activation="relu")),
    "distilbert-classifier": Checkpoint(builder("DistilBertForSequenceClassification", DISTIL)),
    "roberta": Checkpoint(builder("RobertaForMaskedLM", ENCODER, tie_word_embeddings=False)),
    "xlm-roberta": Checkpoint(
        builder(
            "XLMRobertaForSequenceClassification", ENCODER, type_vocab_size=1, layer_norm_eps=0.01
        )
    ),
    "mpnet": Checkpoint(builder("MPNetForMaskedLM", ENCODER)),
    "llama": Checkpoint(
        builder(
            "LlamaForCausalLM",
            GROUPED,
            head_dim=10,
            rope_parameters=LLAMA3,
            tie_word_embeddings=True,
        ),
        chat_tokenizer,
        rewrite_config=older_rope_keys,
    ),
    "llama-biased": Checkpoint(
        builder(
            "LlamaForCausalLM",
            ROTARY,
            attention_bias=True,
            mlp_bias=True,
            rope_parameters={"rope_type": "linear", "factor": 3.0, "rope_theta": 100.0},
        ),
        shard="40KB",
    ),
    "mistral": Checkpoint(builder("MistralForCausalLM", GROUPED, sliding_window=13)),
    "qwen2": Checkpoint(
        builder(
            "Qwen2ForCausalLM",
            GROUPED,
            use_sliding_window=True,
            sliding_window=70,
            max_window_layers=1,
        ),
        rewrite_config=without_layer_types,
    ),
    "qwen3": Checkpoint(
        builder(
            "Qwen3ForCausalLM",
            GROUPED,
            head_dim=22,
            use_sliding_window=True,
            sliding_window=7,
            layer_types=["sliding_attention", "full_attention"],
        )
    ),
    "gemma2": Checkpoint(
        builder("Gemma2ForCausalLM", GEMMA), chat_tokenizer, rewrite_config=older_gemma_keys
    ),
    "gemma3": Checkpoint(builder("Gemma3ForCausalLM", GEMMA3), rewrite_config=older_gemma3_keys),
    "gemma3-images": Checkpoint(gemma3_with_images),
    "gemma3-encoder": Checkpoint(
        builder("Gemma3TextModel", GEMMA3, use_bidirectional_attention=True, sliding_window=10)
    ),
    "phi3": Checkpoint(
        builder(
            "Phi3ForCausalLM",
            WIDE_HEADS,
            rope_parameters=LONGROPE,
            original_max_position_embeddings=40,
            sliding_window=29,
        )
    ),
    "llama-dynamic": Checkpoint(
        builder(
            "LlamaForCausalLM",
            WIDE_HEADS,
            max_position_embeddings=40,
            rope_parameters={"rope_type": "dynamic", "factor": 17.5, "rope_theta": 200.0},
        )
    ),
    "olmo2": Checkpoint(builder("Olmo2ForCausalLM", GROUPED)),
    "olmo3": Checkpoint(
        builder(
            "Olmo3ForCausalLM",
            WIDE_HEADS,
            sliding_window=9,
            layer_types=["sliding_attention", "full_attention"],
            rope_parameters={
                "full_attention": YARN | {"rope_theta": 60.0, "beta_fast": 4},
                "sliding_attention": {"rope_type": "default", "rope_theta": 90.0},
            },
        )
    ),
    "smollm3": Checkpoint(
        builder(
            "SmolLM3ForCausalLM",
            WIDE_HEADS,
            num_hidden_layers=3,
            no_rope_layers=[1, 0, 1],
            use_sliding_window=True,
            sliding_window=11,
            tie_word_embeddings=False,
            rope_parameters=YARN
            | {"rope_theta": 80.0, "truncate": False, "mscale": 1.5, "mscale_all_dim": 0.5},
        )
    ),
    "granite": Checkpoint(
        builder("GraniteForCausalLM", GRANITE, attention_bias=True, mlp_bias=True)
    ),
    "granite-moe": Checkpoint(
        builder("GraniteMoeForCausalLM", GRANITE | EXPERTS, num_local_experts=5), chat_tokenizer
    ),
    "mixtral": Checkpoint(builder("MixtralForCausalLM", GROUPED | EXPERTS, num_local_experts=6)),
    "qwen3-moe": Checkpoint(
        builder(
            "Qwen3MoeForCausalLM",
            GROUPED,
            num_hidden_layers=3,
            mlp_only_layers=[1],
            moe_intermediate_size=7,
            num_experts=7,
            num_experts_per_tok=3,
            norm_topk_prob=True,
        ),
        original_format=False,
    ),
    "olmoe": Checkpoint(builder("OlmoeForCausalLM", GROUPED | EXPERTS, num_experts=5)),
    "gpt-neo": Checkpoint(
        builder(
            "GPTNeoForCausalLM",
            {"hidden_size": 21, "num_heads": 3, "num_layers": 2, "intermediate_size": 37},
            max_position_embeddings=700,
            attention_types=[[["global", "local"], 1]],
            window_size=6,
            bos_token_id=0,
            eos_token_id=0,
        )
    ),
    "opt": Checkpoint(builder("OPTForCausalLM", OPT, tie_word_embeddings=False)),
    "opt-projected": Checkpoint(
        builder("OPTForCausalLM", OPT, word_embed_proj_dim=13, do_layer_norm_before=False)
    ),
    "modernbert": Checkpoint(
        builder("ModernBertForMaskedLM", MODERN, mlp_bias=True),
        rewrite_config=older_modernbert_keys,
    ),
    "gpt-neox": Checkpoint(
        builder("GPTNeoXForCausalLM", ROTARY, num_attention_heads=3), rewrite_config=older_neox_keys
    ),
    "gpt-neox-serial": Checkpoint(
        builder("GPTNeoXForCausalLM", ROTARY, num_attention_heads=2, use_parallel_residual=False)
    ),
    "t5": Checkpoint(
        builder(
            "T5ForConditionalGeneration",
            T5,
            num_layers=3,
            num_decoder_layers=2,
            relative_attention_num_buckets=12,
            relative_attention_max_distance=25,
        )
    ),
    "t5-gated": Checkpoint(flan_t5),
    "t5-encoder": Checkpoint(builder("T5EncoderModel", T5)),
    "bart": Checkpoint(
        builder(
            "BartForConditionalGeneration",
            BART,
            {
                "forced_bos_token_id": 0,
                "no_repeat_ngram_size": 3,
                "min_length": 8,
                "length_penalty": 2.0,
                "early_stopping": True,
            },
        ),
        bart_tokenizer,
    ),
    "marian": Checkpoint(marian),
}
