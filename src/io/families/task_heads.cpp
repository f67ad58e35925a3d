// The heads of checkpoints that were saved for a task.
#include "families/task_heads.h"

#include <array>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {
namespace {

struct OtherTask {
  std::string_view ending;  ///< Of the class name.
  const char* model;
};

constexpr std::array<OtherTask, 5> kOtherTasks = {{
    {"ForSequenceClassification", "text-classification"},
    {"ForTokenClassification", "token-classification"},
    {"ForQuestionAnswering", "question-answering"},
    {"ForMultipleChoice", "multiple-choice"},
    {"ForNextSentencePrediction", "next-sentence"},
}};

}  // namespace

void read_task_head(const Json& config, Blueprint& blueprint) {
  if (blueprint.spec.head.kind == HeadKind::labels) return;
  const std::string name = config["architectures"].first().string_or("");
  for (const OtherTask& task : kOtherTasks) {
    if (!name.ends_with(task.ending)) continue;
    blueprint.spec.head = {};
    blueprint.headless = fmt::format("is a {} model ({}), whose head clearhead does not run",
                                     task.model, quote(name));
  }
}

std::string_view read_architecture(const Json& config,
                                   std::initializer_list<std::string_view> known) {
  const std::vector<Json> names = config["architectures"].items();
  if (names.empty()) return *known.begin();
  // FSDP puts its own name first, and early checkpoints wrote LLaMA.
  std::string saved = ascii_lower(names[0].as_string());
  if (saved.starts_with("fsdp")) saved.erase(0, 4);
  for (const std::string_view name : known) {
    if (saved == ascii_lower(name)) return name;
  }
  const std::string family = ascii_lower(replace_all(config["model_type"].string_or(""), "_", ""));
  for (const OtherTask& task : kOtherTasks) {
    if (saved == family + ascii_lower(task.ending)) return task.ending;
  }
  names[0].unsupported(join({known.begin(), known.end()}, ", "));
}

}  // namespace clearhead
