#include "inspect/sweep.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/system.h"

namespace clearhead {
namespace {

Tensor rows_from(const Capture& capture, int position) {
  const Region& region = capture.region();
  const Tensor all = Tensor::dense(Array(capture.array()).data(), region.positions(),
                                   region.heads() * region.width());
  return all.slice_rows(position, all.rows - position);
}

std::unique_ptr<Probe> replace_with(Region region, const Array& values) {
  return make_edit(std::move(region), EditKind::replace, std::make_shared<EditValue>(values));
}

}  // namespace

struct Sweep::Variant {
  size_t index;
  Fork fork;
  std::vector<Probe*> probes;
  std::vector<std::unique_ptr<Probe>> patches = {};

  void add(std::unique_ptr<Probe> patch) {
    probes.push_back(patches.emplace_back(std::move(patch)).get());
  }
};

Sweep::Sweep(const Transformer& model, HookPoint site, std::vector<int> layers,
             std::vector<Hook> into)
    : model_(model),
      site_(site),
      layers_(std::move(layers)),
      into_(std::move(into)),
      order_(model.spec()),
      after_attention_(order_.of(site) >=
                       order_.of({site.layer, Module::attn, Site::z, site.side})),
      context_(model.backend()) {
  if (!into_.empty() && model.spec().encoder)
    fail(ErrorKind::unsupported,
         "clearhead has no path patching for an encoder-decoder; leave out `into`");
}

HookPoint Sweep::site(int layer) const {
  HookPoint point = site_;
  point.layer = layer;
  return point;
}

std::vector<Region> Sweep::find_receivers(const Trial& trial) const {
  std::vector<Region> receivers =
      resolve_regions(model_.spec(), into_, trial.extent, trial.features);
  std::ranges::sort(receivers, {}, [&](const Region& region) { return order_.of(region.point()); });
  for (const Region& region : receivers) {
    if (region.point().site != Site::result && region.point().site != Site::attn_out) continue;
    fail(ErrorKind::invalid_argument,
         "no path reaches {} while its heads are frozen; patch into their attn.hook_z",
         region.point().name());
  }
  if (order_.of(receivers.back().point()) > order_.of(site(layers_[0]))) return receivers;
  fail(ErrorKind::invalid_argument, "{} does not come after {}, so no patch can reach it",
       receivers.back().point().name(), site(layers_[0]).name());
}

bool Sweep::in_source() const {
  return site_.side == Side::encoder ||
         (site_.module == Module::cross_attn && (site_.site == Site::k || site_.site == Site::v));
}

void Sweep::capture(HookPoint point, std::span<const int> layers, Lengths lengths,
                    std::deque<Capture>& into) const {
  std::vector<Region> regions;
  for (const int layer : layers) {
    point.layer = layer;
    regions.emplace_back(model_.spec(), point, Where{}, lengths);
  }
  require_memory(sizeof(float) * count_floats(regions), "this sweep", "use a shorter text");
  for (const Region& region : regions) into.emplace_back(region);
}

LayerValues Sweep::read(const Trial& trial, Objective* objective, float* metric) {
  std::deque<Capture> captures;
  capture(site_, layers_, trial.lengths(), captures);
  std::vector<Probe*> probes = trial.edits;
  for (Capture& each : captures) probes.push_back(&each);
  Sequence sequence = trial.sequence(probes);
  std::optional<KvCache> source;
  if (model_.spec().encoder)
    sequence.source =
        &source.emplace(model_.read_source(context_, {.ids = trial.source, .probes = probes}));
  if (objective != nullptr) {
    *metric = measure(model_, context_, {&sequence, 1}, {&objective, 1})[0];
  } else {
    sequence.outputs = 0;
    model_.run(context_, {&sequence, 1}, [](const Transformer::Outputs& /*none*/) {});
  }
  LayerValues values(stack().depth());
  for (const Capture& each : captures) values[each.point().layer] = each.array();
  return values;
}

Sweep::Base Sweep::begin(const Trial& trial, Objective& objective, Probe* extra) {
  std::vector<int> all(stack().depth());
  std::iota(all.begin(), all.end(), 0);
  Base base{trial, extra};
  capture({0, Module::none, Site::resid_pre, site_.side}, all, trial.lengths(), base.streams);
  if (!into_.empty() || (after_attention_ && trial.edits.empty()))
    capture({0, Module::attn, Site::z, site_.side}, all, trial.lengths(), base.z);

  // A variant runs the user's edits again, so its stream is taken before them.
  std::vector<Probe*> probes;
  for (Capture& each : base.streams) probes.push_back(&each);
  if (extra != nullptr) probes.push_back(extra);
  probes.insert(probes.end(), trial.edits.begin(), trial.edits.end());
  for (Capture& each : base.z) probes.push_back(&each);

  Sequence sequence = trial.sequence(probes);
  if (model_.spec().encoder)
    sequence.source = &base.cross_kv.emplace(
        model_.read_source(context_, {.ids = trial.source, .probes = probes}));
  if (model_.spec().stack.causal) sequence.cache = &base.prefix.emplace(model_.make_cache());
  base.metric = measure(model_, context_, {&sequence, 1}, std::vector{&objective})[0];
  return base;
}

Fork Sweep::fork(const Base& base, int layer, int position) const {
  return {layer, position, rows_from(base.streams[layer], position),
          base.prefix && !in_source() ? &*base.prefix : nullptr};
}

void Sweep::run(const Base& base, const LayerValues& values, int first_change,
                std::span<const Patch> patches, Objective& objective, PatchReport report) {
  const size_t at_once = into_.empty() ? std::max(1024 / objective.rows(), 1) : 64;
  const bool causal = base.prefix && !in_source();
  const Lengths lengths = base.trial.lengths();
  std::vector<std::shared_ptr<EditValue>> shared;
  for (const Array& each : values) shared.push_back(std::make_shared<EditValue>(each));

  std::deque<Variant> variants;
  for (size_t index = 0; index < patches.size(); ++index) {
    const auto& [layer, where] = patches[index];
    const auto [first, last] = where.positions.empty()
                                   ? std::ranges::minmax_result<int>{0, lengths.tokens - 1}
                                   : std::ranges::minmax(where.positions);
    if (causal && last < first_change) {
      report(index, base.metric);
      continue;
    }
    const int position = causal ? std::min(std::max(first, first_change), base.trial.row) : 0;
    Variant& variant =
        variants.emplace_back(Variant{index, fork(base, layer, position), base.trial.edits});
    // A variant of the source may run the whole encoder again.
    if (base.extra != nullptr) variant.probes.insert(variant.probes.begin(), base.extra);
    if (after_attention_ && base.trial.edits.empty())
      variant.fork.z = rows_from(base.z[layer], position);
    variant.add(
        make_edit({model_.spec(), site(layer), where, lengths}, EditKind::replace, shared[layer]));
    if (variants.size() == at_once) run_variants(base, variants, objective, report);
  }
  run_variants(base, variants, objective, report);
}

void Sweep::run_variants(const Base& base, std::deque<Variant>& variants, Objective& objective,
                         PatchReport report) {
  if (!into_.empty()) follow_paths(base, variants);
  std::vector<Sequence> batch;
  std::vector<size_t> indices;
  for (const Variant& variant : variants) {
    Sequence next = base.trial.sequence(variant.probes, variant.fork.position);
    if (variant.patches.empty()) {
      report(variant.index, base.metric);
    } else if (in_source()) {
      const KvCache source = model_.read_source(
          context_, {.ids = base.trial.source,
                     .probes = variant.probes,
                     .fork = site_.side == Side::encoder ? &variant.fork : nullptr});
      next.source = &source;
      report(variant.index, measure(model_, context_, {&next, 1}, std::vector{&objective})[0]);
    } else {
      next.source = base.cross_kv ? &*base.cross_kv : nullptr;
      next.fork = &variant.fork;
      batch.push_back(next);
      indices.push_back(variant.index);
    }
  }
  const std::vector<float> metrics =
      measure(model_, context_, batch, std::vector(batch.size(), &objective));
  for (size_t i = 0; i < metrics.size(); ++i) report(indices[i], metrics[i]);
  variants.clear();
}

// As in Wang et al. 2022: a run with the patch and all later heads frozen gives what the receivers
// then see. A second run, in which nothing is frozen, gives them that.
void Sweep::follow_paths(const Base& base, std::deque<Variant>& variants) {
  const Lengths lengths = base.trial.lengths();
  const std::vector<Region> receivers = find_receivers(base.trial);
  const auto layer_of = [&](const Region& region) {
    return region.point().layer == HookPoint::kNoLayer ? stack().depth() - 1 : region.point().layer;
  };
  const bool feeds_all_heads = !after_attention_ && hook_shape(model_.spec(), site_).heads == 0;

  std::vector<std::deque<Capture>> seen(variants.size());
  std::vector<Sequence> batch;
  for (size_t i = 0; i < variants.size(); ++i) {
    Variant& variant = variants[i];
    for (const Region& region : receivers) {
      if (order_.of(region.point()) > order_.of(site(variant.fork.layer)))
        variant.probes.push_back(&seen[i].emplace_back(region));
    }
    if (seen[i].empty()) continue;
    for (int layer = variant.fork.layer + (feeds_all_heads ? 0 : 1);
         layer <= layer_of(receivers.back()); ++layer)
      variant.add(
          replace_with({model_.spec(), base.z[layer].point(), {}, lengths}, base.z[layer].array()));
    batch.push_back(base.trial.sequence(variant.probes, variant.fork.position));
    batch.back().outputs = 0;
    batch.back().fork = &variant.fork;
  }
  model_.run(context_, batch, [](const Transformer::Outputs& /*none*/) {});

  for (size_t i = 0; i < variants.size(); ++i) {
    const int layer = seen[i].empty() ? 0 : layer_of(seen[i][0].region());
    variants[i] = {variants[i].index, fork(base, layer, variants[i].fork.position),
                   base.trial.edits};
    for (const Capture& each : seen[i])
      variants[i].add(replace_with({model_.spec(), each.point(), each.region().where(), lengths},
                                   each.array()));
  }
}

}  // namespace clearhead
