#include "train/lora.h"

#include <algorithm>
#include <cmath>

#include "adapters/lora_merge.h"
#include "adapters/model_tensors.h"
#include "base/error.h"
#include "base/string_util.h"
#include "families/loader.h"
#include "train/classifier_head.h"

namespace clearhead {
namespace {

constexpr const char* kInsidePeft = "base_model.model.";

bool is_adapted(Role role) {
  constexpr std::array kRoles = {Role::qkv,         Role::query,      Role::attention_output,
                                 Role::cross_query, Role::cross_key,  Role::cross_output,
                                 Role::mlp_up,      Role::mlp_linear, Role::mlp_down};
  return std::ranges::count(kRoles, role) > 0;
}

std::string module_of(const std::string& tensor) { return tensor.substr(0, tensor.rfind('.')); }
std::string factor_name(const std::string& module, char which) {
  return fmt::format("{}{}.lora_{}.weight", kInsidePeft, module, which);
}

/// What follows the last number in a module's name, as "self_attn.q_proj". PEFT matches by that.
std::string within_layer(const std::string& module) {
  std::vector<std::string> parts;
  for (const std::string_view part : split(module, '.'))
    parse_integer(part) ? parts.clear() : parts.push_back(std::string(part));
  return join(parts, ".");
}

std::string json_list(const std::set<std::string>& names) {
  std::vector<std::string> quoted(names.size());
  std::ranges::transform(names, quoted.begin(), json_string);
  return names.empty() ? "null" : "[" + join(quoted, ", ") + "]";
}

}  // namespace

Lora::Lora(const Transformer& base, const Json& config, const TrainOptions& settings)
    : config_(config),
      blueprint_(read_blueprint(config, Names::as_transformers)),
      rank_(*settings.lora),
      alpha_(*settings.lora_alpha),
      weights_(base.weights()),
      model_(attach(base, RandomKey(*settings.seed).named("lora"))) {
  const ModelTensors stored(config);
  for (const std::string& module : modules_) {
    if (stored.find(module + ".weight") != nullptr) continue;
    fail(ErrorKind::unsupported,
         "this GGUF file lays out {} in another way than an adapter would; use the model that it "
         "was made from",
         quote(module));
  }
}

Transformer Lora::attach(const Transformer& base, RandomKey key) {
  Arena arena = base.backend().make_arena();
  std::map<const Matrix*, LinearWeights*> layers;
  for (const ListedWeight& weight : list_weights(blueprint_.spec, weights_)) {
    if (weight.linear != nullptr) layers[&weight.linear->matrix] = weight.linear;
  }
  for (Slot& slot : plan_weights(blueprint_, weights_)) {
    for (Wanted& part : slot.parts) part.name = full_tensor_name(blueprint_, slot.role, part.name);
    if (slot.matrix != nullptr && is_adapted(slot.role)) {
      LowRank& adapter =
          adapters_.emplace_back(LowRank{.scale = static_cast<float>(alpha_ / rank_)});
      add_factors(slot, adapter, base.backend(), arena, key);
      layers.at(slot.matrix)->adapter = &adapter;
    } else if (slot.role >= Role::head_hidden && blueprint_.spec.head.kind == HeadKind::labels) {
      head_tensors_.insert(slot.parts[0].name);
      slot.parts[0].name.insert(0, kInsidePeft);
      slots_.push_back(slot);
    }
  }
  return base.with_weights(base.spec(), weights_, std::move(arena));
}

void Lora::add_factors(const Slot& slot, LowRank& adapter, const Backend& backend, Arena& arena,
                       RandomKey key) {
  const auto rank = static_cast<uint64_t>(rank_);
  const int inputs = slot.matrix->inputs;
  const bool is_transposed = slot.layout == Layout::in_out;
  transposed_ |= is_transposed;
  Slot a{.role = slot.role, .matrix = &adapter.a};
  adapter.b.reserve(slot.parts.size());
  for (const Wanted& part : slot.parts) {
    const std::string& module = *modules_.insert(module_of(part.name)).first;
    const uint64_t outputs = is_transposed ? part.cols : part.rows;
    a.parts.push_back(
        {factor_name(module, 'A'), {rank, uint64_t(inputs)}, 0, rank, uint64_t(inputs)});
    const auto zeros = [&](int /*first*/, int count, float* into) {
      std::fill_n(into, count * rank, 0.0F);
    };
    Matrix& b = adapter.b.emplace_back(backend.pack(
        {.outputs = static_cast<int>(outputs), .inputs = rank_, .read = zeros}, arena));
    // Its rows lie as those of the matrix that it changes.
    slots_.push_back({.role = slot.role,
                      .parts = {{factor_name(module, 'B'),
                                 {part.shape[is_transposed ? 1 : 0], rank},
                                 part.first_row,
                                 outputs,
                                 rank}},
                      .layout = is_transposed ? Layout::out_in : slot.layout,
                      .head_dim = slot.head_dim,
                      .matrix = &b});
  }
  // Where one module holds two of the model's matrices, they share its A.
  const auto same_a = [&](const Slot& other) { return other.parts[0].name == a.parts[0].name; };
  if (const auto shared = std::ranges::find_if(slots_, same_a); shared != slots_.end()) {
    adapter.a = *shared->matrix;
    return;
  }
  const auto uniform = [&](int first, int count, float* into) {
    const RandomKey own = key.named(a.parts[0].name);
    for (int i = 0; i < count * inputs; ++i)  // Within ±1/√inputs, as in PEFT.
      into[i] = static_cast<float>((2 * own[first * inputs + i].uniform() - 1) / std::sqrt(inputs));
  };
  adapter.a = backend.pack(
      {.outputs = rank_ * static_cast<int>(a.parts.size()), .inputs = inputs, .read = uniform},
      arena);
  slots_.push_back(std::move(a));
}

std::string Lora::describe(const std::string& base_name, const std::string& revision) const {
  std::set<std::string> targets;
  for (const std::string& module : modules_) targets.insert(within_layer(module));
  std::set<std::string> saved;
  for (const std::string& name : head_tensors_)
    saved.insert(name.starts_with("classifier.") ? "classifier" : module_of(name));
  const Spec& spec = blueprint_.spec;
  const char* task = spec.head.kind == HeadKind::labels         ? R"("SEQ_CLS")"
                     : spec.head.kind == HeadKind::masked_token ? "null"
                     : spec.encoder                             ? R"("SEQ_2_SEQ_LM")"
                                                                : R"("CAUSAL_LM")";
  return fmt::format(R"({{
  "peft_type": "LORA",
  "task_type": {},
  "base_model_name_or_path": {},
  "revision": {},
  "r": {},
  "lora_alpha": {},
  "lora_dropout": 0.0,
  "bias": "none",
  "fan_in_fan_out": {},
  "target_modules": {},
  "modules_to_save": {}
}}
)",
                     task, json_string(base_name),
                     revision.empty() ? "null" : json_string(revision), rank_, alpha_, transposed_,
                     json_list(targets), json_list(saved));
}

TensorIndex Lora::merge(TensorIndex base, const TensorIndex& learned) const {
  const ModelTensors model(config_);
  for (const std::string& module : modules_) {
    const ModelTensors::Tensor& wanted = *model.find(module + ".weight");
    StoredTensor& weight = base.at(model.stored(wanted, base)->name);
    weight = merge_lora(weight,
                        {learned.at(factor_name(module, 'A')), learned.at(factor_name(module, 'B')),
                         std::nullopt, static_cast<float>(alpha_ / rank_), wanted.transposed});
  }
  for (const std::string& name : head_tensors_) base.at(name) = learned.at(kInsidePeft + name);
  std::erase_if(base, [](const auto& entry) { return is_buffer(entry.second); });
  return base;
}

}  // namespace clearhead
