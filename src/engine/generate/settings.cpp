#include "generate/settings.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/error.h"
#include "base/utf8.h"
#include "grammar/grammar_builder.h"
#include "loaded/loaded_model.h"

namespace clearhead {
namespace {

constexpr int kDefaultTopK = 50;   // As in transformers.
constexpr double kMaxShift = 100;  // Of a logit: enough to ban a token, or to force it.

template <typename Number>
Number in_range(const char* name, Number value, Number min, Number max) {
  if (value >= min && value <= max) return value;
  fail(ErrorKind::invalid_argument, "{} is {}, but must be from {} to {}", name, value, min, max);
}

/// Settings that would change the text, and that clearhead does not implement.
void refuse_unsupported(const Json& config) {
  for (const char* key :
       {"penalty_alpha", "epsilon_cutoff", "eta_cutoff", "top_h", "diversity_penalty",
        "encoder_no_repeat_ngram_size", "force_words_ids", "constraints", "sequence_bias",
        "forced_decoder_ids", "begin_suppress_tokens", "exponential_decay_length_penalty",
        "dola_layers", "watermarking_config", "token_healing"}) {
    if (config[key].truthy()) config[key].unsupported();
  }
  for (const char* key :
       {"num_beam_groups", "typical_p", "guidance_scale", "encoder_repetition_penalty"}) {
    if (config[key].number_or(1) != 1) config[key].unsupported("1");
  }
}

bool asks_to_sample(const GenerateOptions& options) {
  return options.temperature || options.top_k || options.top_p || options.min_p;
}

BeamSettings resolve_beams(const Json& config, const GenerateOptions& options) {
  constexpr int kMaxBeams = 256;
  const int count =
      options.beams.value_or(asks_to_sample(options) ? 1 : config["num_beams"].int_or(1));
  const double penalty = options.length_penalty.value_or(config["length_penalty"].number_or(1));
  BeamSettings beams{.count = in_range("beams", count, 1, kMaxBeams),
                     .length_penalty = in_range("length_penalty", penalty, -10.0, 10.0),
                     .renormalize = config["renormalize_logits"].bool_or(false)};
  if (const Json early = config["early_stopping"]; early.is_string()) {
    if (early.as_string() != "never") early.unsupported("true, false and never");
    beams.patience = BeamSettings::Patience::full;
  } else if (early.bool_or(false)) {
    beams.patience = BeamSettings::Patience::none;
  }
  return beams;
}

SamplingSettings resolve_sampling(const Json& config, const GenerateOptions& options) {
  const bool by_default = config["do_sample"].bool_or(false) && options.beams.value_or(1) == 1;
  if (!by_default && !asks_to_sample(options)) return {};
  const double temperature = options.temperature.value_or(config["temperature"].number_or(1));
  const int top_k = options.top_k.value_or(config["top_k"].int_or(kDefaultTopK));
  const double top_p = options.top_p.value_or(config["top_p"].number_or(1));
  const double min_p = options.min_p.value_or(config["min_p"].number_or(0));
  return {.temperature = in_range("temperature", temperature, 0.0, 1e6),
          .top_k = in_range("top_k", top_k, 0, Json::kIntMax),
          .top_p = in_range("top_p", top_p, 0.0, 1.0),
          .min_p = in_range("min_p", min_p, 0.0, 1.0),
          .seed = options.seed ? *options.seed : std::random_device()()};
}

std::vector<std::string> resolve_stop_strings(const Json& config, const GenerateOptions& options) {
  std::vector<std::string> strings = options.stop;
  if (config.is_string()) {
    strings.push_back(config.as_string());
  } else {
    for (const Json& item : config.items()) strings.push_back(item.as_string());
  }
  for (const std::string& text : strings) {
    if (text.empty()) fail(ErrorKind::invalid_argument, "a stop string is empty");
    require_utf8(text, "a stop string");
  }
  return strings;
}

}  // namespace

GenerationSettings resolve_settings(const Json& config, const GenerateOptions& options, int vocab,
                                    int prompt_tokens, int fallback_tokens) {
  refuse_unsupported(config);
  GenerationSettings settings;
  const int room = config["max_length"].int_or(0) - prompt_tokens;
  const int max_tokens = options.max_tokens.value_or(
      config["max_new_tokens"].int_or(room > 0 ? room : fallback_tokens));
  settings.max_tokens = in_range("max_tokens", max_tokens, 0, Json::kIntMax);
  settings.min_tokens = options.min_tokens.value_or(
      config["min_new_tokens"].int_or(config["min_length"].int_or(0) - prompt_tokens));

  // Small test models often keep a default end token that lies outside their vocabulary.
  settings.end_tokens = config["eos_token_id"].as_ints();
  std::erase_if(settings.end_tokens, [&](int id) { return id >= vocab; });
  settings.stop_at_end_token = !options.ignore_eos;
  settings.stop_strings = resolve_stop_strings(config["stop_strings"], options);
  settings.show_special = options.show_special;

  const double penalty =
      options.repetition_penalty.value_or(config["repetition_penalty"].number_or(1));
  settings.repetition_penalty =
      static_cast<float>(in_range("repetition_penalty", penalty, 1e-3, 1e3));
  settings.presence_penalty = static_cast<float>(
      in_range("presence_penalty", options.presence_penalty, -kMaxShift, kMaxShift));
  settings.frequency_penalty = static_cast<float>(
      in_range("frequency_penalty", options.frequency_penalty, -kMaxShift, kMaxShift));
  for (const auto& [id, bias] : options.logit_bias) {
    settings.biases.emplace_back(in_range("a token id in logit_bias", id, 0, vocab - 1),
                                 in_range("a bias in logit_bias", bias, -kMaxShift, kMaxShift));
  }
  settings.no_repeat_ngram = in_range(
      "no_repeat_ngram", options.no_repeat_ngram.value_or(config["no_repeat_ngram_size"].int_or(0)),
      0, Json::kIntMax);
  for (const Json& words : config["bad_words_ids"].items()) {
    const std::vector<int> ids = words.as_ints(0, vocab - 1);
    const bool ends_text = ids.size() == 1 && std::ranges::count(settings.end_tokens, ids[0]) > 0;
    if (!ids.empty() && !ends_text) settings.banned.push_back(ids);
  }
  for (const int id : config["suppress_tokens"].as_ints(0, vocab - 1)) {
    settings.banned.push_back({id});
  }
  if (config["forced_bos_token_id"].present()) {
    settings.forced_first = config["forced_bos_token_id"].as_int(0, vocab - 1);
  }
  settings.forced_last = config["forced_eos_token_id"].as_ints(0, vocab - 1);
  settings.sampling = resolve_sampling(config, options);
  settings.beams = resolve_beams(config, options);
  if (settings.beams.count > 1 && settings.sampling.temperature > 0) {
    fail(ErrorKind::unsupported,
         "a beam search cannot also sample; give only `beams` or only `temperature`");
  }
  return settings;
}

std::shared_ptr<const grammar::Grammar> compile_json_schema(const GenerateOptions& options) {
  if (options.json_schema.empty()) return nullptr;
  if (options.beams.value_or(1) > 1)
    fail(ErrorKind::unsupported, "a beam search cannot keep to a schema; leave out `beams`");
  try {
    return grammar::compile_schema(Json::parse_in_order(options.json_schema, "the schema"));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::bad_file) throw;
    throw Error(ErrorKind::invalid_argument, error.what());
  }
}

void constrain(GenerationSettings& settings, const LoadedModel& model,
               std::shared_ptr<const grammar::Grammar> grammar) {
  if (grammar == nullptr) return;
  settings.grammar = std::move(grammar);
  settings.trie = &model.require_tokenizer().trie();
  settings.beams.count = 1;
}

}  // namespace clearhead
