#include "options.h"

#include "call.h"
#include "to_python.h"

namespace clearhead::python {
namespace {

template <typename Options>
void fill_metric(const Keywords& given, Options& options) {
  given("answer", options.answer)("foil", options.foil)("measure", options.measure);
  given("position", options.position)("target", options.target);
  given("truncate", options.truncate)("edits", options.edits);
}

template <typename News>
void fill_callback(const Keywords& given, const char* name, std::function<void(const News&)>& to) {
  const nb::object callback = given.object(name);
  if (callback.is_none()) return;
  to = [function = hold({callback, name})](const News& news) {
    const nb::gil_scoped_acquire gil;
    (*function)(convert(news));
  };
}

}  // namespace

void fill(const Keywords& given, LoadOptions& options) {
  given("dtype", options.dtype)("device", options.device)("threads", options.threads)(
      "offline", options.offline)("bos", options.bos)("on_progress", options.on_progress);
  options.heartbeat = check_signals;
}

void fill(const Keywords& given, RunOptions& options) {
  given("keep", options.keep)("logits", options.logits)("truncate", options.truncate)(
      "targets", options.targets)("edits", options.edits)("edits_each", options.edits_each)(
      "save", options.save);
}

void fill(const Keywords& given, AttendOptions& options) {
  given("token", options.token)("position", options.position)("to", options.to)(
      "layers", options.layers)("heads", options.heads)("weights", options.weights)(
      "truncate", options.truncate)("kind", options.kind)("target", options.target)("edits",
                                                                                    options.edits);
}

void fill(const Keywords& given, PredictOptions& options) {
  given("top", options.top)("truncate", options.truncate)("target", options.target)(
      "positions", options.positions)("edits", options.edits);
}

void fill(const Keywords& given, ScoreOptions& options) {
  given("window", options.window)("stride", options.stride)("on_progress", options.on_progress)(
      "target", options.target)("truncate", options.truncate)("edits", options.edits);
}

void fill(const Keywords& given, GenerateOptions& options) {
  given("max_tokens", options.max_tokens)("temperature", options.temperature)(
      "top_k", options.top_k)("top_p", options.top_p)("min_p", options.min_p)("seed", options.seed)(
      "stop", options.stop)("repetition_penalty", options.repetition_penalty)(
      "ignore_eos", options.ignore_eos)("truncate", options.truncate)("beams", options.beams)(
      "min_tokens", options.min_tokens)("length_penalty", options.length_penalty)(
      "no_repeat_ngram", options.no_repeat_ngram)("edits", options.edits)("keep", options.keep);
  given("slide", options.slide);
  const nb::object on_text = given.object("on_text");
  if (on_text.is_none()) return;
  options.on_text = [function = hold({on_text, "on_text"})](std::string_view text) {
    const nb::gil_scoped_acquire gil;
    return !(*function)(convert(std::string(text))).is(nb::bool_(false));
  };
}

void fill(const Keywords& given, ChatOptions& options) {
  given("messages", options.messages)("variables", options.variables);
}

void fill(const Keywords& given, EmbedOptions& options) {
  given("tokens", options.tokens)("normalize", options.normalize)(
      "prompt_name", options.prompt_name)("prompt", options.prompt)("layer", options.layer)(
      "truncate", options.truncate)("on_progress", options.on_progress)("edits", options.edits);
}

void fill(const Keywords& given, CompareOptions& options) {
  given("word", options.word);
  fill(given, options.embed);
}

void fill(const Keywords& given, SearchOptions& options) {
  given("top", options.top);
  fill(given, options.embed);
}

void fill(const Keywords& given, ClassifyOptions& options) {
  given("pairs", options.pairs)("query", options.query)("truncate", options.truncate)(
      "on_progress", options.on_progress)("edits", options.edits);
}

void fill(const Keywords& given, PatchOptions& options) {
  given("site", options.site)("by", options.by)("ablate", options.ablate)(
      "position", options.position)("edits", options.edits)("on_progress", options.on_progress);
  given("estimate", options.estimate);
}

void fill(const Keywords& given, LensOptions& options) {
  given("top", options.top)("positions", options.positions)("answer", options.answer)(
      "foil", options.foil)("target", options.target)("truncate", options.truncate)(
      "edits", options.edits)("on_progress", options.on_progress);
}

void fill(const Keywords& given, HeadsOptions& options) {
  given("text", options.text)("length", options.length)("seed", options.seed)("kind", options.kind)(
      "edits", options.edits);
}

void fill(const Keywords& given, GradientOptions& options) {
  given("keep", options.keep)("logit_gradients", options.logit_gradients);
  fill_metric(given, options);
}

void fill(const Keywords& given, AttributeOptions& options) {
  given("method", options.method)("steps", options.steps)("baseline", options.baseline);
  given("on_progress", options.on_progress);
  fill_metric(given, options);
}

void fill(const Keywords& given, TrainOptions& o) {
  given("model", o.model)("preset", o.preset)("family", o.family)("tokenizer", o.tokenizer);
  given("layers", o.layers)("heads", o.heads)("kv_heads", o.kv_heads)("width", o.width);
  given("mlp_width", o.mlp_width)("norm", o.norm)("positions", o.positions)("mask", o.mask);
  given("residuals", o.residuals)("bias", o.bias)("context", o.context)("steps", o.steps);
  given("batch", o.batch)("accumulate", o.accumulate)("learning_rate", o.learning_rate);
  given("final_learning_rate", o.final_learning_rate)("warmup", o.warmup)("beta1", o.beta1);
  given("beta2", o.beta2)("weight_decay", o.weight_decay)("clip", o.clip)("dropout", o.dropout);
  given("held_out", o.held_out)("seed", o.seed)("column", o.column)("encoding", o.text.encoding);
  given("target_column", o.target_column)("eval_every", o.eval_every)("save_every", o.save_every);
  given("resume", o.resume)("overwrite", o.overwrite)("on_progress", o.on_progress);
  fill(given, o.load);
  fill_callback(given, "on_step", o.on_step);
  fill_callback(given, "on_evaluation", o.on_evaluation);
}

void fill(const Keywords& given, ViewOptions& options) {
  given("token", options.token)("position", options.position)("to", options.to)(
      "kind", options.kind)("layers", options.layers)("heads", options.heads)(
      "target", options.target)("truncate", options.truncate)("edits", options.edits)(
      "word", options.word)("sentences", options.sentences)("corrupt", options.corrupt)(
      "answer", options.answer)("foil", options.foil)("attention_only", options.attention_only)(
      "max_mb", options.max_mb);
}

void fill(const Keywords& given, BlendOptions& options) {
  given("vectors", options.vectors)("similarity", options.similarity);
  given("encoding", options.text.encoding);
}

void fill(const Keywords& given, AttentionOptions& options) {
  given("causal", options.causal)("scale", options.scale)("bias", options.bias)("weights",
                                                                                options.weights);
  options.heartbeat = check_signals;
}

}  // namespace clearhead::python
