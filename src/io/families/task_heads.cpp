// The heads of checkpoints that were saved for a task. They differ little from family to family.
#include "families/task_heads.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {
namespace {

struct TaskClass {
  std::string_view ending;  ///< Of the class name.
  const char* model;
  HeadKind kind;
};

constexpr std::array<TaskClass, 5> kTaskClasses = {{
    {"ForSequenceClassification", "text-classification", HeadKind::labels},
    {"ForTokenClassification", "token-classification", HeadKind::token_labels},
    {"ForQuestionAnswering", "question-answering", HeadKind::span},
    {"ForMultipleChoice", "multiple-choice", HeadKind::none},
    {"ForNextSentencePrediction", "next-sentence", HeadKind::none},
}};

bool is_among(std::string_view family, std::initializer_list<std::string_view> families) {
  return std::ranges::count(families, family) > 0;
}

/// A config may leave out what is its class's default.
int read_padding_token(const Json& config, const std::string& family) {
  static const std::map<std::string, int> defaults = {
      {"gemma2", 0}, {"gemma3", 0}, {"gemma3_text", 0}, {"olmo2", 1},
      {"olmo3", 1},  {"opt", 1},    {"phi3", 32000},    {"smollm3", 128004}};
  const Json id = config["text_config"].otherwise(config)["pad_token_id"];
  return id.int_or(id.exists() || !defaults.contains(family) ? -1 : defaults.at(family), -1);
}

/// Puts a matrix in the place of the vocabulary's. What the family binds before that stays, such as
/// OPT's projection.
void bind_last_matrix(Blueprint& blueprint, const char* name, bool bias) {
  std::erase_if(blueprint.head, [](const Binding& binding) {
    return binding.role == Role::head || binding.role == Role::head_bias;
  });
  blueprint.head.push_back({Role::head, name, bias});
}

void bind_encoder_decoder(const Json& config, const std::string& family, Blueprint& blueprint) {
  HeadSpec& head = blueprint.spec.head;
  head.activation = Activation::tanh;
  head.pooling = LabelPooling::last_eos;
  head.pooling_token = config["eos_token_id"].int_or(family == "t5" ? 1 : 2);
  blueprint.head = {{Role::head_hidden, "classification_head.dense", true},
                    {Role::head, "classification_head.out_proj", true}};
}

/// Every task has the same layers, which the family's own file binds.
void read_modernbert_pooling(const Json& config, HeadSpec& head) {
  if (head.kind != HeadKind::labels) return;
  const Json pooling = config["classifier_pooling"];
  const std::string name = pooling.string_or("cls");
  if (name != "cls" && name != "mean") pooling.unsupported("cls and mean");
  head.pooling = name == "mean" ? LabelPooling::mean : LabelPooling::first;
}

/// A text's classifier has a hidden layer, which the family's own file binds.
void bind_bert(Blueprint& blueprint) {
  const HeadKind kind = blueprint.spec.head.kind;
  if (kind == HeadKind::labels) return;
  blueprint.head = {{Role::head, kind == HeadKind::span ? "qa_outputs" : "classifier", true}};
}

void bind_decoder(const Json& config, const std::string& family, Blueprint& blueprint) {
  HeadSpec& head = blueprint.spec.head;
  if (head.kind == HeadKind::labels) {
    head.pooling = LabelPooling::last;
    head.pooling_token = read_padding_token(config, family);
    bind_last_matrix(blueprint, "score", false);
  } else if (head.kind == HeadKind::span) {
    bind_last_matrix(blueprint, "qa_outputs", true);
  } else if (is_among(family, {"gpt2", "gpt_neo", "gpt_neox"})) {
    bind_last_matrix(blueprint, "classifier", true);
  } else {
    bind_last_matrix(blueprint, "score", config["token_classification_bias"].bool_or(true));
  }
}

/// "GPTNeoX" of "GPTNeoXForCausalLM" or "GPTNeoXModel", in lower case.
std::string class_stem(std::string_view name) {
  const size_t end = std::min({name.rfind("For"), name.rfind("LMHead"), name.rfind("Model")});
  return ascii_lower(name.substr(0, end));
}

}  // namespace

void read_task_head(const Json& config, Blueprint& blueprint) {
  const std::string name = config["architectures"].first().string_or("");
  const auto task = std::ranges::find_if(
      kTaskClasses, [&](const TaskClass& each) { return name.ends_with(each.ending); });
  if (task == kTaskClasses.end()) return;
  HeadSpec& head = blueprint.spec.head;
  if (task->kind == HeadKind::none || (blueprint.spec.encoder && task->kind != HeadKind::labels)) {
    head = {};
    blueprint.headless = fmt::format("is a {} model ({}), whose head clearhead does not run",
                                     task->model, quote(name));
    return;
  }

  head.kind = task->kind;
  head.scale = 1;  // These two belong to the vocabulary's logits.
  head.cap = 0;
  read_head_labels(config, head);
  const std::string family = config["based_on"].otherwise(config["model_type"]).as_string();
  if (blueprint.spec.encoder) {
    bind_encoder_decoder(config, family, blueprint);
  } else if (family == "modernbert") {
    read_modernbert_pooling(config, head);
  } else if (is_among(family, {"bert", "distilbert", "mpnet", "roberta", "xlm-roberta"})) {
    bind_bert(blueprint);
  } else {
    bind_decoder(config, family, blueprint);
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
  std::vector<std::string> stems = {
      ascii_lower(replace_all(config["model_type"].string_or(""), "_", ""))};
  for (const std::string_view name : known) stems.push_back(class_stem(name));
  for (const TaskClass& task : kTaskClasses) {
    for (const std::string& stem : stems) {
      if (saved == stem + ascii_lower(task.ending)) return task.ending;
    }
  }
  names[0].unsupported(join({known.begin(), known.end()}, ", "));
}

}  // namespace clearhead
