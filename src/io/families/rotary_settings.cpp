#include "families/rotary_settings.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "families/family.h"
#include "model/positions.h"

namespace clearhead {
namespace {

/// Reads the ways in which a model's frequencies are stretched for longer texts.
class RotaryReader {
 public:
  RotaryReader(const Json& config, const Json& settings, double base, int dims, int context)
      : config_(config),
        settings_(settings),
        base_(read_positive(settings["rope_theta"], base)),
        context_(context),
        spec_{rotary_frequencies(base_, dims)} {
    if (dims >= 2 && dims % 2 == 0) return;
    fail(ErrorKind::unsupported,
         "{}: rotary positions rotate pairs, but would cover {} of a head's elements",
         config.source(), dims);
  }

  RotarySpec read() && {
    const Json type = settings_["rope_type"].otherwise(settings_["type"]);
    const std::string name = type.string_or("default");
    if (name == "longrope" || (is_phi() && (name == "su" || name == "yarn"))) {
      read_longrope();
    } else if (name == "linear") {
      const auto factor = static_cast<float>(read_positive(settings_["factor"]));
      for (float& frequency : spec_.frequencies) frequency /= factor;
    } else if (name == "llama3") {
      read_llama3();
    } else if (name == "yarn") {
      read_yarn();
    } else if (name == "dynamic") {
      spec_.short_length = context_;
      spec_.dynamic_base = base_;
      spec_.dynamic_factor = read_positive(settings_["factor"]);
      spec_.reach = spec_.dynamic_factor * context_;
    } else if (name != "default") {
      type.unsupported("default, linear, dynamic, yarn, longrope and llama3");
    }
    return std::move(spec_);
  }

 private:
  [[nodiscard]] bool is_phi() const { return config_["model_type"].string_or("") == "phi3"; }

  /// The context before it was stretched.
  [[nodiscard]] int trained() const {
    const char* key = "original_max_position_embeddings";
    return is_phi() ? config_[key].int_or(4096, 2)
                    : config_[key].otherwise(settings_[key]).int_or(context_, 2);
  }
  [[nodiscard]] double factor() const {
    return read_positive(settings_["factor"], static_cast<double>(context_) / trained());
  }

  /// Each pair keeps a share of its frequency, and has the rest slowed by `factor`.
  void blend(double factor, FunctionRef<double(int pair)> kept_share) {
    for (int pair = 0; pair < std::ssize(spec_.frequencies); ++pair) {
      const double kept = std::clamp(kept_share(pair), 0.0, 1.0);
      float& frequency = spec_.frequencies[pair];
      frequency = static_cast<float>(kept * frequency + (1 - kept) * frequency / factor);
    }
  }

  /// Slows the slow pairs, leaves the fast ones, and blends the two in between.
  void read_llama3() {
    const double low = read_positive(settings_["low_freq_factor"]);
    const double high = read_positive(settings_["high_freq_factor"]);
    if (high <= low) settings_["high_freq_factor"].reject("it must exceed low_freq_factor");
    blend(read_positive(settings_["factor"]), [&](int pair) {
      const double cycles = trained() * double{spec_.frequencies[pair]} / (2 * std::numbers::pi);
      return (cycles - low) / (high - low);
    });
  }

  /// YaRN (Peng et al. 2023) blends by the pair's index, and sharpens the scores.
  void read_yarn() {
    if (base_ <= 1) settings_["rope_theta"].reject("YaRN needs a base above 1");
    const auto pairs = static_cast<double>(spec_.frequencies.size());
    const auto setting = [&](const char* key, double fallback) {
      return settings_[key].truthy() ? read_positive(settings_[key]) : fallback;
    };
    const auto pair_with = [&](double cycles) {
      return pairs * std::log(trained() / (2 * std::numbers::pi * cycles)) / std::log(base_);
    };
    const bool rounds = rotary_settings(config_)["truncate"].bool_or(true);
    double low = pair_with(setting("beta_fast", 32));
    double high = pair_with(setting("beta_slow", 1));
    low = std::max(rounds ? std::floor(low) : low, 0.0);
    high = std::min(rounds ? std::ceil(high) : high, 2 * pairs - 1);
    blend(factor(), [&](int pair) { return 1 - (pair - low) / (high == low ? 1e-3 : high - low); });

    spec_.reach = factor() * trained();
    const auto growth = [&](double weight) {
      return 1 + 0.1 * weight * std::log(std::max(factor(), 1.0));
    };
    const bool is_ratio = settings_["mscale"].truthy() && settings_["mscale_all_dim"].truthy();
    set_scale(is_ratio ? growth(setting("mscale", 1)) / growth(setting("mscale_all_dim", 1))
                       : growth(1));
  }

  /// LongRoPE (Ding et al. 2024) has a factor for each pair, in short texts and in long ones.
  void read_longrope() {
    const auto slowed = [&](const Json& list) {
      const std::vector<Json> factors = list.items();
      std::vector<float> frequencies = spec_.frequencies;
      if (factors.size() != frequencies.size())
        list.reject(fmt::format("it must have {} numbers", frequencies.size()));
      for (size_t i = 0; i < factors.size(); ++i)
        frequencies[i] /= static_cast<float>(read_positive(factors[i]));
      return frequencies;
    };
    spec_.short_length = trained();
    spec_.long_frequencies = slowed(settings_["long_factor"]);
    spec_.frequencies = slowed(settings_["short_factor"]);
    set_scale(factor() <= 1 ? 1 : std::sqrt(1 + std::log(factor()) / std::log(trained())));
  }

  void set_scale(double usual) {
    spec_.scale = static_cast<float>(read_positive(settings_["attention_factor"], usual));
  }

  const Json& config_;
  const Json& settings_;
  double base_;
  int context_;
  RotarySpec spec_;
};

}  // namespace

Json rotary_settings(const Json& config) {
  return config["rope_scaling"].otherwise(config["rope_parameters"]);
}

RotarySpec read_rotary(const Json& config, double base, int dims, int context) {
  const Json settings = rotary_settings(config);
  refuse(settings, {"full_attention", "sliding_attention"});
  return RotaryReader(config, settings, base, dims, context).read();
}

void set_rotary_by_layer(const Json& config, Spec& spec, const std::vector<bool>& sliding,
                         RotaryByLayer defaults) {
  const Json by_type = config["rope_parameters"];
  const Json scaling = config["rope_scaling"];
  refuse(scaling, {"full_attention", "sliding_attention"});
  by_type.for_each_member([](const std::string& key, const Json& value) {
    if (key != "full_attention" && key != "sliding_attention")
      value.unsupported("settings under full_attention and sliding_attention in this family");
  });
  const auto read = [&](const Json& own, bool scaled, double base) {
    const Json settings = scaled ? scaling.otherwise(own) : own;
    const Json share = settings["partial_rotary_factor"].otherwise(config["partial_rotary_factor"]);
    if (share.number_or(1) != 1) share.unsupported("1 in this family");
    return RotaryReader(config, settings, read_positive(own["rope_theta"], base),
                        spec.stack.shape.dim, spec.context)
        .read();
  };
  const RotarySpec full = read(by_type["full_attention"], true, defaults.full_base);
  const RotarySpec local =
      read(by_type["sliding_attention"], defaults.scales_sliding, defaults.sliding_base);
  if (local.short_length > 0 && full.short_length > 0 &&
      (local.short_length != full.short_length || local.dynamic_factor != full.dynamic_factor))
    by_type.unsupported("one way of scaling by a text's length");
  for (int i = 0; i < spec.stack.depth(); ++i)
    spec.stack.layers[i].attention.rotary = sliding[i] ? local : full;
}

}  // namespace clearhead
