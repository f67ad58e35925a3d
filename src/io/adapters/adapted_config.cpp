#include "adapters/adapted_config.h"

#include <cctype>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {
namespace {

/// `value` is JSON.
Json with_member(const Json& object, const std::string& key, const std::string& value) {
  std::string text = "{";
  object.for_each_member([&](const std::string& other, const Json& kept) {
    if (other != key) text += fmt::format("{}:{},", json_string(other), kept.dump());
  });
  return Json::parse(fmt::format("{}{}:{}}}", text, json_string(key), value), object.source());
}

Json with_vocabulary(const Json& config, uint64_t size) {
  const Json text = config["text_config"];  // A multimodal model keeps the size there.
  if (!text.is_object()) return with_member(config, "vocab_size", std::to_string(size));
  return with_member(config, "text_config", with_vocabulary(text, size).dump());
}

Json with_labels(Json config, uint64_t count, const Json& own) {
  if (own["id2label"].present() && own["id2label"].size() != count)
    own["id2label"].reject(fmt::format("the adapter's classifier has {} labels", count));
  for (const char* key : {"id2label", "problem_type"}) {
    if (own[key].present()) config = with_member(config, key, own[key].dump());
  }
  if (config["id2label"].size() == count) return config;
  return with_member(with_member(config, "id2label", "null"), "num_labels", std::to_string(count));
}

}  // namespace

Json config_for_task(const Json& base, const std::string& task_class) {
  if (task_class.empty() || base["architectures"].first().string_or("").ends_with(task_class))
    return base;
  std::string family = base["model_type"].as_string();
  std::erase_if(family, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  if (!family.empty()) family[0] = static_cast<char>(std::toupper(family[0]));
  const Json config =
      with_member(base, "architectures", fmt::format(R"(["{}{}"])", family, task_class));
  // The labels of another task's head would be wrong here, even if there are as many.
  return with_member(config, "id2label", "null");
}

Json config_for_tensors(const Json& config, const AdapterTensors& tensors, const Json& own) {
  const Spec spec = read_blueprint(config).spec;
  const std::optional<uint64_t> tokens = tensors.saved_rows(Role::tokens);
  const std::optional<uint64_t> labels = tensors.saved_rows(Role::head);
  Json resized = tokens ? with_vocabulary(config, *tokens) : config;
  return labels && !spec.head.labels.empty() ? with_labels(resized, *labels, own) : resized;
}

}  // namespace clearhead
