// /v1/classify, which OpenAI lacks.
#include "base/error.h"
#include "embed/classify.h"
#include "embed/zero_shot.h"
#include "serve/fault.h"
#include "serve/fields.h"
#include "serve/text_call.h"

namespace clearhead::serve {
namespace {

std::vector<std::string> read_texts(const Json& body, const std::string& name) {
  if (body[name].is_string()) return {body[name].as_string()};
  std::vector<std::string> texts;
  for (const Json& item : items_up_to(body[name], name, kMaxSequences))
    texts.push_back(item.as_string());
  return texts;
}

class Classification final : public TextCall {
 public:
  Classification(Engine& engine, const Json& body, Allowance& allowance)
      : TextCall(engine, body, allowance) {
    const std::vector<NamedInput> inputs = read_inputs(body, "input", model().spec().vocab);
    const std::vector<std::string> pairs = read_texts(body, "pair");
    if (pairs.size() > 1 && pairs.size() != inputs.size())
      body["pair"].reject("one text is expected, or one for each input");
    read_labels(body, allowance);
    if (inputs.size() * readings_ > kMaxSequences) {
      throw Fault(413,
                  fmt::format("{} inputs with {} labels are more than the limit of {} pairs",
                              inputs.size(), readings_, kMaxSequences),
                  "labels", "request_too_large");
    }
    logits_.resize(inputs.size() * readings_);
    for (size_t i = 0; i < logits_.size(); ++i) {
      const std::string* second = zero_shot_      ? &zero_shot_->hypotheses()[i % readings_]
                                  : pairs.empty() ? nullptr
                                                  : &pairs[i % pairs.size()];
      const NamedInput& named = inputs[i / readings_];
      blame(named.param, [&] {
        add_classified(named.param, reading(named, second), classifier_limit(), logits_[i]);
      });
    }
  }

  void finish(const Output& output) override {
    JsonWriter json(output);
    json.field("id", fresh_id("classify"));
    json.field("object", "list");
    json.key("data").open('[');
    for (size_t i = 0; i < logits_.size() / readings_; ++i) {
      const std::vector<Label> labels = ranked(i);
      json.open('{');
      json.field("index", i);
      json.field("label", labels[0].label);
      json.field("score", labels[0].score);
      json.key("labels").objects(labels, [&](const Label& label) {
        json.field("label", label.label);
        json.field("score", label.score);
        json.field("logit", label.logit);
      });
      write_kept(json, i);
      json.close('}');
    }
    json.close(']');
    close(json);
  }

 private:
  void read_labels(const Json& body, Allowance& allowance) {
    ClassifyOptions options{.labels = read_texts(body, "labels"),
                            .multi_label = body["multi_label"].bool_or(false)};
    const Json pattern = body["hypothesis_template"];
    if (options.labels.empty()) {
      if (pattern.present() || options.multi_label)
        body["labels"].reject("hypothesis_template and multi_label need it");
      return;
    }
    for (const char* name : {"pair", "keep"}) {
      if (body[name].present()) body[name].reject("that does not go with labels; leave it out");
    }
    if (pattern.present()) options.hypothesis_template = pattern.as_string();
    for (const std::string& label : options.labels) {
      // The template may have a place for the label in every two bytes.
      const auto bytes = static_cast<double>(options.hypothesis_template.value_or("").size());
      allowance.spend(bytes * (1 + static_cast<double>(label.size()) / 2), "labels");
    }
    blame("labels", [&] {
      model().require_head(HeadNeed::to_choose_labels());
      zero_shot_.emplace(model().spec().head, options);
    });
    readings_ = options.labels.size();
  }

  [[nodiscard]] Input reading(const NamedInput& named, const std::string* second) const {
    const std::string* text = named.input.text();
    if (text == nullptr && second != nullptr)
      throw Fault(400, named.param + ": pair and labels need a text, not ids", named.param);
    if (text == nullptr) return named.input;
    std::string first = readable(named.param, *text, classifier_limit());
    if (second == nullptr) return first;
    return Input::pair(std::move(first), readable(named.param, *second, classifier_limit()));
  }

  [[nodiscard]] std::vector<Label> ranked(size_t input) const {
    if (!zero_shot_) return rank_labels(model().spec().head, logits_[input]);
    std::vector<std::vector<float>> each(readings_);
    for (size_t i = 0; i < readings_; ++i) each[i] = logits_[input * readings_ + i].logits;
    return zero_shot_->rank(each);
  }

  std::optional<ZeroShot> zero_shot_;
  size_t readings_ = 1;  // Of each input.
  std::vector<Distribution> logits_;
};

}  // namespace

std::unique_ptr<Call> read_classify(Engine& engine, const Json& body, Allowance& allowance) {
  blame("model", [&] { engine.model.require_head(HeadNeed::to_classify()); });
  refuse_unknown(
      body, "model input pair labels hypothesis_template multi_label user truncate keep edits");
  return std::make_unique<Classification>(engine, body, allowance);
}

}  // namespace clearhead::serve
