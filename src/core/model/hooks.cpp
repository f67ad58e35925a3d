#include "model/hooks.h"

#include <array>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {
namespace {

constexpr std::array kModuleNames = {
    "", "embed.ln.", "ln1.", "attn.", "ln2.", "cross_attn.", "ln3.", "mlp.", "ln_final."};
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
                                   "resid_post"};
static_assert(kModuleNames.size() == static_cast<size_t>(Module::ln_final) + 1);
static_assert(kSiteNames.size() == static_cast<size_t>(Site::resid_post) + 1);

/// Lists one stack's points. It mirrors block.cpp, and a test holds the two together.
class PointLister {
 public:
  PointLister(const Spec& spec, const StackSpec& stack, std::vector<HookPoint>& points)
      : spec_(spec), stack_(stack), points_(points) {}

  void list() {
    add(Module::none, {Site::embed});
    if (spec_.positions.has_table()) add(Module::none, {Site::pos_embed});
    if (spec_.token_types > 0) add(Module::none, {Site::token_type_embed});
    if (spec_.embedding_norm) add(Module::embed_ln, {Site::scale, Site::normalized});
    for (layer_ = 0; layer_ < stack_.depth(); ++layer_) block();
    layer_ = HookPoint::kNoLayer;
    norm(Module::ln_final, NormPlacement::before);
  }

 private:
  void block() {
    add(Module::none, {Site::resid_pre});
    attention(Module::attn, Module::ln1, Site::attn_out);
    if (!spec_.parallel) add(Module::none, {Site::resid_mid});
    if (stack_.has_cross_attention()) {
      attention(Module::cross_attn, Module::ln2, Site::cross_attn_out);
      add(Module::none, {Site::resid_mid_cross});
    }
    norm(mlp_norm(stack_), NormPlacement::before);
    if (spec_.gated) add(Module::mlp, {Site::pre_linear});
    add(Module::mlp, {Site::pre, Site::post});
    add(Module::none, {Site::mlp_out});
    norm(mlp_norm(stack_), NormPlacement::after);
    add(Module::none, {Site::resid_post});
  }

  void attention(Module module, Module ln, Site out) {
    norm(ln, NormPlacement::before);
    add(module, {Site::q, Site::k, Site::v});
    if (module == Module::attn && spec_.positions.kind == PositionKind::rotary) {
      add(module, {Site::rot_q, Site::rot_k});
    }
    add(module, {Site::attn_scores, Site::pattern, Site::z, Site::result});
    add(Module::none, {out});
    norm(ln, NormPlacement::after);
  }

  void norm(Module module, NormPlacement placement) {
    if (spec_.placement == placement) add(module, {Site::scale, Site::normalized});
  }

  void add(Module module, std::initializer_list<Site> sites) {
    for (const Site site : sites) points_.push_back({layer_, module, site, stack_.side});
  }

  const Spec& spec_;
  const StackSpec& stack_;
  std::vector<HookPoint>& points_;
  int layer_ = HookPoint::kNoLayer;
};

}  // namespace

std::string HookPoint::name() const {
  constexpr std::array kSideNames = {"blocks.", "encoder.", "decoder."};
  std::string place =
      side == Side::only && layer == kNoLayer ? "" : kSideNames[static_cast<size_t>(side)];
  if (layer != kNoLayer) place += fmt::format("{}.", layer);
  return fmt::format("{}{}hook_{}", place, kModuleNames[static_cast<size_t>(module)],
                     kSiteNames[static_cast<size_t>(site)]);
}

std::vector<HookPoint> hook_points(const Spec& spec) {
  std::vector<HookPoint> points;
  if (spec.encoder) PointLister(spec, *spec.encoder, points).list();
  PointLister(spec, spec.stack, points).list();
  return points;
}

std::vector<HookPoint> match_hook_points(const Spec& spec, const std::string& pattern) {
  std::vector<HookPoint> matches;
  std::vector<std::string> names;
  for (const HookPoint point : hook_points(spec)) {
    names.push_back(point.name());
    if (matches_glob(pattern, names.back())) matches.push_back(point);
  }
  if (matches.empty()) {
    fail(ErrorKind::invalid_argument, "no hook point matches {}; the nearest is \"{}\"",
         quote(pattern), nearest(pattern, names));
  }
  return matches;
}

HookShape hook_shape(const Spec& spec, HookPoint point) {
  const StackSpec& stack = spec.stack_on(point.side);
  const HeadShape shape = stack.shape;
  switch (point.site) {
    case Site::scale: return {.width = 1};
    case Site::q:
    case Site::rot_q:
    case Site::z: return {shape.heads, shape.dim};
    case Site::k:
    case Site::rot_k:
    case Site::v: return {shape.kv_heads, shape.dim};
    case Site::result: return {shape.heads, spec.width};
    case Site::attn_scores:
    case Site::pattern: return {.heads = shape.heads};
    case Site::pre:
    case Site::pre_linear:
    case Site::post: return {.width = stack.mlp_width};
    default: return {.width = spec.width};
  }
}

}  // namespace clearhead
