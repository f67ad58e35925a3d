// Edge attribution patching (Syed et al. 2023), with integrated gradients (Hanna et al. 2024):
//
//   score(source → target) = Σ over positions of
//       (the source's corrupt output − its clean one) · the metric's gradient at the target's input
#include "circuits/edge_scores.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "inspect/ratio_of_means.h"

namespace clearhead {
namespace {

/// More would make the tape large, and no product faster.
constexpr int kRowsOnTape = 320;

/// What is gathered of one pair, from its `start` on.
struct Gathered {
  Blocks clean;      ///< Each source's output,
  Blocks changes;    ///< and its corrupt one less that.
  Blocks gradients;  ///< At each target, summed over the steps.
};

RunProbes gradient_probes(const EdgeGraph& graph, const PairRun& pair, Blocks sums) {
  RunProbes probes(pair.start);
  const auto add_to = [&](HookPoint point, int first, int count) {
    probes.read_gradient(point, [=](const Backend& backend, Tensor gradient, int /*row*/) {
      for (int i = 0; i < count; ++i) {
        const Tensor sum = sums[first + i];
        backend.elementwise(gradient.slice_cols(i * sum.cols, sum.cols), {.residual = sum}, sum);
      }
    });
  };
  for (int layer = 0; layer < graph.layers(); ++layer) {
    for (const Site site : {Site::q_input, Site::k_input, Site::v_input, Site::mlp_in})
      add_to({layer, Module::none, site}, graph.target(layer, site),
             site == Site::mlp_in ? 1 : graph.heads());
  }
  add_to({graph.layers() - 1, Module::none, Site::resid_post}, graph.logits(), 1);
  return probes;
}

/// `corruptions` say how far from the clean embeddings each run's are: 1 is the corrupt ones.
void sum_gradients(const PairGroups& pairs, Context& taped, PairGroups::Group& group,
                   std::span<const Gathered> gathered, std::span<const float> corruptions,
                   Arena& arena) {
  const Backend& backend = pairs.model().backend();
  std::deque<RunProbes> probes;
  std::deque<Fork> forks;
  std::vector<Sequence> batch;
  std::vector<Objective*> objectives;
  int rows = 0;
  const auto run = [&] {
    if (!batch.empty()) (void)differentiate(pairs.model(), taped, {}, batch, objectives);
    batch.clear();
    objectives.clear();
    rows = 0;
  };
  for (size_t i = 0; i < group.size(); ++i) {
    const PairRun& pair = group[i];
    backend.backward().clear(gathered[i].gradients.flat());
    probes.push_back(gradient_probes(pairs.graph(), pair, gathered[i].gradients));
    for (const float corruption : corruptions) {
      if (rows + pair.rows > kRowsOnTape * 3 / 2) run();
      const Tensor embeddings = arena.tensor(pair.rows, pairs.model().spec().width);
      backend.elementwise(gathered[i].changes[EdgeGraph::kInput],
                          {.residual = gathered[i].clean[EdgeGraph::kInput], .scale = corruption},
                          embeddings);
      batch.push_back(pair.clean_trial().sequence(probes.back(), pair.start));
      batch.back().fork = &forks.emplace_back(pair.fork(embeddings));
      objectives.push_back(pair.objective.get());
      rows += pair.rows;
    }
  }
  run();
}

/// With a node's positions laid end to end, all of a layer's scores are one product.
void add_scores(const Backend& backend, const EdgeGraph& graph, const Gathered& pair, int steps,
                Arena& arena, std::vector<RatioOfMeans>& scores) {
  const ArenaScope scope(arena);
  const Tensor changes = pair.changes.flat();
  std::vector<float> on_host(size_t{1} * changes.rows * changes.cols);
  const Tensor rows = Tensor::dense(on_host.data(), changes.rows, changes.cols);
  backend.copy(changes, rows);
  Matrix sources = pack_rows(backend, rows, false, arena);
  auto next = scores.begin();
  for (int layer = 0; layer <= graph.layers(); ++layer) {
    const int first = graph.target(layer, Site::q_input);
    const int end = std::min(graph.target(layer + 1, Site::q_input), graph.targets());
    sources.outputs = graph.sources_of(end - 1);
    const Tensor out = arena.tensor(end - first, sources.outputs);
    backend.linear(pair.gradients.flat().slice_rows(first, out.rows), sources, {}, out);
    for (int target = first; target < end; ++target) {
      for (const float sum : to_host(backend, out.row(target - first), graph.sources_of(target)))
        next++->add(double{sum} / steps);
    }
  }
}

}  // namespace

std::vector<ScoredEdge> score_edges(PairGroups& pairs, const EdgeOptions& options) {
  const Transformer& model = pairs.model();
  const EdgeGraph& graph = pairs.graph();
  std::vector<float> corruptions(options.method == EdgeMethod::eap ? 1 : options.steps);
  const int steps = std::max(static_cast<int>(corruptions.size()), 1);
  for (int step = 0; step < steps && options.method == EdgeMethod::eap_ig; ++step)
    corruptions[step] = 1 - static_cast<float>(step) / static_cast<float>(steps);
  std::vector<int> sources(graph.sources());
  std::iota(sources.begin(), sources.end(), 0);

  // One for all groups, as fresh memory is slow.
  Tape tape(model.backend());
  Context taped(model.backend());
  taped.tape = &tape;
  std::vector<RatioOfMeans> scores(graph.count_edges());
  const int blocks = 2 * graph.sources() + graph.targets() + steps;
  pairs.for_each("scoring edges", ceil_div(kRowsOnTape, steps), blocks,
                 [&](PairGroups::Group& group, Arena& arena) {
                   std::vector<Gathered> gathered;
                   std::vector<RunProbes> clean;
                   std::vector<RunProbes> corrupt;
                   for (const PairRun& pair : group) {
                     const auto room = [&](int count) {
                       return Blocks(arena, count, pair.rows, model.spec().width);
                     };
                     const Gathered& own = gathered.emplace_back(Gathered{
                         room(graph.sources()), room(graph.sources()), room(graph.targets())});
                     clean.emplace_back(pair.start).read_outputs(model, graph, sources, own.clean);
                     corrupt.emplace_back(pair.start)
                         .read_outputs(model, graph, sources, own.changes, own.clean);
                   }
                   pairs.run_prompts(group, clean, corrupt);
                   sum_gradients(pairs, taped, group, gathered, corruptions, arena);
                   for (const Gathered& own : gathered)
                     add_scores(model.backend(), graph, own, steps, arena, scores);
                 });

  std::vector<ScoredEdge> edges;
  for (int target = 0; target < graph.targets(); ++target) {
    for (int source = 0; source < graph.sources_of(target); ++source) {
      const RatioOfMeans& score = scores[edges.size()];
      require_finite(score.value());
      edges.push_back({{source, target}, score.value(), score.error()});
    }
  }
  std::ranges::stable_sort(edges, std::greater(),
                           [](const ScoredEdge& edge) { return std::abs(edge.score); });
  return edges;
}

}  // namespace clearhead
