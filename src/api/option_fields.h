// One table for each options struct. for_each_field(options, f) calls f(name, field) on each field,
// or f(name, field, flag) if the command line offers it. The name is the Python keyword, and the
// one that an error gives in backticks; top_k is also the flag --top-k.
#pragma once

#include <limits>
#include <string_view>

#include "clearhead/clearhead.hpp"

namespace clearhead {

/// How the command line offers an option.
struct Flag {
  std::string_view value = {};  ///< Stands for the value in --help. A switch has none.
  std::string_view help = {};
  /// A number outside these is wrong usage, and is refused before a model is downloaded.
  double least = -std::numeric_limits<double>::infinity();
  double most = std::numeric_limits<double>::infinity();
  std::string_view choices = {};  ///< Such as "cpu|cuda". An enum's default to all of its names.
  std::string_view names = {};    ///< Such as "-n,--max-tokens", in place of the option's name.
  std::string_view heading = {};  ///< In --help, it is above this flag and those that follow.
};

inline constexpr Flag kTruncateFlag = {"", "Keep the start of a text that is too long"};
inline constexpr Flag kTargetFlag = {"TEXT", "An encoder-decoder's output so far"};
inline constexpr Flag kFoilFlag = {"TOKEN", "A wrong answer, whose logit is subtracted"};
inline constexpr Flag kMaskFlag = {"P",
                                   "Read the answer here: instead of the mask, or a tagged token"};
inline constexpr Flag kThreadsFlag = {"N", "CPU threads (default: one for each core)", 0};
inline constexpr Flag kOfflineFlag = {"", "Use only models that are already downloaded"};
inline constexpr Flag kQuotingFlag = {
    .help = "Whether a table's quote marks enclose cells, or are plain text",
    .names = "--quoting,--no-quoting"};

/// The methods that take one input and an options struct. Python binds each under this name.
void for_each_method(auto&& f) {
  f("run", &Model::run_batch);
  f("predict", &Model::predict);
  f("score", &Model::score);
  f("generate", &Model::generate);
  f("generate_batch", &Model::generate_batch);
  f("embed", &Model::embed);
  f("compare", &Model::compare);
  f("classify", &Model::classify);
  f("tag", &Model::tag);
  f("answer", &Model::answer);
  f("attend", &Model::attend);
  f("patch", &Model::patch);
  f("edges", &Model::edges);
  f("circuit", &Model::circuit);
  f("lens", &Model::lens);
  f("gradients", &Model::gradients);
  f("attribute", &Model::attribute);
  f("view", &Model::view);
}

void for_each_field(LoadOptions& o, auto&& f) {
  f("dtype", o.dtype,
    {.help = "Precision (default auto: f32, or as a GGUF file stores it)",
     .choices = "auto|f32|bf16|int8|int4"});
  f("device", o.device, {.help = "Where to run; only cpu is built", .choices = "cpu|cuda"});
  f("threads", o.threads, kThreadsFlag);
  f("adapter", o.adapter, {"NAME", "A PEFT LoRA adapter to apply: a folder, or a name on the Hub"});
  f("draft", o.draft,
    {"lookup|none|MODEL",
     "Guess tokens ahead from the text so far (default), or with a small model. The output is the "
     "same"});
  f("bos", o.bos, {"", "Put the beginning-of-sequence (BOS) token first"});
  f("offline", o.offline, kOfflineFlag);
  f("progress", o.on_progress);
}

void for_each_field(TextOptions& o, auto&& f) {
  f("encoding", o.encoding, {"NAME", "The file's encoding, if it is not UTF-8 or UTF-16"});
  f("raw", o.raw, {"", "Keep a file's byte order mark and line endings"});
  f("quoting", o.quoting, kQuotingFlag);
}

void for_each_field(RunOptions& o, auto&& f) {
  f("keep", o.keep);
  f("logits", o.logits, {.help = "Which positions' logits to keep (default none)"});
  f("save", o.save,
    {.value = "FILE", .help = "Save the arrays to a safetensors file", .names = "-o,--output"});
  f("target", o.target, kTargetFlag);
  f("targets", o.targets);
  f("truncate", o.truncate, kTruncateFlag);
  f("edits", o.edits);
  f("edits_each", o.edits_each);
}

void for_each_field(PredictOptions& o, auto&& f) {
  f("top", o.top, {"K", "How many candidates to list (default 10)", 1});
  f("truncate", o.truncate, {"", "Truncate a text that is too long"});
  f("position", o.positions, {"P", "Predict the tokens at these positions, instead of the masks"});
  f("target", o.target, kTargetFlag);
  f("edits", o.edits);
}

void for_each_field(ScoreOptions& o, auto&& f) {
  f("window", o.window, {"N", "Tokens in the sliding window (default: the context length)"});
  f("stride", o.stride, {"N", "How far the window slides (default: half of it)"});
  f("target", o.target, {"TEXT", "For an encoder-decoder, the output to score"});
  f("truncate", o.truncate, {"", "Keep the start of an encoder-decoder's source that is too long"});
  f("edits", o.edits);
  f("progress", o.on_progress);
}

void for_each_field(GenerateOptions& o, auto&& f) {
  f("max_tokens", o.max_tokens,
    {.value = "N",
     .help = "At most N new tokens (default: the model's limit, or 64; 1024 in a chat)",
     .least = 0,
     .names = "-n,--max-tokens"});
  f("min_tokens", o.min_tokens, {"N", "Forbid the end-of-text token until N new tokens", 0});
  f("temperature", o.temperature, {"T", "0 is greedy; higher is more varied", 0});
  f("top_k", o.top_k, {"K", "Sample from the K likeliest tokens (default 50; 0 is all)", 0});
  f("top_p", o.top_p, {"P", "Sample from the fewest tokens whose probabilities sum to P", 0, 1});
  f("min_p", o.min_p, {"P", "Skip tokens under P times the highest probability", 0, 1});
  f("seed", o.seed, {"N", "The same seed gives the same sample"});
  f("beams", o.beams, {"N", "Run a beam search with N beams", 1});
  f("length_penalty", o.length_penalty, {"P", "Higher favours longer beams"});
  f("repetition_penalty", o.repetition_penalty, {"R", "Above 1 discourages repeats", 1e-3, 1e3});
  f("presence_penalty", o.presence_penalty,
    {"P", "Subtract P (-2 to 2) from the logit of each token generated so far", -2, 2});
  f("frequency_penalty", o.frequency_penalty,
    {"P", "Subtract P (-2 to 2) once for each time that a token was generated", -2, 2});
  f("logit_bias", o.logit_bias,
    {"ID=BIAS", "Add BIAS (-100 to 100) to this token id's logit; may be repeated", -100, 100});
  f("no_repeat_ngram", o.no_repeat_ngram, {"N", "Never repeat an n-gram of N tokens", 0});
  f("stop", o.stop, {"TEXT", "Stop before this text; may be repeated"});
  f("json_schema", o.json_schema);
  f("show_special", o.show_special, {"", "Keep special tokens, such as <extra_id_0>, in the text"});
  f("ignore_eos", o.ignore_eos, {"", "Continue past the end-of-text (EOS) token"});
  f("truncate", o.truncate, {"", "Truncate a prompt that is too long, or a chat's oldest turns"});
  f("slide", o.slide, {"", "Continue past the context length, dropping the oldest tokens"});
  f("keep", o.keep);
  f("edits", o.edits);
  f("on_text", o.on_text);
}

void for_each_field(ChatOptions& o, auto&& f) {
  f("messages", o.messages);
  f("variables", o.variables, {"JSON", R"(For the chat template: '{"enable_thinking": false}')"});
}

void for_each_field(EmbedOptions& o, auto&& f) {
  f("tokens", o.tokens, {"", "Give a vector for each token, instead of each text"});
  f("normalize", o.normalize, {"", "Scale each vector to length 1"});
  f("layer", o.layer, {"L|embed", "Read the output of block L, or the token embeddings"});
  f("prompt_name", o.prompt_name, {"NAME", "Put the checkpoint's prompt of this name first"});
  f("prompt", o.prompt, {"TEXT", R"(Put this text first, as in "query: ")"});
  f("truncate", o.truncate, kTruncateFlag);
  f("edits", o.edits);
  f("progress", o.on_progress);
}

void for_each_field(CompareOptions& o, auto&& f) {
  f("word", o.word);
  for_each_field(o.embed, f);
}

void for_each_field(SearchOptions& o, auto&& f) {
  f("top", o.top);
  for_each_field(o.embed, f);
}

void for_each_field(ClassifyOptions& o, auto&& f) {
  f("pair", o.pairs, {"TEXT", "A second text: give one for all, or one for each"});
  f("query", o.query, {"TEXT", "Rank the texts by their relevance to this"});
  f("truncate", o.truncate, {"", "Truncate a text that is too long"});
  f("labels", o.labels, {"A,B,C", "Zero-shot: choose among these labels of your own"});
  f("hypothesis_template", o.hypothesis_template,
    {"TEXT", R"(What each label claims of a text (default "This example is {}."))"});
  f("multi_label", o.multi_label, {"", "Score each of --labels alone, as several may be true"});
  f("edits", o.edits);
  f("progress", o.on_progress);
}

/// The fields that TagOptions and AnswerOptions share.
void for_each_window_field(auto& o, auto&& f, std::string_view window_help) {
  f("window", o.window, {"N", window_help, 1});
  f("overlap", o.overlap, {"N", "Tokens that neighbouring windows share (default 128)", 0});
  f("edits", o.edits);
  f("progress", o.on_progress);
}

void for_each_field(TagOptions& o, auto&& f) {
  for_each_window_field(o, f, "Read a long text N tokens at a time (default: the model's limit)");
}

void for_each_field(AnswerOptions& o, auto&& f) {
  f("context", o.context);
  f("top", o.top, {"K", "How many answers to list (default 3)", 1});
  f("max_tokens", o.max_tokens, {"N", "The longest answer, in tokens (default 15)", 1});
  f("allow_empty", o.allow_empty, {"", "Rank \"no answer\" too, for a model trained on SQuAD 2.0"});
  for_each_window_field(o, f, "Read a long context in windows of N tokens (default 384)");
}

/// The fields that AttendOptions and ViewOptions share.
void for_each_attention_field(auto& o, auto&& f, std::string_view kind_help) {
  f("token", o.token,
    {.value = "WORD", .help = "Show this word's attention", .heading = "Attention"});
  f("position", o.position, {"P", "Show the attention of the token at this position"});
  f("to", o.to, {"WORD", "Rank the heads by their attention to this word"});
  f("layer", o.layers, {"L", "Only these layers, as in 4 or 4,5"});
  f("head", o.heads, {"H", "Only these heads"});
  f("truncate", o.truncate, kTruncateFlag);
  f("kind", o.kind, {.help = kind_help});
  f("target", o.target, {"TEXT", "An encoder-decoder's output (default: it generates one)"});
  f("edits", o.edits);
}

void for_each_field(AttendOptions& o, auto&& f) {
  for_each_attention_field(o, f, "For an encoder-decoder (default: encoder; cross with --target)");
  f("weights", o.weights);
}

void for_each_field(ViewOptions& o, auto&& f) {
  for_each_attention_field(o, f, "For an encoder-decoder (default cross)");
  f("word", o.word,
    {.value = "WORD",
     .help = "The word whose vectors to map across sentences",
     .heading = "Instead of the other views' examples"});
  f("sentences", o.sentences,
    {.value = "TEXT",
     .help = "A sentence with that word; give two or more",
     .names = "--sentence"});
  f("corrupt", o.corrupt, {"TEXT", "The corrupt prompt for activation patching"});
  f("answer", o.answer, {"TOKEN", "The right answer (default: the text's likeliest token)"});
  f("foil", o.foil, {"TOKEN", "The wrong answer (default: the corrupt prompt's likeliest)"});
  f("attention_only", o.attention_only);
  f("max_mb", o.max_mb);
}

void for_each_field(PatchCase& o, auto&& f) {
  f("clean", o.clean);
  f("corrupt", o.corrupt);
  f("answer", o.answer);
  f("foil", o.foil);
  f("target", o.target);
  f("metric", o.metric);
  f("where", o.where);
  f("subject", o.subject);
  f("subject_positions", o.subject_positions);
}

void for_each_field(PositionRange& o, auto&& f) {
  f("start", o.start);
  f("stop", o.stop);
  f("step", o.step);
  f("generated", o.generated);
}

void for_each_field(PatchOptions& o, auto&& f) {
  f("site", o.site,
    {"SITE",
     "head (default), resid, mlp, neuron, or a hook point such as attn.hook_v; for an "
     "encoder-decoder also encoder.SITE and cross.head"});
  f("by", o.by, {.help = "What to patch at a time (default: head, if the site has heads)"});
  f("layer", o.layers, {"L", "Only these layers, as in 4 or 4,5"});
  f("ablate", o.ablate, {.help = "Ablate in the clean run; needs no --corrupt"});
  f("noise", o.noise,
    {"SD", "Causal tracing: corrupt the --subject's embeddings with this much noise"});
  f("samples", o.samples, {"N", "Draws to average (default: 10 of noise, or 1 to resample)", 1});
  f("seed", o.seed, {"N", "The seed for those draws (default 0)"});
  f("estimate", o.estimate, {"", "Attribution patching: estimate all from one backward pass"});
  f("position", o.position, kMaskFlag);
  f("into", o.into);
  f("reference", o.reference);
  f("edits", o.edits);
  f("progress", o.on_progress);
}

void for_each_field(EdgeOptions& o, auto&& f) {
  f("method", o.method, {.help = "How to score the edges (default eap-ig)"});
  f("steps", o.steps, {"N", "Integration steps for eap-ig (default 5)", 1});
  f("position", o.position, kMaskFlag);
  f("progress", o.on_progress);
}

void for_each_field(CircuitOptions& o, auto&& f) {
  f("edges", o.edges, {"N", "Take the N largest edges, and prune them", 0});
  f("faithfulness", o.faithfulness,
    {"F", "Or take about the fewest that reach this (default 0.9)", 0, 1});
  f("check", o.check);
  f("sizes", o.sizes);
  for_each_field(o.scoring, f);
}

void for_each_field(SaeOptions& o, auto&& f) {
  f("hook", o.hook, {"HOOK", "What the autoencoder reads, if its files and path do not say"});
  f("centre", o.centre,
    {.help = "Whether it was trained on centred vectors (default: as its files say)",
     .names = "--centre,--no-centre"});
  f("offline", o.load.offline);
  f("progress", o.load.on_progress);
}

void for_each_field(FeaturesOptions& o, auto&& f) {
  f("top", o.top);
  f("truncate", o.truncate, kTruncateFlag);
  f("edits", o.edits);
}

void for_each_field(ExamplesOptions& o, auto&& f) {
  f("sae", o.sae);
  f("hook", o.hook);
  f("index", o.indices);
  f("top", o.top);
  f("window", o.window,
    {"N", "Cut long texts into parts of N tokens (default: the autoencoder's, or 128)", 4});
  f("context", o.context, {"N", "Tokens to show on each side of a peak (default 12)", 0});
  f("edits", o.edits);
  f("progress", o.on_progress);
}

void for_each_field(LensOptions& o, auto&& f) {
  f("position", o.positions, {"P", "Only these positions; -1 is the last"});
  f("top", o.top, {"K", "How many candidates to list (default 5)", 1});
  f("answer", o.answer, {"TOKEN", "Attribute this token's logit to the heads and MLPs"});
  f("foil", o.foil, kFoilFlag);
  f("target", o.target, kTargetFlag);
  f("truncate", o.truncate, kTruncateFlag);
  f("edits", o.edits);
  f("progress", o.on_progress);
}

void for_each_field(HeadsOptions& o, auto&& f) {
  f("text", o.text);
  f("length", o.length, {"N", "With no text, repeat this many random tokens (default 50)", 2});
  f("seed", o.seed, {"N", "The seed for those tokens (default 0)"});
  f("kind", o.kind, {.help = "Which stack of an encoder-decoder", .choices = "encoder|decoder"});
  f("edits", o.edits);
}

/// The fields that GradientOptions and AttributeOptions share.
void for_each_metric_field(auto& o, auto&& f) {
  f("answer", o.answer,
    {"TOKEN", "The token, label or answer's words to explain (default: the likeliest)"});
  f("foil", o.foil, kFoilFlag);
  f("metric", o.metric);
  f("measure", o.measure, {.help = "The metric (default logprob); loss is the whole text's"});
  f("position", o.position,
    {"P", "Where the answer is read (default: the last token or the mask); a tagger needs it"});
  f("target", o.target, kTargetFlag);
  f("truncate", o.truncate, kTruncateFlag);
  f("edits", o.edits);
}

void for_each_field(GradientOptions& o, auto&& f) {
  f("keep", o.keep);
  f("logit_gradients", o.logit_gradients);
  for_each_metric_field(o, f);
}

void for_each_field(AttributeOptions& o, auto&& f) {
  f("method", o.method, {.help = "Gradient × input, or integrated gradients (default)"});
  f("steps", o.steps, {"N", "Integration steps (default 64)", 1});
  f("baseline", o.baseline,
    {"TOKEN", "Integrate from this token's embedding (default: the mean, or T5's <unk>)"});
  f("progress", o.on_progress);
  for_each_metric_field(o, f);
}

void for_each_field(BlendOptions& o, auto&& f) {
  f("vectors", o.vectors, {"FILE", "Word vectors, as GloVe or word2vec text"});
  f("similarity", o.similarity, {"FILE", "A square CSV table of similarities, instead of cosines"});
  f("encoding", o.text.encoding);
  f("quoting", o.text.quoting, kQuotingFlag);
}

void for_each_field(AttentionOptions& o, auto&& f) {
  f("causal", o.causal);
  f("scale", o.scale);
  f("mask", o.bias);
  f("weights", o.weights);
}

void for_each_new_model_field(TrainOptions& o, auto&& f) {
  f("preset", o.preset,
    {.value = "tiny|small|gpt2",
     .help = "Sizes and hyperparameters (default tiny)",
     .heading = "A new model"});
  f("family", o.family,
    {"gpt2|llama|bert|marian", "bert trains on masked tokens, and marian on pairs (default gpt2)"});
  f("tokenizer", o.tokenizer,
    {"NAME|FOLDER", "Use this model's tokenizer (default: a token for each character)"});
  f("layers", o.layers, {"N", "Blocks in each stack"});
  f("heads", o.heads, {"N", "Attention heads, which must divide the width"});
  f("kv_heads", o.kv_heads, {"N", "For llama, key/value heads (grouped-query attention)"});
  f("width", o.width, {"N", "The hidden size"});
  f("mlp_width", o.mlp_width, {"N", "The MLP's intermediate size"});
  f("norm", o.norm, {"before|after|none", "Pre-norm, post-norm or no normalisation"});
  f("positions", o.positions, {"KIND", "learned, sinusoidal, rotary, relative or none"});
  f("mask", o.mask, {.help = "Leave out the causal mask", .names = "--no-mask"});
  f("residuals", o.residuals,
    {.help = "Leave out the residual connections", .names = "--no-residuals"});
  f("bias", o.bias,
    {.help = "Whether to learn biases; bert and marian do by default",
     .names = "--bias,--no-bias"});
}

void for_each_hyperparameter(TrainOptions& o, auto&& f) {
  f("steps", o.steps, {.value = "N", .help = "Optimiser steps", .heading = "Hyperparameters"});
  f("epochs", o.epochs, {"N", "Passes over the data, in place of --steps"});
  f("context", o.context, {"N", "Tokens in a sequence"});
  f("batch", o.batch, {"N", "Sequences in a forward pass"});
  f("accumulate", o.accumulate, {"N", "Accumulate gradients over N passes (default 1)"});
  f("learning_rate", o.learning_rate, {"RATE", "The peak learning rate"});
  f("final_learning_rate", o.final_learning_rate,
    {"RATE", "The last step's rate (default: a tenth of the peak)"});
  f("warmup", o.warmup, {"N", "Warm-up steps (default: a twentieth of all steps)"});
  f("beta1", o.beta1, {"B", "AdamW's decay rate for the mean gradient"});
  f("beta2", o.beta2, {"B", "AdamW's decay rate for the mean squared gradient"});
  f("weight_decay", o.weight_decay, {"D", "AdamW's weight decay, on matrices only"});
  f("clip", o.clip, {"NORM", "Clip the gradient to this norm (default 1; 0 is no limit)"});
  f("dropout", o.dropout, {"P", "Dropout on the embeddings and on each sublayer's output"});
  f("seed", o.seed, {"N", "The random seed (default 0)"});
}

void for_each_field(TrainOptions& o, auto&& f) {
  f("model", o.model,
    {.value = "NAME[@REVISION]|FOLDER",
     .help = "Fine-tune this model, instead of starting from scratch",
     .names = "-m,--model"});
  f("resume", o.resume, {"", "Continue from the folder's last checkpoint, with its settings"});
  f("overwrite", o.overwrite, {"", "Replace the model that is in the folder"});
  f("eval_every", o.eval_every, {"N", "Steps between evaluations and samples"});
  f("save_every", o.save_every, {"N", "Steps between checkpoints (default: as --eval-every)"});
  f("snapshots", o.snapshots, {"N", "Keep N checkpoints, which `view --training` shows"});
  f("lesson", o.lesson,
    {.help = "Train a small model on a text that it makes itself", .choices = "induction"});
  f("recompute", o.recompute,
    {.help = "Whether to run layers again to save memory (default: where needed)",
     .names = "--recompute,--no-recompute"});
  f("threads", o.load.threads, kThreadsFlag);
  f("offline", o.load.offline, kOfflineFlag);
  f("column", o.column,
    {.value = "NAME",
     .help = "The text's or source's column in a CSV, TSV or JSON file",
     .heading = "Data"});
  f("target_column", o.target_column, {"NAME", "The target's column"});
  f("label_column", o.label_column, {"NAME", "Train a classifier, on this column's labels"});
  f("pair_column", o.pair_column, {"NAME", "For a classifier of pairs, the second text's column"});
  f("messages_column", o.messages_column,
    {"NAME", "Train a chat, on this column's conversations (default: messages, if there is one)"});
  f("held_out", o.held_out,
    {"SHARE", "Validate on this share of the file or of each label, at its end (default 0.1)"});
  for_each_field(o.text, f);
  f("lora", o.lora,
    {.value = "RANK",
     .help = "Freeze the model, and train an adapter of this rank",
     .heading = "LoRA"});
  f("lora_alpha", o.lora_alpha,
    {"A", "The adapter is scaled by A / RANK (default: twice the rank)"});
  f("merge", o.merge, {"", "Save a whole model, with the adapter merged into it"});
  f("dtype", o.dtype,
    {.help = "The frozen model's precision (default auto: f32, or as a GGUF file stores it)",
     .choices = "auto|f32|bf16|int8|int4"});
  for_each_new_model_field(o, f);
  for_each_hyperparameter(o, f);
  f("on_step", o.on_step);
  f("on_evaluation", o.on_evaluation);
  f("progress", o.on_progress);
}

}  // namespace clearhead
