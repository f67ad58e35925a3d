#include "adapters/adapter_tensors.h"

#include <algorithm>

#include "base/error.h"
#include "base/string_util.h"
#include "families/tensor_names.h"

namespace clearhead {
namespace {

constexpr std::string_view kPeftPrefix = "base_model.model.";

/// No result of clearhead's depends on these, unless its family reads them.
bool is_never_run(const std::string& name) {
  return std::ranges::any_of(split(name, '.'), [](std::string_view part) {
    return part == "pooler" || part == "seq_relationship" || part == "vision_tower" ||
           part == "multi_modal_projector";
  });
}

/// An encoder-decoder's stacks have embedding modules of their own, which are tied to this one.
bool is_shared_table(const std::string& module) { return ("." + module).ends_with(".shared"); }

}  // namespace

AdapterTensors::AdapterTensors(TensorIndex file, const LoraConfig& config, ModelTensors model,
                               std::string adapter_name, std::string base_name)
    : config_(config),
      model_(std::move(model)),
      adapter_name_(std::move(adapter_name)),
      base_name_(std::move(base_name)) {
  remove_wrapper_names(file, adapter_name_);
  for (const auto& entry : file) add(entry.second);
  if (changes_.empty()) {
    fail(ErrorKind::bad_file, "the adapter {} has no tensor that would change {}; save it again",
         adapter_name_, base_name_);
  }
}

void AdapterTensors::misfit(const std::string& why) const {
  fail(ErrorKind::bad_file,
       "the adapter {} does not fit {}: {}; use the model and the task that it was trained for",
       adapter_name_, base_name_, why);
}

/// The model's tensor of that name, for which the adapter holds `tensor`. Null if it is never run.
const ModelTensors::Tensor* AdapterTensors::place(const StoredTensor& tensor,
                                                  const std::string& name) {
  if (const Tensor* found = model_.find(name)) return found;
  if (!is_never_run(name)) {
    const std::string& headless = model_.blueprint().headless;
    misfit(fmt::format("it has {}, but the model has no {}{}", quote(tensor.name), quote(name),
                       headless.empty() ? "" : ", as it " + headless));
  }
  unused_.push_back(tensor.name);
  return nullptr;
}

void AdapterTensors::add(const StoredTensor& tensor) {
  tensor.require_floats();
  std::string name =
      tensor.name.substr(tensor.name.starts_with(kPeftPrefix) ? kPeftPrefix.size() : 0);
  if (add_factor(tensor, name)) return;

  const auto unwrap = [&](std::string_view wrapper) {
    const size_t size = name.size();
    name = replace_all(name, fmt::format(".{}.", wrapper), ".");
    return name.size() < size;
  };
  const bool is_original = unwrap("base_layer") || unwrap("original_module");
  const bool is_copy = unwrap("modules_to_save");
  const Tensor* target = place(tensor, name);
  if (target == nullptr) return;
  const std::string module = name.substr(0, name.rfind('.'));
  const bool copied = is_copy || (!is_original && config_.copies(module));
  if (copied && is_shared_table(module))
    misfit(fmt::format("it has a copy of {}, which the forward pass does not use", quote(module)));
  Change& change = changes_[target->name];
  (copied ? change.copy : change.original) = tensor;
}

/// False if the name is not that of a factor.
bool AdapterTensors::add_factor(const StoredTensor& tensor, const std::string& name) {
  static const std::vector<std::pair<std::string_view, Optional Change::*>> endings = {
      {".lora_A.weight", &Change::a},
      {".lora_B.weight", &Change::b},
      {".lora_embedding_A", &Change::a},
      {".lora_embedding_B", &Change::b},
      {".lora_magnitude_vector", &Change::magnitude},
      {".lora_magnitude_vector.weight", &Change::magnitude},
  };
  const auto known = std::ranges::find_if(
      endings, [&](const auto& ending) { return name.ends_with(ending.first); });
  if (known == endings.end()) return false;
  const std::string module = name.substr(0, name.size() - known->first.size());
  const Tensor* target = place(tensor, module + ".weight");
  if (target == nullptr) return true;

  const bool for_table = known->first.starts_with(".lora_embedding");
  if (target->shape.size() != 2 ||
      (known->second != &Change::magnitude && for_table != target->is_table)) {
    misfit(fmt::format("{} is for another kind of layer", quote(tensor.name)));
  }
  // PEFT never calls the first. It looks up the second's update by token, and not by position.
  if (is_shared_table(module) || module.ends_with("embed_positions")) {
    fail(ErrorKind::unsupported,
         "the adapter {} changes {}, where PEFT's forward pass differs from merged weights; train "
         "it without that module",
         adapter_name_, quote(module));
  }
  Change& change = changes_[target->name];
  if (change.*known->second) {
    fail(ErrorKind::bad_file, "the adapter {} has the tensor {} twice, under two names",
         adapter_name_, quote(name));
  }
  change.module = module;
  change.*known->second = tensor;
  return true;
}

std::optional<uint64_t> AdapterTensors::saved_rows(Role role) const {
  for (const Tensor& tensor : model_.all()) {
    const auto found = changes_.find(tensor.name);
    const bool wanted = tensor.role == role || (role == Role::tokens && tensor.tied);
    if (!wanted || found == changes_.end()) continue;
    const Optional& saved = found->second.copy ? found->second.copy : found->second.original;
    if (saved && saved->shape.size() == 2) return saved->shape[0];
  }
  return std::nullopt;
}

void AdapterTensors::check_shape(const Optional& tensor, const std::vector<uint64_t>& shape) const {
  if (!tensor || tensor->shape == shape) return;
  misfit(fmt::format("{} has shape {}, but the configs imply {}", quote(tensor->name),
                     format_shape(tensor->shape), format_shape(shape)));
}

void AdapterTensors::check_factors(const Tensor& tensor, const Change& change) const {
  const char* lacked = !change.a                                  ? "lora_A"
                       : !change.b                                ? "lora_B"
                       : !change.magnitude && config_.uses_dora() ? "lora_magnitude_vector"
                                                                  : nullptr;
  if (lacked != nullptr) {
    fail(ErrorKind::bad_file, "the adapter {} lacks the {} of {}; save it again", adapter_name_,
         lacked, quote(change.module));
  }
  if (change.magnitude && !config_.uses_dora()) {
    fail(ErrorKind::bad_file, "the adapter {} has {}, but use_dora is off in its config",
         adapter_name_, quote(change.magnitude->name));
  }
  const uint64_t rank = config_.rank(change.module);
  const uint64_t outputs = tensor.shape[tensor.transposed ? 1 : 0];
  const uint64_t inputs = tensor.shape[tensor.transposed ? 0 : 1];
  check_shape(change.a, {rank, inputs});
  check_shape(change.b, {outputs, rank});
  check_shape(change.magnitude, {outputs});
}

void AdapterTensors::check_shapes() const {
  for (const auto& [name, change] : changes_) {
    const Tensor& tensor = *model_.find(name);
    check_shape(change.original, tensor.shape);
    check_shape(change.copy, tensor.shape);
    if (!change.module.empty()) check_factors(tensor, change);
  }
  if (config_.chooses_layers()) return;
  // A shallower model's adapter has the right shapes, but stops short.
  const Blueprint& blueprint = model_.blueprint();
  const std::string last = std::to_string(blueprint.spec.stack.depth() - 1);
  for (const Binding& binding : blueprint.stack) {
    const auto first = changes_.find(replace_all(binding.name, "{}", "0") + ".weight");
    const std::string name = replace_all(binding.name, "{}", last) + ".weight";
    if (first != changes_.end() && first->second.a && model_.find(name) != nullptr &&
        !changes_.contains(name)) {
      misfit(fmt::format("it was made for fewer layers, and has nothing for {}", quote(name)));
    }
  }
}

/// The parameter that a tied tensor shares, which any of the others may hold.
const StoredTensor* AdapterTensors::tied_value(const Tensor& tensor,
                                               const TensorIndex& base) const {
  const StoredTensor* value = model_.stored(tensor, base);
  for (const Tensor& other : model_.all()) {
    if (!other.tied) continue;
    const auto change = changes_.find(other.name);
    if (change != changes_.end() && change->second.original) return &*change->second.original;
    if (value == nullptr) value = model_.stored(other, base);
  }
  return value;
}

void AdapterTensors::apply(TensorIndex& tensors) const {
  const TensorIndex base = tensors;
  // An update or a copy changes one module, so those that were tied to it need their own values.
  const bool unties = std::ranges::any_of(
      changes_, [&](const auto& change) { return model_.find(change.first)->tied; });
  for (const Tensor& tensor : model_.all()) {
    const auto found = changes_.find(tensor.name);
    if (found == changes_.end() && !(tensor.tied && unties)) continue;
    const Change change = found == changes_.end() ? Change() : found->second;
    const StoredTensor* weight = change.copy       ? &*change.copy
                                 : change.original ? &*change.original
                                 : tensor.tied     ? tied_value(tensor, base)
                                                   : model_.stored(tensor, base);
    if (weight == nullptr) misfit(fmt::format("the model's weights lack {}", quote(tensor.name)));
    if (weight->shape != tensor.shape) {
      misfit(fmt::format("the model's {} has shape {}, but the adapter needs {}",
                         quote(tensor.name), format_shape(weight->shape),
                         format_shape(tensor.shape)));
    }
    if (!change.a || !change.b) {
      model_.store(tensor, *weight, tensors);
      continue;
    }
    const LoraUpdate update{*change.a, *change.b, change.magnitude, config_.scale(change.module),
                            tensor.transposed};
    model_.store(tensor, merge_lora(*weight, update), tensors);
  }
}

}  // namespace clearhead
