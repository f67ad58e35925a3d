#include "base/error.h"
#include "families/family.h"

namespace clearhead {
namespace {

/// A data set's classes are often numbers, and are saved as they are.
std::string read_label(const Json& label) {
  if (label.is_bool()) return label.as_bool() ? "True" : "False";
  return label.is_number() ? label.dump() : label.as_string();
}

std::vector<std::string> read_labels(const Json& config) {
  constexpr int kMaxLabels = 1 << 16;
  const Json names = config["id2label"];
  if (names.size() > kMaxLabels) names.reject("that is too many labels");
  const int named = static_cast<int>(names.size());
  std::vector<std::string> labels(named > 0 ? named
                                            : config["num_labels"].int_or(2, 1, kMaxLabels));
  for (size_t i = 0; i < labels.size(); ++i) {
    labels[i] = named > 0 ? read_label(names[std::to_string(i)]) : fmt::format("LABEL_{}", i);
  }
  return labels;
}

/// As transformers' pipeline chooses, unless sentence-transformers has noted its own choice.
LabelScores read_label_scores(const Json& config, size_t labels) {
  const Json chosen = config["sentence_transformers"]["activation_fn"].otherwise(
      config["sbert_ce_default_activation_function"]);
  if (chosen.present()) return read_score_function(chosen);
  const std::string problem = config["problem_type"].string_or("");
  if (problem == "regression") return LabelScores::raw;
  const bool independent = problem == "multi_label_classification" || labels == 1;
  return independent ? LabelScores::sigmoid : LabelScores::softmax;
}

}  // namespace

LabelScores read_score_function(const Json& name) {
  if (name.as_string().ends_with(".Identity")) return LabelScores::raw;
  if (name.as_string().ends_with(".Sigmoid")) return LabelScores::sigmoid;
  name.unsupported("Identity and Sigmoid");
}

void read_head_labels(const Json& config, HeadSpec& head) {
  if (head.kind == HeadKind::span) {
    head.labels = {"start", "end"};
    head.label_scores = LabelScores::raw;  // Their softmax is over positions.
    return;
  }
  head.labels = read_labels(config);
  if (head.kind == HeadKind::labels)
    head.label_scores = read_label_scores(config, head.labels.size());
}

HeadSpec read_encoder_head(const Json& config) {
  refuse(config, {"is_decoder"});
  const std::vector<Json> classes = config["architectures"].items();
  const std::string name = classes.empty() ? "ForMaskedLM" : classes[0].as_string();
  if (name.ends_with("ForMaskedLM") || name.ends_with("ForPreTraining")) {
    return {.kind = HeadKind::masked_token};
  }
  if (name.ends_with("ForSequenceClassification")) return {.kind = HeadKind::labels};
  if (name.ends_with("LMHeadModel") || name.ends_with("ForCausalLM")) classes[0].unsupported();
  return {};
}

}  // namespace clearhead
