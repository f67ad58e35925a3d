#include "adapters/lora_config.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/string_util.h"
#include "formats/file.h"
#include "formats/text_file.h"

namespace clearhead {
namespace {

constexpr int kDefaultRank = 8;
constexpr double kDefaultAlpha = 8;

/// The keys that are followed, then those that the tensors show, then those that only training
/// reads. Any other may change the forward pass.
constexpr std::string_view kKnownKeys =
    "peft_type task_type auto_mapping base_model_name_or_path revision r lora_alpha rank_pattern "
    "alpha_pattern use_rslora use_dora modules_to_save init_lora_weights "
    "target_modules exclude_modules layers_to_transform layers_pattern bias fan_in_fan_out "
    "ensure_weight_tying modules_to_tie target_modules_to_tie "
    "peft_version inference_mode lora_dropout merge_weights megatron_core qalora_group_size "
    "runtime_config loftq_config eva_config corda_config astra_config lora_ga_config";

constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kTaskClasses = {{
    {"CAUSAL_LM", ""},
    {"SEQ_2_SEQ_LM", ""},
    {"FEATURE_EXTRACTION", ""},
    {"SEQ_CLS", "ForSequenceClassification"},
    {"TOKEN_CLS", "ForTokenClassification"},
    {"QUESTION_ANS", "ForQuestionAnswering"},
}};

bool is_among(std::string_view word, std::string_view words) {
  return std::ranges::count(split(words, ' '), word) > 0;
}

void refuse_other_options(const Json& config) {
  if (config["peft_type"].string_or("") != "LORA") config["peft_type"].unsupported("LORA");
  config.for_each_member([](const std::string& key, const Json& value) {
    if (!value.truthy() || is_among(key, kKnownKeys)) return;
    value.reject(
        "clearhead does not support that; if peft's merge_and_unload() can merge the adapter, save "
        "the result and use that",
        ErrorKind::unsupported);
  });
  // PiSSA, OLoRA, CorDA and LoftQ change the base's weights too, and the adapter does not hold
  // them.
  const Json start = config["init_lora_weights"];
  if (start.is_string() &&
      !is_among(ascii_lower(start.as_string()), "gaussian eva orthogonal mica nora")) {
    start.reject(
        "clearhead does not support a start that changes the base model; merge the adapter with "
        "peft's merge_and_unload(), and save the result",
        ErrorKind::unsupported);
  }
}

}  // namespace

LoraConfig::LoraConfig(const std::string& path) : json_(Json::load(path)) {
  refuse_other_options(json_);
  (void)task_class();
  const std::string text = read_text(path, {});
  ranks_ = read_overrides("rank_pattern", text);
  alphas_ = read_overrides("alpha_pattern", text);
}

/// In the order of the file's `text`, since the first match wins.
std::vector<LoraConfig::Override> LoraConfig::read_overrides(const std::string& key,
                                                             std::string_view text) const {
  const size_t start = text.find(json_string(key));
  std::multimap<size_t, Override> placed;
  json_[key].for_each_member([&](const std::string& tail, const Json& value) {
    try {
      placed.emplace(text.find(json_string(tail), start),
                     Override{regex_pattern(fmt::format(R"(\A(.*\.)?({})$)", tail)), value});
    } catch (const Error&) {
      value.reject("its key is not a regular expression that clearhead can read");
    }
  });
  std::vector<Override> overrides;
  overrides.reserve(placed.size());
  for (const auto& entry : placed) overrides.push_back(entry.second);
  return overrides;
}

Json LoraConfig::setting(const char* key, const std::vector<Override>& overrides,
                         const std::string& module) const {
  for (const Override& candidate : overrides) {
    std::vector<ByteRange> matches;
    candidate.modules(module, matches);
    if (!matches.empty()) return candidate.value;
  }
  return json_[key];
}

std::string LoraConfig::base_name() const { return json_["base_model_name_or_path"].string_or(""); }

std::string LoraConfig::base_at_revision() const {
  const std::string revision = json_["revision"].string_or("");
  return revision.empty() || is_folder(base_name()) ? base_name() : base_name() + "@" + revision;
}

std::string LoraConfig::task_class() const {
  const Json task = json_["task_type"];
  // Without a task, PEFT notes the class that it wrapped.
  const std::string wrapped = json_["auto_mapping"]["base_model_class"].string_or("");
  for (const auto& [name, ending] : kTaskClasses) {
    if (task.present() ? task.as_string() == name : !ending.empty() && wrapped.ends_with(ending))
      return std::string(ending);
  }
  if (task.present()) task.unsupported();
  return "";
}

int LoraConfig::rank(const std::string& module) const {
  return setting("r", ranks_, module).int_or(kDefaultRank, 1);
}

float LoraConfig::scale(const std::string& module) const {
  const double alpha = setting("lora_alpha", alphas_, module).number_or(kDefaultAlpha);
  const double r = rank(module);
  return static_cast<float>(alpha / (json_["use_rslora"].truthy() ? std::sqrt(r) : r));
}

bool LoraConfig::chooses_layers() const {
  const Json targets = json_["target_modules"];
  if (json_["layers_to_transform"].present() || json_["exclude_modules"].truthy() ||
      targets.is_string()) {
    return true;
  }
  return std::ranges::any_of(targets.items(), [](const Json& module) {
    return std::ranges::any_of(split(module.as_string(), '.'), [](std::string_view part) {
      return parse_integer(part).has_value();
    });
  });
}

bool LoraConfig::copies(const std::string& module) const {
  return std::ranges::any_of(json_["modules_to_save"].items(), [&](const Json& tail) {
    return (module + ".").find(tail.as_string() + ".") != std::string::npos;
  });
}

}  // namespace clearhead
