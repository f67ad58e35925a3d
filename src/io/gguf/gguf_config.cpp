#include "gguf/gguf_config.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/string_util.h"
#include "gguf/gguf_tokenizer.h"

namespace clearhead {
namespace {

/// A JSON object in the making. Its values are JSON already.
struct Members : std::map<std::string, std::string> {
  using map::map;

  void copy(const std::string& key, const Json& value) {
    if (value.present()) (*this)[key] = value.dump();
  }
  [[nodiscard]] std::string dump() const {
    std::vector<std::string> members;
    for (const auto& [key, value] : *this) members.push_back(json_string(key) + ":" + value);
    return "{" + join(members, ",") + "}";
  }
};

struct Architecture {
  std::string_view name;
  const char* model_type;
  const char* model_class;
};

constexpr std::array<Architecture, 19> kArchitectures = {{
    {"bert", "bert", "BertModel"},
    {"gemma-embedding", "gemma3_text", "Gemma3TextModel"},
    {"gemma2", "gemma2", "Gemma2ForCausalLM"},
    {"gemma3", "gemma3_text", "Gemma3ForCausalLM"},
    {"gpt2", "gpt2", "GPT2LMHeadModel"},
    {"gptneox", "gpt_neox", "GPTNeoXForCausalLM"},
    {"granite", "granite", "GraniteForCausalLM"},
    {"granitemoe", "granitemoe", "GraniteMoeForCausalLM"},
    {"llama", "llama", "LlamaForCausalLM"},
    {"modern-bert", "modernbert", "ModernBertModel"},
    {"olmo2", "olmo2", "Olmo2ForCausalLM"},
    {"olmoe", "olmoe", "OlmoeForCausalLM"},
    {"phi3", "phi3", "Phi3ForCausalLM"},
    {"qwen2", "qwen2", "Qwen2ForCausalLM"},
    {"qwen3", "qwen3", "Qwen3ForCausalLM"},
    {"qwen3moe", "qwen3_moe", "Qwen3MoeForCausalLM"},
    {"smollm3", "smollm3", "SmolLM3ForCausalLM"},
    {"t5", "t5", "T5ForConditionalGeneration"},
    {"t5encoder", "t5", "T5EncoderModel"},
}};

struct Setting {
  const char* key;
  std::string_view names;         ///< That the families have for it. Each ignores the others'.
  std::string_view only_in = "";  ///< The architectures that start so.
};

constexpr std::array<Setting, 22> kSettings = {{
    {"block_count", "num_hidden_layers num_layers"},
    {"decoder_block_count", "num_decoder_layers"},
    {"context_length", "max_position_embeddings"},
    {"embedding_length", "hidden_size d_model"},
    {"feed_forward_length", "intermediate_size n_inner d_ff"},
    {"attention.head_count", "num_attention_heads num_key_value_heads num_heads"},
    {"attention.head_count_kv", "num_key_value_heads"},
    {"attention.layer_norm_epsilon", "layer_norm_eps layer_norm_epsilon norm_eps"},
    {"attention.layer_norm_rms_epsilon", "rms_norm_eps layer_norm_epsilon"},
    {"attention.relative_buckets_count", "relative_attention_num_buckets"},
    {"expert_count", "num_local_experts"},
    {"expert_used_count", "num_experts_per_tok"},
    {"expert_feed_forward_length", "moe_intermediate_size"},
    {"attn_logit_softcapping", "attn_logit_softcapping", "gemma"},
    {"final_logit_softcapping", "final_logit_softcapping", "gemma"},
    {"embedding_scale", "embedding_multiplier", "granite"},
    {"residual_scale", "residual_multiplier", "granite"},
    {"logit_scale", "logits_scaling", "granite"},
    {"use_parallel_residual", "use_parallel_residual", "gptneox"},
    {"decoder_start_token_id", "decoder_start_token_id"},
    {"hidden_activation", "hidden_activation", "modern-bert"},
    {"attention.rope_pattern", "no_rope_layers", "smollm3"},
}};

bool has_long_rope(const GgufFile& file) {
  return file.tensors.contains("rope_factors_long.weight") &&
         file.tensors.contains("rope_factors_short.weight");
}

/// Reads the keys that start with the architecture's name, and then refuses any that it did not.
class ConfigReader {
 public:
  explicit ConfigReader(const GgufFile& file)
      : file_(file), name_(file.metadata["general.architecture"].as_string()) {}

  Members config() {
    read_architecture();
    for (const auto& [key, names, only_in] : kSettings) {
      if (!name_.starts_with(only_in)) continue;
      for (const std::string_view name : split(names, ' '))
        config_.copy(std::string(name), get(key));
    }
    read_sizes();
    read_windows();
    read_rotary();
    for (const char* role : {"bos", "eos"})
      config_.copy(fmt::format("{}_token_id", role),
                   file_.metadata[fmt::format("tokenizer.ggml.{}_token_id", role)]);
    std::set<std::string> names;
    for (const auto& entry : file_.tensors) names.insert(json_string(entry.first));
    config_["gguf_tensors"] = fmt::format("[{}]", fmt::join(names, ","));
    refuse_unread();
    return config_;
  }

 private:
  Json get(const std::string& key) {
    read_.insert(name_ + "." + key);
    return file_.metadata[name_ + "." + key];
  }
  [[nodiscard]] bool has(const std::string& tensor) const { return file_.tensors.contains(tensor); }
  [[nodiscard]] std::string list_of(const std::string& tensor) const {
    if (file_.tensors.at(tensor).elements > 1024)
      file_.metadata["general.architecture"].reject(tensor + " is too long");
    return fmt::format("[{}]", fmt::join(file_.stored(tensor).read_all(), ","));
  }
  [[nodiscard]] int window() { return get("attention.sliding_window").int_or(0); }

  void read_architecture() {
    const Json kind = file_.metadata["general.type"];
    if (kind.string_or("model") != "model") kind.unsupported("a model");
    const auto found = std::ranges::find(kArchitectures, name_, &Architecture::name);
    if (found == kArchitectures.end()) {
      std::vector<std::string> known;
      known.reserve(kArchitectures.size());
      for (const Architecture& each : kArchitectures) known.emplace_back(each.name);
      file_.metadata["general.architecture"].unsupported("these architectures: " +
                                                         join(known, ", "));
    }
    Architecture own = *found;
    if (name_ == "llama" && get("expert_count").truthy())
      own = {name_, "mixtral", "MixtralForCausalLM"};
    if (name_ == "olmo2" && window() > 0) own = {name_, "olmo3", "Olmo3ForCausalLM"};
    config_["model_type"] = json_string(own.model_type);
    config_["architectures"] = fmt::format("[{}]", json_string(own.model_class));
    config_["tie_word_embeddings"] = fmt::format("{}", !has("output.weight"));
    const Json causal = get("attention.causal");
    const bool is_encoder =
        name_.ends_with("bert") || name_ == "gemma-embedding" || name_ == "t5encoder";
    if (causal.bool_or(!is_encoder) == is_encoder) causal.unsupported();
    const Json rotates = get("rope.scaling.finetuned");  // Granite has its own meaning for it.
    if (name_.starts_with("granite") && !rotates.bool_or(true)) rotates.unsupported();
    if (name_ == "gemma-embedding") config_["use_bidirectional_attention"] = "true";
    if (name_ == "qwen3moe") config_["norm_topk_prob"] = "true";
    if (has("enc.blk.0.ffn_gate.weight")) config_["feed_forward_proj"] = R"("gated-gelu")";
  }

  void read_sizes() {
    for (const auto& [tensor, key] : {std::pair{"token_embd.weight", "vocab_size"},
                                      {"token_types.weight", "type_vocab_size"}}) {
      if (has(tensor)) config_[key] = std::to_string(file_.tensors.at(tensor).shape[0]);
    }
    const int share = get("embedding_length").as_int(1) / get("attention.head_count").as_int(1);
    head_dim_ = get("attention.key_length").int_or(share, 1);
    const Json value_length = get("attention.value_length");
    if (value_length.int_or(head_dim_) != head_dim_)
      value_length.unsupported("values as long as keys");
    config_["head_dim"] = config_["d_kv"] = std::to_string(head_dim_);
    if (name_.starts_with("granite")) {
      config_["attention_multiplier"] =
          fmt::format("{}", get("attention.scale").number_or(1 / std::sqrt(head_dim_)));
    }
    // The files do not say that the largest Gemmas scale by the width's share.
    const bool is_27b = get("block_count").as_int() == (name_ == "gemma2" ? 46 : 62);
    config_["query_pre_attn_scalar"] = std::to_string(is_27b ? share : head_dim_);
  }

  void read_windows() {
    const bool slides =
        name_.starts_with("gemma") || name_ == "modern-bert" || name_ == "olmo2" || name_ == "phi3";
    if (!slides) return;
    const char* key = name_ == "modern-bert" ? "local_attention" : "sliding_window";
    if (window() > 0 || name_ != "gemma2")
      config_[key] = window() > 0 ? std::to_string(window()) : "null";
    const Json pattern = get("attention.sliding_window_pattern");
    if (!pattern.is_array()) {
      if (pattern.present() && (name_ == "gemma2" || name_ == "olmo2"))
        pattern.unsupported("a list");
      const char* period =
          name_ == "modern-bert" ? "global_attn_every_n_layers" : "sliding_window_pattern";
      config_.copy(period, pattern);
      if (window() == 0) config_[period] = "1";  // Every layer then rotates as a full one does.
      if (window() == 0) config_.erase("local_attention");
      return;
    }
    std::vector<std::string> types;
    for (const Json& slide : pattern.items())
      types.push_back(json_string(slide.truthy() ? "sliding_attention" : "full_attention"));
    config_["layer_types"] = fmt::format("[{}]", join(types, ","));
  }

  void read_rotary() {
    const int rotated = get("rope.dimension_count").int_or(head_dim_, 1, head_dim_);
    // Half an element more, so that no rounding loses one.
    config_["partial_rotary_factor"] =
        fmt::format("{}", std::min(1.0, (rotated + 0.5) / head_dim_));
    if (has("rope_freqs.weight")) config_["gguf_rope_divisors"] = list_of("rope_freqs.weight");

    const Json type = get("rope.scaling.type");
    const Json factor = get("rope.scaling.factor").otherwise(get("rope.scale_linear"));
    const Json trained = get("rope.scaling.original_context_length");
    const bool is_scaled = factor.truthy() && type.string_or("") != "none";
    Members rope{{"rope_type", json_string(is_scaled ? type.string_or("linear") : "default")}};
    rope.copy("factor", factor);
    config_.copy("original_max_position_embeddings", trained);
    if (has_long_rope(file_)) {
      rope["rope_type"] = R"("longrope")";
      rope["long_factor"] = list_of("rope_factors_long.weight");
      rope["short_factor"] = list_of("rope_factors_short.weight");
      rope.copy("attention_factor", get("rope.scaling.attn_factor"));
    }
    rope.copy("attention_factor", get("rope.scaling.yarn_attn_factor"));
    rope.copy("beta_fast", get("rope.scaling.yarn_beta_fast"));
    rope.copy("beta_slow", get("rope.scaling.yarn_beta_slow"));
    rope.copy("truncate", get("rope.scaling.yarn_truncate"));
    const double base = get("rope.freq_base").number_or(1e4);
    rope["rope_theta"] = fmt::format("{}", base);

    const bool is_olmo3 = name_ == "olmo2" && window() > 0;
    if (is_olmo3 || name_ == "gemma3" || name_ == "gemma-embedding" || name_ == "modern-bert") {
      const double local = get("rope.freq_base_swa").number_or(is_olmo3 ? base : 1e4);
      rope = {{"full_attention", rope.dump()},
              {"sliding_attention", fmt::format(R"({{"rope_theta": {}}})", local)}};
    }
    config_["rope_parameters"] = rope.dump();
  }

  void refuse_unread() {
    // These repeat what the tensors show, or matter only to a head that is not loaded.
    for (const char* key : {"vocab_size", "pooling_type", "tensor_data_layout", "dense_2_feat_in",
                            "dense_2_feat_out", "dense_3_feat_in", "dense_3_feat_out",
                            "classifier.pooling_type", "classifier.activation"}) {
      (void)get(key);
    }
    file_.metadata.for_each_member([&](const std::string& key, const Json& value) {
      if (key.starts_with(name_ + ".") && !read_.contains(key) && value.truthy())
        value.unsupported();
    });
  }

  const GgufFile& file_;
  std::string name_;
  std::set<std::string> read_;
  Members config_;
  int head_dim_ = 0;
};

Members generation_config(const GgufFile& file) {
  std::set<int> ends;
  for (const char* role : {"eos", "eot", "eom"}) {
    for (const int id : file.metadata[fmt::format("tokenizer.ggml.{}_token_id", role)].as_ints())
      ends.insert(id);
  }
  if (const auto tokens = file.text_lists.find("tokenizer.ggml.tokens");
      tokens != file.text_lists.end()) {
    for (int id = 0; id < std::ssize(tokens->second); ++id) {
      if (ends_a_turn(tokens->second[id])) ends.insert(id);
    }
  }
  Members config{{"eos_token_id", fmt::format("[{}]", fmt::join(ends, ","))}};
  for (const auto& [from, to] : {std::pair{"temp", "temperature"},
                                 {"top_k", "top_k"},
                                 {"top_p", "top_p"},
                                 {"min_p", "min_p"}}) {
    const Json value = file.metadata[fmt::format("general.sampling.{}", from)];
    config.copy(to, value);
    if (value.present()) config["do_sample"] = "true";
  }
  if (const auto banned = file.number_lists.find("tokenizer.ggml.suppress_tokens");
      banned != file.number_lists.end())
    config["suppress_tokens"] = fmt::format("[{}]", fmt::join(banned->second, ","));
  config.copy("repetition_penalty", file.metadata["general.sampling.penalty_repeat"]);
  return config;
}

/// As sentence-transformers would describe them. llama.cpp gives vectors of unit length.
void add_modules(const GgufFile& file, const Json& pooling,
                 std::map<std::string, std::string>& files) {
  constexpr std::array kModes = {"mean", "cls", "lasttoken"};
  if (pooling.as_int() > std::ssize(kModes)) pooling.unsupported("1, 2 and 3: mean, CLS and last");
  std::vector<std::string> modules;
  const auto add = [&](const char* type, const std::string& folder, const Members& config) {
    modules.push_back(fmt::format(R"({{"type": "sentence_transformers.models.{}", "path": "{}"}})",
                                  type, folder));
    if (!config.empty()) files[folder + "/config.json"] = config.dump();
  };
  add("Transformer", "", {});
  add("Pooling", "pooling", {{"pooling_mode", json_string(kModes[pooling.as_int() - 1])}});
  for (const std::string dense : {"dense_2", "dense_3"}) {
    const auto weight = file.tensors.find(dense + ".weight");
    if (weight == file.tensors.end()) continue;
    add("Dense", dense,
        {{"out_features", std::to_string(weight->second.shape[0])},
         {"bias", "false"},
         {"activation_function", R"("Identity")"}});
  }
  add("Normalize", "normalize", {});
  files["modules.json"] = fmt::format("[{}]", join(modules, ","));
}

}  // namespace

bool is_in_settings(const GgufFile& file, const std::string& tensor) {
  if (tensor == "dense_2.weight" || tensor == "dense_3.weight") return true;
  if (tensor.starts_with("rope_factors_")) return has_long_rope(file);
  return tensor == "rope_freqs.weight";
}

std::map<std::string, Json> gguf_settings(const GgufFile& file) {
  std::map<std::string, std::string> files = {
      {"config.json", ConfigReader(file).config().dump()},
      {"generation_config.json", generation_config(file).dump()}};
  const Json pooling =
      file.metadata[file.metadata["general.architecture"].as_string() + ".pooling_type"];
  if (pooling.truthy()) add_modules(file, pooling, files);
  std::map<std::string, Json> settings;
  for (const auto& [name, text] : files)
    settings.emplace(name, Json::parse(text, file.metadata.source()));
  return settings;
}

}  // namespace clearhead
