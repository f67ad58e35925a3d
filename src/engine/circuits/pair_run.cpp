#include "circuits/pair_run.h"

#include <algorithm>

#include "base/error.h"
#include "base/system.h"
#include "circuits/ungrouped.h"

namespace clearhead {
namespace {

class FunctionProbe final : public Probe {
 public:
  enum class Role { reads, reads_gradient, edits };

  FunctionProbe(HookPoint point, Role role, int start, RunProbes::Visit visit,
                std::vector<int> heads = {})
      : Probe(point),
        role_(role),
        start_(start),
        visit_(std::move(visit)),
        heads_(std::move(heads)) {}

  [[nodiscard]] bool edits() const override { return role_ == Role::edits; }
  [[nodiscard]] bool wants_values() const override { return role_ != Role::reads_gradient; }
  [[nodiscard]] bool wants_head(int head) const override {
    return heads_.empty() || std::ranges::count(heads_, head) > 0;
  }
  void visit(const Operations& operations, const Slice& slice) override {
    if (wants_values()) call(operations.backend(), slice);
  }
  void visit_gradient(const Backend& backend, const Slice& slice) override {
    if (!wants_values()) call(backend, slice);
  }

 private:
  void call(const Backend& backend, const Slice& slice) const {
    const int skipped = std::max(start_ - slice.first_position, 0);
    if (skipped >= slice.values.rows) return;
    visit_(backend, slice.values.slice_rows(skipped, slice.values.rows - skipped),
           slice.first_position + skipped - start_);
  }

  Role role_;
  int start_;
  RunProbes::Visit visit_;
  std::vector<int> heads_;
};

}  // namespace

void RunProbes::add(std::unique_ptr<Probe> probe) {
  all_.push_back(owned_.emplace_back(std::move(probe)).get());
}

void RunProbes::read(HookPoint point, Visit visit) {
  add(std::make_unique<FunctionProbe>(point, FunctionProbe::Role::reads, start_, std::move(visit)));
}

void RunProbes::read(HookPoint point, Tensor into) {
  read(point, [into](const Backend& backend, Tensor x, int row) {
    backend.copy(x, into.slice_rows(row, x.rows));
  });
}

void RunProbes::read_gradient(HookPoint point, Visit visit) {
  add(std::make_unique<FunctionProbe>(point, FunctionProbe::Role::reads_gradient, start_,
                                      std::move(visit)));
}

void RunProbes::edit(HookPoint point, Visit visit, std::vector<int> heads) {
  add(std::make_unique<FunctionProbe>(point, FunctionProbe::Role::edits, start_, std::move(visit),
                                      std::move(heads)));
}

void RunProbes::read_outputs(const Transformer& model, const EdgeGraph& graph,
                             std::span<const int> nodes, Blocks into, Blocks minus) {
  const auto subtract = [=](const Backend& backend, int node, int row, int count) {
    const Tensor own = into[node].slice_rows(row, count);
    if (minus)
      backend.elementwise(minus[node].slice_rows(row, count), {.residual = own, .scale = -1}, own);
  };
  const auto read_whole = [&](HookPoint point, int node) {
    if (!std::ranges::binary_search(nodes, node)) return;
    read(point, [=](const Backend& backend, Tensor x, int row) {
      backend.copy(x, into[node].slice_rows(row, x.rows));
      subtract(backend, node, row, x.rows);
    });
  };
  read_whole({0, Module::none, Site::resid_pre}, EdgeGraph::kInput);
  const int dim = model.spec().stack.shape.dim;
  for (int layer = 0; layer < graph.layers(); ++layer) {
    read_whole({layer, Module::none, Site::mlp_out}, graph.mlp(layer));
    const int first = graph.node(layer, 0);
    const std::vector heads(std::ranges::lower_bound(nodes, first),
                            std::ranges::lower_bound(nodes, graph.mlp(layer)));
    if (heads.empty()) continue;
    const SublayerWeights& weights = model.weights().stack.blocks[layer][0];
    const bool is_normed = model.spec().stack.layers[layer].sublayers[0].output_norm;
    read({layer, Module::attn, Site::z}, [=, &weights, &model](const Backend& backend, Tensor z,
                                                               int row) {
      for (const int node : heads) {
        Matrix part = weights.output.matrix;
        part.first_input = (node - first) * dim;
        backend.linear(z.slice_cols(part.first_input, dim), part,
                       {.scale = model.spec().output_scale}, into[node].slice_rows(row, z.rows));
        if (!is_normed) subtract(backend, node, row, z.rows);
      }
    });
    if (!is_normed) continue;
    // Given its scale, the norm on the heads' sum is linear, so each head has a share of its
    // output.
    const NormOp norm = model.spec().norm.op({weights.output_norm.gain});
    read({layer, Module::ln1_post, Site::scale},
         [=](const Backend& backend, Tensor scale, int row) {
           NormOp op = norm;
           op.scale_in = scale;
           for (const int node : heads) {
             backend.norm(into[node].slice_rows(row, scale.rows), op,
                          into[node].slice_rows(row, scale.rows));
             subtract(backend, node, row, scale.rows);
           }
         });
  }
}

PairRun::PairRun(const LoadedModel& loaded, const Transformer& model, const PatchCase& given,
                 std::optional<int> position)
    : PromptPair(loaded, given, position, {}),
      start(model.spec().stack.causal && clean.prompt.types.empty()
                ? std::min(first_change, clean_row)
                : 0),
      rows(clean.prompt.size() - start),
      cache(model.make_cache()) {
  if (!corrupt)
    fail(ErrorKind::invalid_argument, "edges need a corrupt prompt beside each clean one");
  if (!given.where.empty() || !given.subject.empty() || !given.subject_positions.empty())
    fail(ErrorKind::invalid_argument,
         "an edge covers all positions, so it takes no `where` or `subject`");
  if (corrupt_row != clean_row)
    fail(ErrorKind::invalid_argument,
         "the mask is at position {} in the clean prompt and {} in the corrupt one; align them",
         clean_row, corrupt_row);
}

PairGroups::PairGroups(const LoadedModel& loaded, const std::vector<PatchCase>& cases,
                       const EdgeOptions& options)
    : loaded_(loaded),
      cases_(cases),
      options_(options),
      graph_(loaded.spec()),
      model_(with_ungrouped_heads(loaded.transformer)),
      context_(model_.backend()),
      shared_start_(model_.make_cache()) {
  loaded.require_head(HeadNeed::of_logits("give a metric"));
  if (cases.empty()) fail(ErrorKind::invalid_argument, "there is no pair of prompts");
  if (rounds_to_bytes(loaded.runtime.dtype))
    loaded.warn(fmt::format("{}'s rounding blurs edges' scores and faithfulness; check them in f32",
                            loaded.runtime.dtype));
  std::vector<int> shared;
  for (size_t i = 0; i < cases.size(); ++i) {
    blame_input(i, cases.size(), [&] {
      const PairRun pair(loaded, model_, cases[i], options.position);
      pair.warn_of_missing_spaces(loaded);
      const std::span own = std::span(pair.clean.prompt.ids).first(pair.start);
      if (i == 0) shared.assign(own.begin(), own.end());
      shared.erase(std::ranges::mismatch(shared, own).in1, shared.end());
      const RotarySpec* rotary = model_.spec().stack.rotary_by_length();
      if (rotary != nullptr && rotary->is_long(pair.clean.prompt.size())) shared.clear();
    });
  }
  const Sequence sequence{.ids = shared, .cache = &shared_start_};
  if (!shared.empty())
    model_.run(context_, {&sequence, 1}, [](const Transformer::Outputs& /*none*/) {});
}

void PairGroups::for_each(const char* task, int rows, int blocks,
                          FunctionRef<void(Group&, Arena&)> work) {
  constexpr double kMostBytes = 300e6;
  Arena arena = model_.backend().make_arena();
  clean_.clear();
  corrupt_.clear();
  while (clean_.size() < cases_.size()) {
    Group group;
    double bytes = 0;
    for (int taken = 0;
         clean_.size() + group.size() < cases_.size() && taken < rows && bytes < kMostBytes;) {
      const PairRun& pair = group.emplace_back(
          loaded_, model_, cases_[clean_.size() + group.size()], options_.position);
      taken += pair.rows;
      bytes += static_cast<double>(pair.cache.bytes_for(pair.start + pair.rows)) +
               sizeof(float) * static_cast<double>(blocks) * pair.rows * model_.spec().width;
    }
    require_memory(bytes, "every node's activations",
                   "use prompts that differ only near their ends, or shorter ones");
    const ArenaScope scope(arena);
    work(group, arena);
    for (const PairRun& pair : group) {
      clean_.push_back(pair.clean_metric);
      corrupt_.push_back(pair.corrupt_metric);
    }
    if (options_.on_progress) options_.on_progress({task, clean_.size(), cases_.size()});
  }
}

void PairGroups::run_prompts(Group& group, std::span<const RunProbes> clean,
                             std::span<const RunProbes> corrupt) {
  for (const bool is_clean : {true, false}) {
    std::vector<Sequence> batch;
    std::vector<Objective*> objectives;
    for (PairRun& pair : group) {
      const size_t i = batch.size();
      if (is_clean && pair.start > 0) {
        pair.cache.reserve(pair.start + pair.rows);
        pair.cache.copy_from(shared_start_, 0);
      }
      if (!is_clean) pair.cache.set_length(pair.start);
      const Trial trial = is_clean ? pair.clean_trial() : pair.corrupt_trial();
      batch.push_back(trial.sequence(is_clean ? clean[i] : corrupt[i], pair.cache.length()));
      if (pair.start > 0) batch.back().cache = &pair.cache;
      objectives.push_back(pair.objective.get());
    }
    const std::vector<float> metrics = measure(model_, context_, batch, objectives);
    for (size_t i = 0; i < group.size(); ++i) {
      require_finite(metrics[i]);
      (is_clean ? group[i].clean_metric : group[i].corrupt_metric) = metrics[i];
    }
  }
}

}  // namespace clearhead
