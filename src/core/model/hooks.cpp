#include "model/hooks.h"

#include <array>

#include "base/error.h"
#include "base/string_util.h"
#include "model/block.h"
#include "model/weight_list.h"
#include "ops/reference.h"

namespace clearhead {
namespace {

constexpr std::array kModuleNames = {"",     "embed.ln",   "ln1",      "ln2",
                                     "ln3",  "ln1_post",   "ln2_post", "ln3_post",
                                     "attn", "cross_attn", "mlp",      "ln_final"};
constexpr std::array kSiteNames = {"embed",
                                   "pos_embed",
                                   "token_type_embed",
                                   "resid_pre",
                                   "scale",
                                   "normalized",
                                   "q",
                                   "k",
                                   "v",
                                   "rot_q",
                                   "rot_k",
                                   "attn_scores",
                                   "pattern",
                                   "z",
                                   "result",
                                   "attn_out",
                                   "resid_mid",
                                   "cross_attn_out",
                                   "resid_mid_cross",
                                   "pre",
                                   "pre_linear",
                                   "post",
                                   "mlp_out",
                                   "resid_post",
                                   "q_input",
                                   "k_input",
                                   "v_input",
                                   "mlp_in",
                                   "router_logits",
                                   "expert_weights"};
static_assert(kModuleNames.size() == static_cast<size_t>(Module::ln_final) + 1);
static_assert(kSiteNames.size() == static_cast<size_t>(Site::expert_weights) + 1);
constexpr std::string_view kFeaturesName = ".hook_sae_acts_post";

bool asks_by_name(std::string_view pattern) {
  return pattern.ends_with("_input") || pattern.ends_with("mlp_in") ||
         pattern.ends_with("sae_acts_post");
}

}  // namespace

const char* name_of(Module module) { return kModuleNames[static_cast<size_t>(module)]; }

std::string place_name(Side side, int layer) {
  constexpr std::array kSideNames = {"blocks.", "encoder.", "decoder."};
  const char* stack = kSideNames[static_cast<size_t>(side)];
  if (layer != HookPoint::kNoLayer) return fmt::format("{}{}.", stack, layer);
  return side == Side::only ? "" : stack;
}

std::string HookPoint::name() const {
  return fmt::format("{}{}{}hook_{}{}", place_name(side, layer), name_of(module),
                     module == Module::none ? "" : ".", kSiteNames[static_cast<size_t>(site)],
                     features > 0 ? kFeaturesName : "");
}

SublayerHooks sublayer_hooks(const LayerSpec& layer, size_t index) {
  constexpr std::array kNorms = {Module::ln1, Module::ln2, Module::ln3};
  constexpr std::array kOutputNorms = {Module::ln1_post, Module::ln2_post, Module::ln3_post};
  SublayerHooks hooks{kNorms.at(index), Module::mlp, kOutputNorms.at(index), Site::mlp_out,
                      Site::resid_mid};
  if (layer.sublayers[index].mixer == Mixer::attention) {
    hooks.mixer = Module::attn;
    hooks.output = Site::attn_out;
  } else if (layer.sublayers[index].mixer == Mixer::cross_attention) {
    hooks.mixer = Module::cross_attn;
    hooks.output = Site::cross_attn_out;
    hooks.stream = Site::resid_mid_cross;
  }
  if (index + 1 == layer.sublayers.size()) {
    hooks.stream = Site::resid_post;
  } else if (layer.sublayers[index + 1].parallel) {
    hooks.stream.reset();
  }
  return hooks;
}

// A dry run, of no tokens through no weights, so the list cannot differ from what the block does.
std::vector<HookPoint> hook_points(const Spec& spec, bool on_request_too) {
  static const std::unique_ptr<Backend> backend = make_reference_backend();
  Weights weights;
  (void)list_weights(spec, weights);
  std::vector<HookPoint> points;
  Context context(*backend);
  context.passed_points = &points;
  const auto run = [&](const StackSpec& stack) {
    Pass pass(*backend, spec, stack, weights.of(stack), context, {});
    run_stack(pass, weights.of(stack));
  };
  if (spec.encoder) run(*spec.encoder);
  run(spec.stack);
  if (!on_request_too) std::erase_if(points, std::mem_fn(&HookPoint::is_on_request));
  return points;
}

HookNames::HookNames(const Spec& spec, std::span<const HookPoint> features)
    : points_(hook_points(spec, true)) {
  points_.insert(points_.end(), features.begin(), features.end());
  for (const HookPoint point : points_) names_.push_back(point.name());
}

std::vector<HookPoint> HookNames::match(const std::string& pattern) const {
  std::vector<HookPoint> matches;
  for (size_t i = 0; i < points_.size(); ++i) {
    if (points_[i].is_on_request() && !asks_by_name(pattern)) continue;
    if (matches_glob(pattern, names_[i])) matches.push_back(points_[i]);
  }
  if (matches.empty() && pattern.ends_with(kFeaturesName)) {
    fail(ErrorKind::invalid_argument,
         "{} exists only while its autoencoder is spliced in; add splice(sae) to the edits",
         quote(pattern));
  }
  if (matches.empty()) {
    fail(ErrorKind::invalid_argument, "no hook point matches {}; the nearest is \"{}\"",
         quote(pattern), nearest(pattern, names_));
  }
  return matches;
}

HookShape hook_shape(const Spec& spec, HookPoint point) {
  const StackSpec& stack = spec.stack_on(point.side);
  const HeadShape shape = stack.shape;
  if (point.features > 0) return {.width = point.features};
  switch (point.site) {
    case Site::scale: return {.width = 1};
    case Site::q:
    case Site::rot_q:
    case Site::z: return {shape.heads, shape.dim};
    case Site::k:
    case Site::rot_k:
    case Site::v: return {shape.kv_heads, shape.dim};
    case Site::q_input:
    case Site::result: return {shape.heads, spec.width};
    case Site::k_input:
    case Site::v_input: return {shape.kv_heads, spec.width};
    case Site::attn_scores:
    case Site::pattern: return {.heads = shape.heads};
    case Site::pre:
    case Site::pre_linear:
    case Site::post: return {.width = stack.layers[point.layer].mlp.neurons()};
    case Site::router_logits:
    case Site::expert_weights: return {.width = stack.layers[point.layer].mlp.experts.count};
    default: return {.width = spec.width};
  }
}

void Probe::serve(const Operations& operations, const Slice& slice) {
  visit(operations, slice);
  if (operations.tape() != nullptr && !passes_gradient()) operations.tape()->cut();
  record_gradient(operations, slice);
}

void Probe::replay(const Operations& operations, const Slice& slice) {
  edits() ? visit(operations, slice) : record_gradient(operations, slice);
}

void Probe::record_gradient(const Operations& operations, const Slice& slice) {
  if (operations.tape() == nullptr || edits()) return;
  operations.tape()->record([this, operations, slice] {
    Slice gradient = slice;
    gradient.values = operations.tape()->gradient(slice.values);
    visit_gradient(operations.backend(), gradient);
  });
}

}  // namespace clearhead
