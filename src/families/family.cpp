#include "families/family.h"

#include <cmath>
#include <map>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {

Blueprint read_blueprint(const Json& config) {
  static const std::map<std::string, Blueprint (*)(const Json&)> families = {
      {"gpt2", read_gpt2},
  };
  const Json type = config["model_type"];
  const auto family = families.find(type.as_string());
  if (family == families.end()) {
    std::vector<std::string> known;
    known.reserve(families.size());
    for (const auto& entry : families) known.push_back(entry.first);
    type.unsupported("these architectures: " + join(known, ", "));
  }
  refuse(config, {"quantization_config", "auto_map", "pruned_heads", "add_cross_attention"});
  Blueprint blueprint = family->second(config);
  blueprint.spec.family = family->first;
  return blueprint;
}

int read_width(const Json& json, int fallback) { return json.int_or(fallback, 1, 1 << 18); }
int read_depth(const Json& json, int fallback) { return json.int_or(fallback, 1, 1024); }
int read_count(const Json& json, int fallback) { return json.int_or(fallback, 1, 1 << 24); }

float read_epsilon(const Json& json, double fallback) {
  const double epsilon = json.number_or(fallback);
  if (epsilon < 0 || epsilon > 1) json.reject("a small positive number is expected");
  return static_cast<float>(epsilon);
}

HeadShape split_heads(int width, const Json& heads, int fallback) {
  const int count = heads.int_or(fallback, 1, 1024);
  if (width % count != 0) heads.reject(fmt::format("it must divide the width, {}", width));
  if (width / count > kMaxHeadDim)
    heads.unsupported(fmt::format("heads up to {} wide", kMaxHeadDim));
  return {count, count, width / count};
}

std::vector<LayerSpec> plain_layers(int depth, HeadShape shape) {
  return {static_cast<size_t>(depth), {static_cast<float>(1 / std::sqrt(shape.dim))}};
}

Activation read_activation(const Json& json, std::string_view fallback) {
  const std::string name = json.string_or(fallback);
  if (name == "gelu" || name == "gelu_python") return Activation::gelu;
  if (name == "gelu_new" || name == "gelu_pytorch_tanh" || name == "gelu_fast") {
    return Activation::gelu_tanh;
  }
  if (name == "silu" || name == "swish") return Activation::silu;
  if (name == "relu") return Activation::relu;
  if (name == "tanh") return Activation::tanh;
  json.unsupported("gelu, gelu_new, relu, silu and tanh");
}

std::string_view read_architecture(const Json& config,
                                   std::initializer_list<std::string_view> known) {
  const std::vector<Json> names = config["architectures"].items();
  if (names.empty()) return *known.begin();
  for (const std::string_view name : known) {
    if (names[0].as_string() == name) return name;
  }
  names[0].unsupported(join({known.begin(), known.end()}, ", "));
}

void refuse(const Json& config, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (config[key].truthy()) config[key].unsupported();
  }
}

}  // namespace clearhead
