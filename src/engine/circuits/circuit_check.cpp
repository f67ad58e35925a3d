// A node's input, if only some edges are kept, is
//
//   the corrupt run's residual stream + Σ over those edges of (the source's output − its corrupt
//   one)
//
// So each layer is given the corrupt stream, and only the circuit's own nodes need more.
#include "circuits/circuit_check.h"

#include <algorithm>

namespace clearhead {
namespace {

/// What is kept of one pair, from its `start` on.
struct Kept {
  Tensor clean_input;
  Blocks outputs;  ///< Of each source, on the corrupt prompt.
  Blocks streams;  ///< There too: at each of `stream_points`.
  Blocks changes;  ///< Each source's output in the circuit, less its corrupt one.
};

/// What each layer's heads and its MLP read, and then the logits.
std::vector<HookPoint> stream_points(int layers) {
  std::vector<HookPoint> points;
  for (int layer = 0; layer < layers; ++layer)
    points.insert(points.end(),
                  {{layer, Module::none, Site::resid_pre}, {layer, Module::none, Site::mlp_in}});
  points.push_back({layers - 1, Module::none, Site::resid_post});
  return points;
}

/// A circuit, by what each target reads.
struct Wiring {
  Wiring(const EdgeGraph& graph, std::span<const EdgeId> edges)
      : nodes(graph.nodes_of(edges)), sources(graph.targets()) {
    for (const auto [source, target] : edges) sources[target].push_back(source);
  }

  std::vector<int> nodes;
  std::vector<std::vector<int>> sources;
};

RunProbes circuit_probes(const PairGroups& pairs, const Wiring& wiring, const PairRun& pair,
                         const Kept& kept) {
  const EdgeGraph& graph = pairs.graph();
  RunProbes probes(pair.start);
  probes.read_outputs(pairs.model(), graph, wiring.nodes, kept.changes, kept.outputs);
  const auto add_edges = [&](const Backend& backend, int target, Tensor input) {
    for (const int source : wiring.sources[target])
      backend.elementwise(kept.changes[source], {.residual = input}, input);
  };

  int index = 0;
  for (const HookPoint point : stream_points(graph.layers())) {
    const int target =
        point.site == Site::resid_post ? graph.logits() : graph.target(point.layer, Site::mlp_in);
    probes.edit(point,
                [=, stream = kept.streams[index++]](const Backend& backend, Tensor x, int /*row*/) {
                  backend.copy(stream, x);
                  if (point.site != Site::resid_pre) add_edges(backend, target, x);
                });
  }
  const int width = pairs.model().spec().width;
  for (int layer = 0; layer < graph.layers(); ++layer) {
    for (const Site site : {Site::q_input, Site::k_input, Site::v_input}) {
      const int first = graph.target(layer, site);
      std::vector<int> heads;
      for (int head = 0; head < graph.heads(); ++head) {
        if (!wiring.sources[first + head].empty()) heads.push_back(head);
      }
      const auto edit = [=](const Backend& backend, Tensor inputs, int /*row*/) {
        for (const int head : heads)
          add_edges(backend, first + head, inputs.slice_cols(head * width, width));
      };
      if (!heads.empty()) probes.edit({layer, Module::none, site}, edit, heads);
    }
  }
  return probes;
}

std::vector<float> run_circuit(PairGroups& pairs, const Wiring& wiring,
                               const PairGroups::Group& group, std::span<const Kept> kept) {
  std::deque<RunProbes> probes;
  std::deque<Fork> forks;
  std::vector<Sequence> batch;
  std::vector<Objective*> objectives;
  for (const PairRun& pair : group) {
    const Kept& own = kept[batch.size()];
    batch.push_back(pair.clean_trial().sequence(
        probes.emplace_back(circuit_probes(pairs, wiring, pair, own)), pair.start));
    batch.back().fork = &forks.emplace_back(pair.fork(own.clean_input));
    objectives.push_back(pair.objective.get());
  }
  return measure(pairs.model(), pairs.context(), batch, objectives);
}

}  // namespace

void check_circuits(PairGroups& pairs, std::span<CheckedCircuit> circuits) {
  constexpr int kRows = 128;
  const EdgeGraph& graph = pairs.graph();
  const int width = pairs.model().spec().width;
  const std::vector<HookPoint> points = stream_points(graph.layers());
  const auto streams = static_cast<int>(points.size());
  std::vector<Wiring> wirings;
  std::vector<EdgeId> all_edges;
  for (const CheckedCircuit& circuit : circuits) {
    wirings.emplace_back(graph, circuit.edges);
    all_edges.insert(all_edges.end(), circuit.edges.begin(), circuit.edges.end());
  }
  const std::vector<int> nodes = graph.nodes_of(all_edges);

  pairs.for_each(
      "checking", kRows, 2 * graph.sources() + streams,
      [&](PairGroups::Group& group, Arena& arena) {
        std::vector<Kept> kept;
        std::vector<RunProbes> clean;
        std::vector<RunProbes> corrupt;
        for (const PairRun& pair : group) {
          const auto room = [&](int count) { return Blocks(arena, count, pair.rows, width); };
          const Kept& own = kept.emplace_back(
              Kept{room(1)[0], room(graph.sources()), room(streams), room(graph.sources())});
          clean.emplace_back(pair.start).read(points[0], own.clean_input);
          corrupt.emplace_back(pair.start).read_outputs(pairs.model(), graph, nodes, own.outputs);
          for (int i = 0; i < streams; ++i) corrupt.back().read(points[i], own.streams[i]);
        }
        pairs.run_prompts(group, clean, corrupt);
        for (size_t index = 0; index < circuits.size(); ++index) {
          const std::vector<float> metrics = run_circuit(pairs, wirings[index], group, kept);
          for (size_t i = 0; i < group.size(); ++i) {
            const double corrupt_metric = group[i].corrupt_metric;
            circuits[index].kept.add(metrics[i]);
            circuits[index].faithfulness.add(metrics[i] - corrupt_metric,
                                             group[i].clean_metric - corrupt_metric);
          }
        }
      });
}

}  // namespace clearhead
