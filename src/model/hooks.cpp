#include "model/hooks.h"

#include <array>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {
namespace {

constexpr std::array kModuleNames = {"", "ln1.", "attn.", "ln2.", "mlp.", "ln_final."};
constexpr std::array kSiteNames = {"embed",   "pos_embed", "resid_pre", "scale",       "normalized",
                                   "q",       "k",         "v",         "attn_scores", "pattern",
                                   "z",       "attn_out",  "resid_mid", "pre",         "post",
                                   "mlp_out", "resid_post"};
static_assert(kModuleNames.size() == static_cast<size_t>(Module::ln_final) + 1);
static_assert(kSiteNames.size() == static_cast<size_t>(Site::resid_post) + 1);

}  // namespace

std::string HookPoint::name() const {
  return fmt::format("{}{}hook_{}", layer == kNoLayer ? "" : fmt::format("blocks.{}.", layer),
                     kModuleNames[static_cast<size_t>(module)],
                     kSiteNames[static_cast<size_t>(site)]);
}

std::vector<HookPoint> hook_points(const Spec& spec) {
  std::vector<HookPoint> points;
  int layer = HookPoint::kNoLayer;
  const auto add = [&](Module module, std::initializer_list<Site> sites) {
    for (const Site site : sites) points.push_back({layer, module, site});
  };
  add(Module::none, {Site::embed, Site::pos_embed});
  for (layer = 0; layer < spec.stack.depth(); ++layer) {
    add(Module::none, {Site::resid_pre});
    add(Module::ln1, {Site::scale, Site::normalized});
    add(Module::attn, {Site::q, Site::k, Site::v, Site::attn_scores, Site::pattern, Site::z});
    add(Module::none, {Site::attn_out, Site::resid_mid});
    add(Module::ln2, {Site::scale, Site::normalized});
    add(Module::mlp, {Site::pre, Site::post});
    add(Module::none, {Site::mlp_out, Site::resid_post});
  }
  layer = HookPoint::kNoLayer;
  add(Module::ln_final, {Site::scale, Site::normalized});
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
  const HeadShape shape = spec.stack.shape;
  switch (point.site) {
    case Site::scale: return {.width = 1};
    case Site::q:
    case Site::z: return {shape.heads, shape.dim};
    case Site::k:
    case Site::v: return {shape.kv_heads, shape.dim};
    case Site::attn_scores:
    case Site::pattern: return {.heads = shape.heads};
    case Site::pre:
    case Site::post: return {.width = spec.stack.mlp_width};
    default: return {.width = spec.width};
  }
}

}  // namespace clearhead
