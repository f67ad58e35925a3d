#include "train/model_files.h"

#include <fmt/format.h>

#include "adapters/adapted_config.h"
#include "base/error.h"
#include "base/string_util.h"
#include "base/utf8.h"
#include "checkpoint/hugging_face.h"
#include "families/loader.h"
#include "train/settings.h"

namespace clearhead {
namespace {

constexpr uint64_t kLargestCopiedFile = 500'000'000;

/// With a point or an exponent, so that Python reads it as a float. fmt's {:#} may give "0.".
std::string json_float(double number) {
  const std::string digits = fmt::format("{}", number);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

/// A JSON object that is being put together. Its values are JSON already.
class Members {
 public:
  Members() = default;
  explicit Members(const Json& json) {
    json.for_each_member(
        [&](const std::string& key, const Json& value) { members_[key] = value.dump(); });
  }

  Members& raw(const std::string& key, std::string json) {
    members_[key] = std::move(json);
    return *this;
  }
  Members& text(const std::string& key, std::string_view value) {
    return raw(key, json_string(value));
  }
  template <typename Plain>
  Members& set(const std::string& key, const std::optional<Plain>& value) {
    return raw(key, value ? fmt::format("{}", *value) : "null");
  }
  void erase(const std::string& key) { members_.erase(key); }
  [[nodiscard]] bool empty() const { return members_.empty(); }

  [[nodiscard]] std::string json(std::string_view gap = "\n  ") const {
    std::vector<std::string> lines;
    for (const auto& [key, value] : members_)
      lines.push_back(fmt::format("{}{}: {}", gap, json_string(key), value));
    return "{" + join(lines, ",") + (gap == " " ? " }" : "\n}\n");
  }

 private:
  std::map<std::string, std::string> members_;
};

/// Each special token's role and piece, in the order of their ids.
std::vector<std::pair<std::string, std::string>> special_roles(TrainingObjective objective) {
  if (objective == TrainingObjective::next_token) return {};
  if (objective == TrainingObjective::pairs) return {{"pad_token", "<pad>"}, {"eos_token", "</s>"}};
  return {{"pad_token", "[PAD]"},
          {"cls_token", "[CLS]"},
          {"sep_token", "[SEP]"},
          {"mask_token", "[MASK]"}};
}

/// Where those go, as a tokenizer.json says it.
std::string post_processor_for(TrainingObjective objective) {
  if (objective == TrainingObjective::next_token) return "null";
  if (objective == TrainingObjective::masked_token)
    return R"({"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]})";
  const std::string end = R"({"SpecialToken": {"id": "</s>", "type_id": 0}})";
  const auto text = [](char name) {
    return fmt::format(R"({{"Sequence": {{"id": "{}", "type_id": 0}}}})", name);
  };
  return Members()
      .text("type", "TemplateProcessing")
      .raw("single", fmt::format("[{}, {}]", text('A'), end))
      .raw("pair", fmt::format("[{}, {}, {}]", text('A'), text('B'), end))
      .raw("special_tokens", R"({"</s>": {"id": "</s>", "ids": [1], "tokens": ["</s>"]}})")
      .json(" ");
}

void describe_sizes(const TrainOptions& s, Members& config) {
  const auto architecture = [&](const char* name) {
    config.raw("architectures", fmt::format(R"(["{}"])", name));
  };
  if (*s.family == "gpt2") {
    architecture("GPT2LMHeadModel");
    config.set("n_layer", s.layers)
        .set("n_head", s.heads)
        .set("n_embd", s.width)
        .set("n_inner", s.mlp_width);
    config.set("n_positions", s.context).text("activation_function", "gelu");
    config.raw("attn_pdrop", "0.0");
    for (const char* key : {"embd_pdrop", "resid_pdrop"}) config.raw(key, json_float(*s.dropout));
    return;
  }
  config.set("max_position_embeddings", s.context);
  if (*s.family == "marian") {
    architecture("MarianMTModel");
    for (const std::string side : {"encoder", "decoder"}) {
      config.set(side + "_layers", s.layers)
          .set(side + "_attention_heads", s.heads)
          .set(side + "_ffn_dim", s.mlp_width);
    }
    config.set("d_model", s.width)
        .text("activation_function", "relu")
        .raw("scale_embedding", "true");
    config.raw("dropout", json_float(*s.dropout))
        .raw("forced_eos_token_id", "null")
        .raw("is_encoder_decoder", "true");
    return;
  }
  config.set("num_hidden_layers", s.layers).set("num_attention_heads", s.heads);
  config.set("hidden_size", s.width).set("intermediate_size", s.mlp_width);
  if (*s.family == "llama") {
    architecture("LlamaForCausalLM");
    config.set("num_key_value_heads", s.kv_heads)
        .set("attention_bias", s.bias)
        .set("mlp_bias", s.bias);
  } else {
    architecture("BertForMaskedLM");
    config.raw("hidden_dropout_prob", json_float(*s.dropout))
        .raw("attention_probs_dropout_prob", "0.0");
  }
}

void describe_variation(const TrainOptions& s, Members& config) {
  const TrainOptions& usual = family_settings(*s.family);
  Members variation;
  if (s.norm != usual.norm) variation.text("norm", *s.norm);
  if (s.positions != usual.positions) variation.text("positions", *s.positions);
  if (!*s.mask && *s.family != "bert") variation.set("mask", s.mask);
  if (!*s.residuals) variation.set("residuals", s.residuals);
  config.text("model_type", variation.empty() ? *s.family : kVariedModelType);
  if (!variation.empty()) config.text("based_on", *s.family).raw("variation", variation.json(" "));
}

/// transformers would otherwise pick the tokenizer's class, and its defaults, by the model's
/// family.
void pin_tokenizer_class(const TokenizerFiles& tokenizer, ModelFiles& files) {
  Members config(tokenizer.config);
  const std::string& name = tokenizer.portable_class;
  if (!name.empty()) config.text("tokenizer_class", name);
  for (const auto& [role, piece] : tokenizer.special) {
    // A class of its own knows its defaults.
    if (name.starts_with("PreTrained") && !tokenizer.config[role].exists())
      config.text(role, piece);
  }
  files["tokenizer_config.json"] = config.json();
}

}  // namespace

TokenizerFiles borrow_tokenizer(Repository& repository, ModelFiles& files) {
  const FileFinder find = [&](const std::string& name) {
    std::optional<std::string> path = repository.find(name);
    if (path) files[name] = read_file(*path, kLargestCopiedFile);
    return path;
  };
  TokenizerFiles tokenizer =
      load_tokenizer_files(find, optional_json(repository, "config.json"), repository.name());
  pin_tokenizer_class(tokenizer, files);
  return tokenizer;
}

std::vector<std::string> special_pieces(TrainingObjective objective) {
  std::vector<std::string> pieces;
  for (const auto& role : special_roles(objective)) pieces.push_back(role.second);
  return pieces;
}

TokenizerFiles character_tokenizer(TrainingObjective objective,
                                   const std::vector<char32_t>& characters, ModelFiles& files) {
  Members config;
  config.text("tokenizer_class", "PreTrainedTokenizerFast")
      .raw("clean_up_tokenization_spaces", "false");
  config.raw("model_input_names", R"(["input_ids", "attention_mask"])");
  std::map<std::string, std::string> special;
  std::vector<std::string> added;
  std::vector<std::string> vocab;
  for (const auto& [role, piece] : special_roles(objective)) {
    config.text(role, special[role] = piece);
    added.push_back(
        fmt::format(R"({{"id": {}, "content": "{}", "special": true, "normalized": false, )"
                    R"("single_word": false, "lstrip": false, "rstrip": false}})",
                    vocab.size(), piece));
    vocab.push_back(fmt::format(R"("{}": {})", piece, vocab.size()));
  }
  for (const char32_t code : characters) {
    std::string piece;
    append_utf8(piece, code);
    vocab.push_back(fmt::format("{}: {}", json_string(piece), vocab.size()));
  }
  // The vocabulary lacks the unknown token on purpose: an unseen character is then an error.
  files["tokenizer.json"] =
      Members()
          .text("version", "1.0")
          .raw("added_tokens", "[" + join(added, ", ") + "]")
          .raw("post_processor", post_processor_for(objective))
          .raw("decoder", R"({"type": "Fuse"})")
          .raw("model",
               fmt::format(
                   R"({{"type": "BPE", "unk_token": "<unk>", "merges": [], "vocab": {{{}}}}})",
                   join(vocab, ", ")))
          .json();
  files["tokenizer_config.json"] = config.json();
  const auto parsed = [&](const std::string& name) { return Json::parse(files[name], name); };
  return {TextPipeline(parsed("tokenizer.json")), std::nullopt, parsed("tokenizer_config.json"),
          special};
}

std::optional<int> special_id(const TokenizerFiles& tokenizer,
                              std::initializer_list<const char*> roles) {
  for (const char* role : roles) {
    if (tokenizer.special.contains(role))
      return tokenizer.pipeline.find(tokenizer.special.at(role));
  }
  return std::nullopt;
}

void describe_new_model(const TrainOptions& settings, const TokenizerFiles& tokenizer,
                        ModelFiles& files) {
  const std::optional<int> end = special_id(tokenizer, {"eos_token", "sep_token"});
  std::optional<int> padding = special_id(tokenizer, {"pad_token"});
  Members tokens;
  if (*settings.family == "marian") {
    if (!end) fail(ErrorKind::invalid_argument, "pairs need a tokenizer that has an end token");
    padding = padding.value_or(*end);
    tokens.set("decoder_start_token_id", padding);
  }
  tokens.set("bos_token_id", special_id(tokenizer, {"bos_token"}))
      .set("eos_token_id", end)
      .set("pad_token_id", padding);

  Members config = tokens;
  const int vocab =
      std::max(tokenizer.pipeline.size(), tokenizer.target ? tokenizer.target->size() : 0);
  config.set("vocab_size", std::optional(vocab))
      .raw("tie_word_embeddings", settings.lesson ? "false" : "true")
      .text("dtype", "float32");
  describe_sizes(settings, config);
  describe_variation(settings, config);
  files["config.json"] = config.json();
  if (*settings.family == "marian")
    files["generation_config.json"] = tokens.set("max_length", settings.context).json();

  const std::string name = "tokenizer_config.json";
  files[name] =
      Members(Json::parse(files[name], name)).set("model_max_length", settings.context).json();
}

void describe_tuned_model(const Json& original, Repository& repository, ModelFiles& files) {
  Members config(original);
  if (original["transformers_weights"].present())
    config.text("transformers_weights", "model.safetensors");
  for (const char* key : {"dtype", "torch_dtype"}) {
    if (original[key].exists()) config.text(key, "float32");
  }
  files["config.json"] = config.json();
  if (read_blueprint(original).spec.head.kind != HeadKind::next_token) return;
  for (const char* name : {"generation_config.json", "chat_template.jinja"}) {
    if (const auto path = repository.find(name)) files[name] = read_file(*path, kLargestCopiedFile);
  }
}

void describe_classifier(const std::vector<std::string>& labels, ModelFiles& files) {
  constexpr const char* kTask = "ForSequenceClassification";
  const Json original = Json::parse(files["config.json"], "config.json");
  // Only the class's own name has the capitals that transformers wants, as in DistilBert.
  std::string name = original["architectures"].first().string_or("");
  const size_t stem = std::min({name.rfind("For"), name.rfind("LMHead"), name.rfind("Model")});
  if (stem != std::string::npos && stem > 0) {
    name = name.substr(0, stem) + kTask;
  } else {
    name = config_for_task(original, kTask)["architectures"].first().as_string();
  }
  Members by_id;
  Members by_label;
  for (size_t id = 0; id < labels.size(); ++id) {
    by_id.text(std::to_string(id), labels[id]);
    by_label.raw(labels[id], std::to_string(id));
  }
  Members config(original);
  config.raw("architectures", "[" + json_string(name) + "]")
      .text("problem_type", "single_label_classification");
  config.raw("id2label", by_id.json(" ")).raw("label2id", by_label.json(" "));
  for (const char* key :
       {"num_labels", "sentence_transformers", "sbert_ce_default_activation_function"})
    config.erase(key);
  files["config.json"] = config.json();
  files.erase("generation_config.json");
}

}  // namespace clearhead
