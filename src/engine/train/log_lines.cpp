#include "train/log_lines.h"

#include "formats/json_writer.h"

namespace clearhead {
namespace {

std::string json_line(FunctionRef<void(JsonWriter&)> write) {
  std::string line;
  JsonWriter json([&](std::string_view text) { line += text; });
  write(json);
  json.finish();
  return line;
}

}  // namespace

std::string step_json(const TrainStep& step) {
  return json_line([&](JsonWriter& json) {
    json.field("step", step.step);
    json.field("loss", static_cast<float>(step.loss));
    json.field("learning_rate", static_cast<float>(step.learning_rate));
    json.field("gradient_norm", static_cast<float>(step.gradient_norm));
  });
}

std::string evaluation_json(const Evaluation& evaluation) {
  return json_line([&](JsonWriter& json) {
    json.field("step", evaluation.step);
    json.field("train_loss", evaluation.train_loss);
    json.field("val_loss", evaluation.val_loss);
    json.field("val_tokens", evaluation.val_tokens);
    json.field("sample", evaluation.sample);
    if (evaluation.labels.empty()) return;
    json.field("accuracy", evaluation.accuracy);
    json.field("f1", evaluation.f1);
    json.field("labels", evaluation.labels);
    json.field("confusion", evaluation.confusion);
  });
}

Evaluation read_evaluation(const Json& json) {
  const auto number = [&](const char* key) {
    return json[key].present() ? std::optional(json[key].as_number()) : std::nullopt;
  };
  Evaluation evaluation{json["step"].as_int(-1),
                        number("train_loss"),
                        number("val_loss"),
                        json["val_tokens"].as_uint64(),
                        json["sample"].as_string(),
                        number("accuracy"),
                        number("f1")};
  for (const Json& label : json["labels"].items()) evaluation.labels.push_back(label.as_string());
  for (const Json& row : json["confusion"].items()) evaluation.confusion.push_back(row.as_ints());
  return evaluation;
}

}  // namespace clearhead
