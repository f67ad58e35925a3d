#include "inspect/sweep_plan.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/string_util.h"

namespace clearhead {

void SweepPlan::find_site(const Spec& spec, std::string given,
                          std::span<const HookPoint> features) {
  std::vector<HookPoint> points = hook_points(spec, true);
  points.insert(points.end(), features.begin(), features.end());
  const auto whole = std::ranges::find(points, given, &HookPoint::name);
  if (whole != points.end() && whole->layer != HookPoint::kNoLayer) {
    site = *whole;
    name = given;
    layers = {site.layer};
    return;
  }

  const std::string quoted = quote(given);
  const auto strip = [&](std::string_view prefix) {
    if (!given.starts_with(prefix)) return false;
    given.erase(0, prefix.size());
    return true;
  };
  Side side = spec.stack.side;
  if (spec.encoder && strip("encoder.")) side = Side::encoder;
  strip(spec.encoder ? "decoder." : "blocks.");
  strip("*.");
  const std::map<std::string, std::string> shorthands = {{"head", "attn.hook_z"},
                                                         {"cross.head", "cross_attn.hook_z"},
                                                         {"resid", "hook_resid_pre"},
                                                         {"mlp", "hook_mlp_out"},
                                                         {"neuron", "mlp.hook_post"}};
  if (given == "neuron") by = PatchAxis::neuron;
  if (shorthands.contains(given)) given = shorthands.at(given);

  std::vector<std::string> known = {"head", "resid", "mlp", "neuron"};
  for (const HookPoint point : points) {
    if (point.layer == HookPoint::kNoLayer || point.side != side || point.features > 0) continue;
    const std::string layer = fmt::format(".{}.", point.layer);
    known.push_back(point.name().substr(point.name().find(layer) + layer.size()));
    if (known.back() != given) continue;
    if (layers.empty()) site = point;
    name = replace_all(point.name(), layer, ".*.");
    layers.push_back(point.layer);
  }
  if (!layers.empty()) return;
  const auto longer =
      std::ranges::find_if(known, [&](const std::string& each) { return each.ends_with(given); });
  fail(ErrorKind::invalid_argument,
       "there is no site {}; a sweep takes head, resid, mlp, neuron or a hook inside the block, "
       "and the "
       "nearest is {}",
       quoted, quote(longer != known.end() ? *longer : nearest(given, known)));
}

SweepPlan::SweepPlan(const Spec& spec, const PatchOptions& options,
                     std::span<const HookPoint> features) {
  find_site(spec,
            options.by == PatchAxis::neuron && options.site == "head" ? "neuron" : options.site,
            features);
  if (!options.layers.empty()) {
    for (const int layer : options.layers) {
      check_index(layer, spec.stack_on(site.side).depth(), "layer");
      if (std::ranges::count(layers, layer) == 0)
        fail(ErrorKind::invalid_argument, "{} is not in layer {}; leave out `layer`", name, layer);
    }
    const std::set<int> chosen(options.layers.begin(), options.layers.end());
    layers.assign(chosen.begin(), chosen.end());
  }

  const bool has_heads = hook_shape(spec, site).heads > 0;
  if (site.features > 0) by = PatchAxis::neuron;
  if (by == PatchAxis::head && !has_heads) by = PatchAxis::position;
  by = options.by.value_or(by);
  const bool by_head = by == PatchAxis::head || by == PatchAxis::head_and_position;
  if (by_head && !has_heads)
    fail(ErrorKind::invalid_argument, "{} has no heads; sweep it by position", name);
  if (by == PatchAxis::neuron && has_heads)
    fail(ErrorKind::invalid_argument, "{} has no neurons; sweep it by head", name);
  if (options.ablate == Ablation::mean && site.is_grid())
    fail(ErrorKind::invalid_argument, "{} has no mean over positions; ablate attn.hook_z", name);
  for (const int layer : layers) {
    const HookShape own =
        hook_shape(spec, {layer, site.module, site.site, site.side, site.features});
    columns_.push_back(by_head ? own.heads : by == PatchAxis::neuron ? own.width : 1);
  }
}

std::vector<size_t> SweepPlan::shape(size_t positions) const {
  const auto columns = static_cast<size_t>(std::ranges::max(columns_));
  if (by == PatchAxis::head_and_position) return {layers.size(), columns, positions};
  return {layers.size(), by == PatchAxis::position ? positions : columns};
}

SweepPlan::Case SweepPlan::patches(const std::vector<int>& positions, bool chosen,
                                   size_t most_positions) const {
  const bool by_position = by == PatchAxis::position || by == PatchAxis::head_and_position;
  const size_t columns = std::ranges::max(columns_);
  Case result;
  for (size_t rank = 0; rank < layers.size(); ++rank) {
    // Later positions come first, so that each finds the prefix intact up to its own.
    for (size_t place = by_position ? positions.size() : 1; place-- > 0;) {
      for (int column = 0; column < columns_[rank]; ++column) {
        Where where;
        if (by != PatchAxis::position)
          (by == PatchAxis::neuron ? where.indices : where.heads) = {column};
        if (by_position) {
          where.positions = {positions[place]};
        } else if (chosen) {
          const std::set<int> sorted(positions.begin(), positions.end());
          where.positions.assign(sorted.begin(), sorted.end());
        }
        result.patches.push_back({layers[rank], std::move(where)});
        result.cells.push_back((rank * columns + column) * (by_position ? most_positions : 1) +
                               place);
      }
    }
  }
  return result;
}

}  // namespace clearhead
