// One table for each result struct. for_each_field(result, f) calls f(name, field) on each field.
// The names are Python's attributes and JSON's keys, and JSON keeps their order, so add at the end.
#pragma once

#include "clearhead/clearhead.hpp"

namespace clearhead {

void for_each_field(const Origin& r, auto&& f) {
  f("model", r.model);
  f("revision", r.revision);
  f("folder", r.folder);
  f("base", r.base);
}

void for_each_field(const Config& r, auto&& f) {
  f("family", r.family);
  f("kind", r.kind);
  f("output", r.output);
  f("layers", r.layers);
  f("heads", r.heads);
  f("kv_heads", r.kv_heads);
  f("head_dim", r.head_dim);
  f("width", r.width);
  f("mlp_width", r.mlp_width);
  f("vocab", r.vocab);
  f("context", r.context);
  f("parameters", r.parameters);
  f("encoder_layers", r.encoder_layers);
  f("encoder_heads", r.encoder_heads);
  f("labels", r.labels);
  f("experts", r.experts);
  f("experts_per_token", r.experts_per_token);
  f("expert_width", r.expert_width);
  f("dtype", r.dtype);
  f("bytes", r.bytes);
}

void for_each_field(const Info& r, auto&& f) {
  f("origin", r.origin);
  f("config", r.config);
}

void for_each_field(const CachedModel& r, auto&& f) {
  f("model", r.model);
  f("bytes", r.bytes);
  f("revisions", r.revisions);
  f("folder", r.folder);
}

void for_each_field(const Runtime& r, auto&& f) {
  f("dtype", r.dtype);
  f("kernels", r.kernels);
  f("threads", r.threads);
}

void for_each_field(const Token& r, auto&& f) {
  f("id", r.id);
  f("text", r.text);
  f("piece", r.piece);
  f("begin", r.begin);
  f("end", r.end);
}

void for_each_field(const Where& r, auto&& f) {
  f("heads", r.heads);
  f("positions", r.positions);
  f("indices", r.indices);
}

void for_each_field(const HookInfo& r, auto&& f) {
  f("name", r.name);
  f("layer", r.layer);
  f("heads", r.heads);
  f("positions", r.positions);
}

void for_each_field(const Run& r, auto&& f) {
  f("ids", r.ids);
  f("tokens", r.tokens);
  f("logits", r.logits);
  f("kept", r.kept);
  f("dropped", r.dropped);
  f("source_ids", r.source_ids);
  f("source_tokens", r.source_tokens);
  f("parts", r.parts);
  f("origin", r.origin);
  f("dtype", r.dtype);
}

void for_each_field(const Candidate& r, auto&& f) {
  f("id", r.id);
  f("token", r.token);
  f("prob", r.prob);
}

void for_each_field(const Prediction& r, auto&& f) {
  f("position", r.position);
  f("candidates", r.candidates);
}

void for_each_field(const Predictions& r, auto&& f) {
  f("predictions", r.predictions);
  f("dropped", r.dropped);
}

void for_each_field(const Score& r, auto&& f) {
  f("ids", r.ids);
  f("tokens", r.tokens);
  f("logprobs", r.logprobs);
  f("loss", r.loss);
  f("perplexity", r.perplexity);
  f("dropped", r.dropped);
}

void for_each_field(const Generation& r, auto&& f) {
  f("text", r.text);
  f("ids", r.ids);
  f("logprobs", r.logprobs);
  f("finish_reason", r.finish_reason);
  f("seed", r.seed);
  f("prompt_tokens", r.prompt_tokens);
  f("cached_tokens", r.cached_tokens);
  f("dropped", r.dropped);
  f("kept", r.kept);
  f("tokens", r.tokens);
  f("drafted", r.drafted);
  f("accepted", r.accepted);
}

void for_each_field(const Message& r, auto&& f) {
  f("role", r.role);
  f("content", r.content);
}

void for_each_field(const Embeddings& r, auto&& f) {
  f("vectors", r.vectors);
  f("tokens", r.tokens);
  f("cut", r.cut);
  f("limit", r.limit);
}

void for_each_field(const Comparison& r, auto&& f) {
  f("similarity", r.similarity);
  f("by_layer", r.by_layer);
  f("positions", r.positions);
  f("cut", r.cut);
  f("limit", r.limit);
}

void for_each_field(const Match& r, auto&& f) {
  f("row", r.row);
  f("score", r.score);
}

void for_each_field(const Matches& r, auto&& f) {
  f("matches", r.matches);
  f("cut", r.cut);
  f("limit", r.limit);
}

void for_each_field(const Label& r, auto&& f) {
  f("label", r.label);
  f("score", r.score);
  f("logit", r.logit);
}

void for_each_field(const Classifications& r, auto&& f) {
  f("results", r.results);
  f("cut", r.cut);
  f("limit", r.limit);
}

void for_each_field(const TaggedSpan& r, auto&& f) {
  f("label", r.label);
  f("text", r.text);
  f("start", r.start);
  f("end", r.end);
  f("score", r.score);
}

void for_each_field(const Tags& r, auto&& f) { f("results", r.results); }

void for_each_field(const AnswerSpan& r, auto&& f) {
  f("text", r.text);
  f("start", r.start);
  f("end", r.end);
  f("score", r.score);
}

void for_each_field(const AnswerSpans& r, auto&& f) { f("answers", r.answers); }

void for_each_field(const HeadLink& r, auto&& f) {
  f("layer", r.layer);
  f("head", r.head);
  f("weight", r.weight);
  f("query", r.query);
  f("key", r.key);
}

void for_each_field(const Focus& r, auto&& f) {
  f("positions", r.positions);
  f("heads", r.heads);
  f("by_layer", r.by_layer);
}

void for_each_field(const Attention& r, auto&& f) {
  f("ids", r.ids);
  f("tokens", r.tokens);
  f("kind", r.kind);
  f("key_ids", r.key_ids);
  f("key_tokens", r.key_tokens);
  f("layers", r.layers);
  f("heads", r.heads);
  f("targets", r.targets);
  f("focus", r.focus);
  f("weights", r.weights);
  f("mean", r.mean);
  f("sinks", r.sinks);
  f("dropped", r.dropped);
}

void for_each_field(const AttentionResult& r, auto&& f) {
  f("output", r.output);
  f("weights", r.weights);
}

void for_each_field(const Patching& r, auto&& f) {
  f("hook", r.hook);
  f("by", r.by);
  f("tokens", r.tokens);
  f("clean", r.clean);
  f("corrupt", r.corrupt);
  f("effects", r.effects);
  f("recovered", r.recovered);
  f("layers", r.layers);
  f("effects_error", r.effects_error);
  f("recovered_error", r.recovered_error);
}

void for_each_field(const Edge& r, auto&& f) {
  f("source", r.source);
  f("target", r.target);
  f("score", r.score);
  f("error", r.error);
}

void for_each_field(const CircuitSize& r, auto&& f) {
  f("top", r.top);
  f("edges", r.edges);
  f("nodes", r.nodes);
  f("kept", r.kept);
  f("faithfulness", r.faithfulness);
  f("error", r.error);
}

void for_each_field(const Circuit& r, auto&& f) {
  f("clean", r.clean);
  f("corrupt", r.corrupt);
  f("kept", r.kept);
  f("faithfulness", r.faithfulness);
  f("error", r.error);
  f("ablation", r.ablation);
  f("method", r.method);
  f("top", r.top);
  f("all_edges", r.all_edges);
  f("cases", r.cases);
  f("nodes", r.nodes);
  f("edges", r.edges);
  f("curve", r.curve);
  f("curve_edges", r.curve_edges);
  f("tokens", r.tokens);
  f("patterns", r.patterns);
}

void for_each_field(const SaeConfig& r, auto&& f) {
  f("name", r.name);
  f("architecture", r.architecture);
  f("model", r.model);
  f("hook", r.hook);
  f("output_hook", r.output_hook);
  f("width", r.width);
  f("features", r.features);
  f("centre", r.centre);
  f("bos", r.bos);
  f("context", r.context);
}

void for_each_field(const Feature& r, auto&& f) {
  f("index", r.index);
  f("value", r.value);
}

void for_each_field(const Features& r, auto&& f) {
  f("hook", r.hook);
  f("ids", r.ids);
  f("tokens", r.tokens);
  f("top", r.top);
  f("active", r.active);
  f("explained_variance", r.explained_variance);
  f("loss", r.loss);
  f("spliced_loss", r.spliced_loss);
  f("dropped", r.dropped);
}

void for_each_field(const TopExample& r, auto&& f) {
  f("text", r.text);
  f("position", r.position);
  f("value", r.value);
  f("tokens", r.tokens);
  f("values", r.values);
  f("peak", r.peak);
}

void for_each_field(const IndexExamples& r, auto&& f) {
  f("index", r.index);
  f("frequency", r.frequency);
  f("examples", r.examples);
}

void for_each_field(const TopExamples& r, auto&& f) {
  f("hook", r.hook);
  f("texts", r.texts);
  f("tokens", r.tokens);
  f("indices", r.indices);
}

void for_each_field(const DirectShares& r, auto&& f) {
  f("embedding", r.embedding);
  f("heads", r.heads);
  f("cross_heads", r.cross_heads);
  f("mlps", r.mlps);
  f("biases", r.biases);
}

void for_each_field(const Lens& r, auto&& f) {
  f("ids", r.ids);
  f("tokens", r.tokens);
  f("positions", r.positions);
  f("guesses", r.guesses);
  f("metric", r.metric);
  f("direct", r.direct);
  f("dropped", r.dropped);
}

void for_each_field(const HeadScores& r, auto&& f) {
  f("ids", r.ids);
  f("previous_token", r.previous_token);
  f("duplicate_token", r.duplicate_token);
  f("induction", r.induction);
}

void for_each_field(const Gradients& r, auto&& f) {
  f("ids", r.ids);
  f("tokens", r.tokens);
  f("answer", r.answer);
  f("metric", r.metric);
  f("kept", r.kept);
  f("gradients", r.gradients);
  f("dropped", r.dropped);
}

void for_each_field(const Attribution& r, auto&& f) {
  f("measure", r.measure);
  f("answer", r.answer);
  f("metric", r.metric);
  f("baseline_metric", r.baseline_metric);
  f("ids", r.ids);
  f("tokens", r.tokens);
  f("scores", r.scores);
  f("source_ids", r.source_ids);
  f("source_tokens", r.source_tokens);
  f("source_scores", r.source_scores);
  f("dropped", r.dropped);
}

void for_each_field(const Blend& r, auto&& f) {
  f("words", r.words);
  f("known", r.known);
  f("weights", r.weights);
  f("inputs", r.inputs);
  f("vectors", r.vectors);
  f("vector_source", r.vector_source);
  f("similarity_source", r.similarity_source);
}

void for_each_field(const TrainStep& r, auto&& f) {
  f("step", r.step);
  f("steps", r.steps);
  f("loss", r.loss);
  f("learning_rate", r.learning_rate);
  f("gradient_norm", r.gradient_norm);
  f("tokens", r.tokens);
}

void for_each_field(const Evaluation& r, auto&& f) {
  f("step", r.step);
  f("train_loss", r.train_loss);
  f("val_loss", r.val_loss);
  f("val_tokens", r.val_tokens);
  f("sample", r.sample);
  f("accuracy", r.accuracy);
  f("f1", r.f1);
  f("labels", r.labels);
  f("confusion", r.confusion);
}

}  // namespace clearhead
