#include "inspect/sweep.h"

#include <algorithm>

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

}  // namespace

struct Sweep::Variant {
  int column;
  Fork fork;
  std::unique_ptr<Probe> patch;
  std::vector<Probe*> probes;
};

Sweep::Sweep(const Transformer& model, HookPoint site, bool by_head)
    : model_(model), site_(site), by_head_(by_head), context_(model.backend()) {
  const std::vector<HookPoint> points = hook_points(model.spec());
  after_attention_ = std::ranges::find(points, site) >=
                     std::ranges::find(points, in_layer(0, Site::z, Module::attn));
  for (int layer = 0; layer < layers(); ++layer) {
    const HookPoint point = in_layer(layer, site.site, site.module);
    if (std::ranges::count(points, point) > 0) continue;
    fail(ErrorKind::unsupported, "this model has no {}, but a sweep needs its site in every layer",
         point.name());
  }
}

int Sweep::columns(Lengths lengths) const {
  return by_head_ ? hook_shape(model_.spec(), site_).heads : lengths.positions(site_);
}

bool Sweep::in_source() const {
  return site_.side == Side::encoder ||
         (site_.module == Module::cross_attn && (site_.site == Site::k || site_.site == Site::v));
}

Sequence Sweep::sequence(const Trial& trial, int position, std::span<Probe* const> probes) const {
  return {.ids = trial.ids.subspan(position),
          .outputs = static_cast<int>(trial.ids.size()) - trial.row,
          .probes = probes,
          .types = trial.types.empty() ? trial.types : trial.types.subspan(position),
          .source = trial.cross_kv ? &*trial.cross_kv : nullptr};
}

void Sweep::measure(Trial* donor, Trial* base, const Metric& metric) {
  const Spec& spec = model_.spec();
  std::vector<Trial*> trials = {donor, base};
  std::erase(trials, nullptr);
  std::deque<std::vector<Probe*>> probes;
  std::vector<Sequence> batch;
  for (Trial* trial : trials) {
    std::vector<Region> regions;
    regions.reserve(layers());
    for (int layer = 0; layer < layers(); ++layer) {
      const HookPoint point = trial == donor ? in_layer(layer, site_.site, site_.module)
                                             : in_layer(layer, Site::resid_pre, Module::none);
      regions.emplace_back(spec, point, Where{}, trial->lengths());
    }
    require_memory(sizeof(float) * count_floats(regions), "this sweep", "use a shorter text");

    // A variant runs the user's edits again, so its stream is taken before them.
    std::vector<Probe*>& own = probes.emplace_back(trial->edits);
    for (const Region& region : regions) {
      own.insert(trial == donor ? own.end() : own.begin(),
                 &(trial == donor ? trial->values : trial->streams).emplace_back(region));
    }
    if (trial == base && after_attention_ && trial->edits.empty()) {
      for (int layer = 0; layer < layers(); ++layer) {
        own.push_back(&trial->z.emplace_back(
            Region(spec, in_layer(layer, Site::z, Module::attn), {}, trial->lengths())));
      }
    }
    if (spec.encoder)
      trial->cross_kv = model_.read_source(context_, {.ids = trial->source, .probes = own});
    batch.push_back(sequence(*trial, 0, own));
    if (trial == base && spec.stack.causal)
      batch.back().cache = &trial->prefix.emplace(model_.make_cache());
  }
  model_.run(context_, batch, [&](const Transformer::Outputs& outputs) {
    trials[outputs.sequence]->metric = metric.of(context_, outputs.vectors.slice_rows(0, 1));
  });
}

void Sweep::run(const Trial& base, const std::vector<Array>& values, int first_change,
                const Metric& metric, FunctionRef<void(int, int, float)> report) {
  constexpr size_t kVariantsAtOnce = 1024;
  const bool causal = base.prefix && !in_source();
  std::deque<Variant> variants;
  for (int layer = 0; layer < layers(); ++layer) {
    const int length = base.streams[layer].region().positions();
    const auto value = std::make_shared<EditValue>(values[layer]);
    // Later positions come first, so that each finds the prefix intact up to its own.
    for (int column = columns(base.lengths()) - 1; column >= 0; --column) {
      const int position = !causal ? 0 : by_head_ ? first_change : column;
      if (causal && (position < first_change || position >= length)) {
        report(layer, column, base.metric);
        continue;
      }
      const Where where = by_head_ ? Where{.heads = {column}} : Where{.positions = {column}};
      const Region region(model_.spec(), in_layer(layer, site_.site, site_.module), where,
                          base.lengths());
      Variant& variant =
          variants.emplace_back(Variant{column,
                                        {layer, position, rows_from(base.streams[layer], position),
                                         causal ? &*base.prefix : nullptr},
                                        make_edit(region, EditKind::replace, value),
                                        base.edits});
      if (!base.z.empty()) variant.fork.z = rows_from(base.z[layer], position);
      variant.probes.push_back(variant.patch.get());
      if (variants.size() == kVariantsAtOnce) run_variants(base, variants, metric, report);
    }
  }
  run_variants(base, variants, metric, report);
}

void Sweep::run_variants(const Trial& base, std::deque<Variant>& variants, const Metric& metric,
                         FunctionRef<void(int, int, float)> report) {
  const auto finish = [&](const Variant& variant, Tensor vectors) {
    report(variant.fork.layer, variant.column, metric.of(context_, vectors.slice_rows(0, 1)));
  };
  std::vector<Sequence> batch;
  for (const Variant& variant : variants) {
    Sequence next = sequence(base, variant.fork.position, variant.probes);
    if (!in_source()) {
      next.fork = &variant.fork;
      batch.push_back(next);
      continue;
    }
    const KvCache source = model_.read_source(
        context_, {.ids = base.source,
                   .probes = variant.probes,
                   .fork = site_.side == Side::encoder ? &variant.fork : nullptr});
    next.source = &source;
    model_.run(context_, {&next, 1},
               [&](const Transformer::Outputs& outputs) { finish(variant, outputs.vectors); });
  }
  model_.run(context_, batch, [&](const Transformer::Outputs& outputs) {
    finish(variants[outputs.sequence], outputs.vectors);
  });
  variants.clear();
}

}  // namespace clearhead
