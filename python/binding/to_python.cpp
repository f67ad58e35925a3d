#include "to_python.h"

#include <nanobind/ndarray.h>

#include <array>

namespace clearhead::python {
namespace {

class Fields {
 public:
  template <typename Value>
  Fields& operator()(const char* name, const Value& value) {
    fields_[name] = convert(value);
    return *this;
  }

  [[nodiscard]] nb::object dict() const { return fields_; }
  [[nodiscard]] nb::object as(const char* type) const {
    return nb::module_::import_("clearhead.results").attr(type)(**fields_);
  }

 private:
  nb::dict fields_;
};

}  // namespace

nb::object convert(const Array& array) {
  if (array.data() == nullptr) return nb::none();
  auto* shared = new Array(array);
  const nb::capsule owner(shared, [](void* held) noexcept { delete static_cast<Array*>(held); });
  return nb::cast(nb::ndarray<nb::numpy, float>(shared->data(), shared->shape().size(),
                                                shared->shape().data(), owner));
}

nb::object convert(const std::string& text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

nb::object convert(AttentionKind kind) {
  return nb::str(std::array{"encoder", "decoder", "cross"}[static_cast<size_t>(kind)]);
}
nb::object convert(FinishReason reason) {
  return nb::str(reason == FinishReason::stop ? "stop" : "length");
}
nb::object convert(PatchAxis axis) {
  return nb::str(axis == PatchAxis::head ? "head" : "position");
}

nb::object convert(const Origin& x) {
  return Fields()("model", x.model)("revision", x.revision)("folder", x.folder).as("Origin");
}

nb::object convert(const Config& x) {
  return Fields()("family", x.family)("kind", x.kind)("output", x.output)("layers", x.layers)(
             "heads", x.heads)("kv_heads", x.kv_heads)("head_dim", x.head_dim)("width", x.width)(
             "mlp_width", x.mlp_width)("vocab", x.vocab)("context", x.context)(
             "parameters", x.parameters)("encoder_layers", x.encoder_layers)(
             "encoder_heads", x.encoder_heads)("labels", x.labels)
      .as("Config");
}

nb::object convert(const Info& x) {
  return Fields()("origin", x.origin)("config", x.config).as("Info");
}

nb::object convert(const Runtime& x) {
  return Fields()("dtype", x.dtype)("kernels", x.kernels)("threads", x.threads).as("Runtime");
}

nb::object convert(const Token& x) {
  return Fields()("id", x.id)("text", x.text)("piece", x.piece)("begin", x.begin)("end", x.end)
      .as("Token");
}

nb::object convert(const Where& x) {
  return Fields()("heads", x.heads)("positions", x.positions).as("Where");
}

nb::object convert(const HookInfo& x) {
  return Fields()("name", x.name)("layer", x.layer)("heads", x.heads)("positions", x.positions)
      .as("HookInfo");
}

nb::object convert(const Run& x) {
  return Fields()("ids", x.ids)("tokens", x.tokens)("logits", x.logits)("kept", x.kept)(
             "dropped", x.dropped)("source_ids", x.source_ids)("source_tokens", x.source_tokens)(
             "parts", x.parts)("origin", x.origin)("dtype", x.dtype)
      .as("Run");
}

nb::object convert(const HeadLink& x) {
  return Fields()("layer", x.layer)("head", x.head)("weight", x.weight)("query", x.query)("key",
                                                                                          x.key)
      .as("HeadLink");
}

nb::object convert(const Focus& x) {
  return Fields()("positions", x.positions)("by_layer", x.by_layer)("heads", x.heads).as("Focus");
}

nb::object convert(const Attention& x) {
  return Fields()("kind", x.kind)("ids", x.ids)("tokens", x.tokens)("key_ids", x.key_ids)(
             "key_tokens", x.key_tokens)("layers", x.layers)("heads", x.heads)(
             "weights", x.weights)("mean", x.mean)("sinks", x.sinks)("targets", x.targets)(
             "focus", x.focus)("dropped", x.dropped)
      .as("Attention");
}

nb::object convert(const Candidate& x) {
  return Fields()("id", x.id)("token", x.token)("prob", x.prob).as("Candidate");
}

nb::object convert(const Prediction& x) {
  return Fields()("position", x.position)("candidates", x.candidates).as("Prediction");
}

nb::object convert(const Predictions& x) {
  return Fields()("predictions", x.predictions)("dropped", x.dropped).dict();
}

nb::object convert(const Score& x) {
  return Fields()("ids", x.ids)("tokens", x.tokens)("logprobs", x.logprobs)("loss", x.loss)(
             "perplexity", x.perplexity)("dropped", x.dropped)
      .as("Score");
}

nb::object convert(const Generation& x) {
  return Fields()("text", x.text)("ids", x.ids)("logprobs", x.logprobs)(
             "finish_reason", x.finish_reason)("seed", x.seed)("prompt_tokens", x.prompt_tokens)(
             "dropped", x.dropped)("cached_tokens", x.cached_tokens)("kept", x.kept)
      .as("Generation");
}

nb::object convert(const Message& x) {
  return Fields()("role", x.role)("content", x.content).dict();
}

nb::object convert(const Embeddings& x) {
  return Fields()("vectors", x.vectors)("tokens", x.tokens)("cut", x.cut)("limit", x.limit).dict();
}

nb::object convert(const Comparison& x) {
  return Fields()("similarity", x.similarity)("by_layer", x.by_layer)("positions", x.positions)(
             "cut", x.cut)("limit", x.limit)
      .as("Comparison");
}

nb::object convert(const Match& x) { return Fields()("row", x.row)("score", x.score).as("Match"); }

nb::object convert(const Matches& x) {
  return Fields()("matches", x.matches)("cut", x.cut)("limit", x.limit).dict();
}

nb::object convert(const Label& x) {
  return Fields()("label", x.label)("score", x.score)("logit", x.logit).as("Label");
}

nb::object convert(const Classifications& x) {
  return Fields()("results", x.results)("cut", x.cut)("limit", x.limit).dict();
}

nb::object convert(const Blend& x) {
  return Fields()("words", x.words)("known", x.known)("weights", x.weights)("inputs", x.inputs)(
             "vectors", x.vectors)("vector_source", x.vector_source)("similarity_source",
                                                                     x.similarity_source)
      .as("Blend");
}

nb::object convert(const Patching& x) {
  return Fields()("hook", x.hook)("by", x.by)("clean", x.clean)("corrupt", x.corrupt)(
             "effects", x.effects)("recovered", x.recovered)("tokens", x.tokens)
      .dict();
}

nb::object convert(const DirectShares& x) {
  return Fields()("embedding", x.embedding)("heads", x.heads)("cross_heads", x.cross_heads)(
             "mlps", x.mlps)("biases", x.biases)
      .as("DirectShares");
}

nb::object convert(const Lens& x) {
  return Fields()("ids", x.ids)("tokens", x.tokens)("positions", x.positions)("guesses", x.guesses)(
             "metric", x.metric)("direct", x.direct)("dropped", x.dropped)
      .as("Lens");
}

nb::object convert(const HeadScores& x) {
  return Fields()("ids", x.ids)("previous_token", x.previous_token)(
             "duplicate_token", x.duplicate_token)("induction", x.induction)
      .as("HeadScores");
}

nb::object convert(Measure measure) {
  return nb::str(std::array{"logit", "logprob", "loss"}[static_cast<size_t>(measure)]);
}

nb::object convert(const Gradients& x) {
  return Fields()("ids", x.ids)("tokens", x.tokens)("answer", x.answer)("metric", x.metric)(
             "kept", x.kept)("gradients", x.gradients)("dropped", x.dropped)
      .as("Gradients");
}

nb::object convert(const Attribution& x) {
  const auto floats = [](const std::vector<float>& values) {
    return Array({values.size()}, values);
  };
  return Fields()("ids", x.ids)("tokens", x.tokens)("scores", floats(x.scores))(
             "source_ids", x.source_ids)("source_tokens", x.source_tokens)(
             "source_scores", x.source_ids.empty() ? Array() : floats(x.source_scores))(
             "answer", x.answer)("measure", x.measure)("metric", x.metric)(
             "baseline_metric", x.baseline_metric)("dropped", x.dropped)
      .as("Attribution");
}

nb::object convert(const TrainStep& x) {
  return Fields()("step", x.step)("steps", x.steps)("loss", x.loss)(
             "learning_rate", x.learning_rate)("gradient_norm", x.gradient_norm)("tokens", x.tokens)
      .as("TrainStep");
}

nb::object convert(const Evaluation& x) {
  return Fields()("step", x.step)("train_loss", x.train_loss)("val_loss", x.val_loss)(
             "val_tokens", x.val_tokens)("sample", x.sample)
      .as("Evaluation");
}

nb::object convert(const AttentionResult& x) {
  return Fields()("output", x.output)("weights", x.weights).dict();
}

}  // namespace clearhead::python
