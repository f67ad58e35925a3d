#include "families/module_settings.h"

#include <algorithm>

#include "base/error.h"

namespace clearhead {
namespace {

using Keys = std::initializer_list<std::string_view>;

bool is_one_of(std::string_view key, Keys keys) { return std::ranges::count(keys, key) > 0; }

void require_value(const Json& setting, const char* value) {
  if (setting.present() && setting.dump() != json_string(value)) setting.unsupported(value);
}

/// The module passes such arguments on to transformers, where they override what is `saved`.
void refuse_overrides(const Json& arguments, const Json& saved, const char* file, Keys harmless) {
  arguments.for_each_member([&](const std::string& key, const Json& value) {
    if (is_one_of(key, harmless) || is_one_of(key, {"trust_remote_code", "local_files_only"}))
      return;
    if (saved[key].exists() && saved[key].dump() == value.dump()) return;
    value.reject(fmt::format("clearhead does not apply it; move that setting into {}", file),
                 ErrorKind::unsupported);
  });
}

void check_output(const Json& settings, ModuleUse use) {
  const bool embeds = use == ModuleUse::embedder;
  require_value(settings["transformer_task"],
                embeds ? "feature-extraction" : "sequence-classification");
  require_value(settings["module_output_name"], embeds ? "token_embeddings" : "scores");
  const Json modalities = settings["modality_config"];
  if (modalities["message"].exists()) {
    modalities["message"].reject("clearhead does not put a chat template round each text",
                                 ErrorKind::unsupported);
  }
  if (modalities.present() && !modalities["text"].present()) modalities.unsupported("text");
  require_value(modalities["text"]["method"], "forward");
  const Json output = modalities["text"]["method_output_name"];
  require_value(output.is_array() && output.size() == 1 ? output.first() : output,
                embeds ? "last_hidden_state" : "logits");
}

Json find_module_settings(Checkpoint& checkpoint, const Spec& spec) {
  Json settings = checkpoint.optional_settings("sentence_bert_config.json");
  // Early versions named the file after the family.
  if (settings.size() > 0 || !is_one_of(spec.family, {"distilbert", "roberta", "xlm-roberta"}))
    return settings;
  return checkpoint.optional_settings(fmt::format("sentence_{}_config.json", spec.family));
}

}  // namespace

ModuleSettings read_module_settings(Checkpoint& checkpoint, const Spec& spec,
                                    const Json& tokenizer_config, ModuleUse use) {
  const Json settings = find_module_settings(checkpoint, spec);
  check_output(settings, use);
  settings.for_each_member([&](const std::string& key, const Json& value) {
    if (is_one_of(key, {"config_args", "config_kwargs", "model_args", "model_kwargs"})) {
      refuse_overrides(value, checkpoint.settings("config.json"), "config.json",
                       {"add_pooling_layer", "attention_probs_dropout_prob", "attn_implementation",
                        "device_map", "dtype", "hidden_dropout_prob", "output_hidden_states",
                        "torch_dtype", "use_cache", "use_safetensors"});
    } else if (key == "tokenizer_args" || key == "processor_kwargs") {
      refuse_overrides(value, tokenizer_config, "tokenizer_config.json",
                       {"model_max_length", "padding_side", "use_fast"});
    } else if (value.truthy() &&
               !is_one_of(key, {"backend", "do_lower_case", "max_seq_length", "modality_config",
                                "module_output_name", "transformer_task", "unpad_inputs"})) {
      value.unsupported();
    }
  });
  const Json lowercase = settings["do_lower_case"];
  if (use == ModuleUse::cross_encoder && lowercase.truthy() &&
      !tokenizer_config["do_lower_case"].truthy()) {
    lowercase.unsupported();
  }

  const Json limit = settings["tokenizer_args"]
                         .otherwise(settings["processor_kwargs"])["model_max_length"]
                         .otherwise(settings["max_seq_length"])
                         .otherwise(tokenizer_config["model_max_length"]);
  return {static_cast<int>(std::clamp<double>(limit.number_or(spec.context), 1, spec.context)),
          lowercase.truthy()};
}

}  // namespace clearhead
