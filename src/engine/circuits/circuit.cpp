// The methods `edges` and `circuit`: choosing a circuit by its edges' scores.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/error.h"
#include "base/string_util.h"
#include "circuits/circuit_check.h"
#include "circuits/edge_scores.h"

namespace clearhead {
namespace {

using Curve = std::map<int, CheckedCircuit>;  ///< By how many of the largest edges were taken.

void check_scoring(const std::vector<PatchCase>& cases, const EdgeOptions& options) {
  if (options.steps < 1 || options.steps > 1000)
    fail(ErrorKind::invalid_argument, "`steps` is {}, but must be from 1 to 1000", options.steps);
  const auto is_kl = [](const PatchCase& each) {
    return each.metric && each.metric->kind == Metric::Kind::kl;
  };
  if (options.method == EdgeMethod::eap && std::ranges::any_of(cases, is_kl))
    fail(ErrorKind::invalid_argument,
         "the KL divergence has no gradient on the clean run; use `method=eap-ig`");
}

void check_choice(const CircuitOptions& options) {
  if (int{options.edges.has_value()} + int{options.faithfulness.has_value()} +
          int{options.check.has_value()} >
      1)
    fail(ErrorKind::invalid_argument,
         "give only one of `edges`, `faithfulness` and a circuit to check");
  if (options.check && options.sizes)
    fail(ErrorKind::invalid_argument, "a given circuit has one size; leave out `sizes`");
  const std::vector<int> sizes = options.sizes.value_or(std::vector<int>());
  if (options.edges.value_or(0) < 0 ||
      std::ranges::any_of(sizes, [](int size) { return size < 0; }))
    fail(ErrorKind::invalid_argument, "a number of edges must be 0 or more");
  if (options.faithfulness && !(*options.faithfulness > 0 && *options.faithfulness <= 1))
    fail(ErrorKind::invalid_argument, "`faithfulness` is {}, but must be above 0 and at most 1",
         *options.faithfulness);
}

void require_gap(const std::vector<PatchCase>& cases, const PairGroups& pairs) {
  const float clean = mean_of(pairs.clean());
  if (std::abs(clean - mean_of(pairs.corrupt())) > 1e-6F * std::abs(clean)) return;
  const std::string* text = cases[0].clean.text();
  fail(ErrorKind::invalid_argument,
       "the metric is {:.3f} on both the clean and the corrupt {}{}, so no circuit can explain a "
       "difference; change the corrupt prompt or the metric",
       clean, cases.size() == 1 ? "prompt" : "prompts, on average",
       text != nullptr
           ? fmt::format(" ({}{})", cases.size() == 1 ? "" : "the first is ", quote(*text))
           : "");
}

Edge named(const EdgeGraph& graph, const ScoredEdge& edge) {
  return {graph.node_name(edge.id.source), graph.target_name(edge.id.target), edge.score,
          edge.error};
}

std::vector<ScoredEdge> find_edges(const EdgeGraph& graph, const std::vector<Edge>& given) {
  std::map<std::string, int> sources;
  std::map<std::string, int> targets;
  for (int node = 0; node < graph.sources(); ++node) sources[graph.node_name(node)] = node;
  for (int target = 0; target < graph.targets(); ++target)
    targets[graph.target_name(target)] = target;
  std::set<EdgeId> seen;
  std::vector<ScoredEdge> edges;
  for (const auto& [source, target, score, error] : given) {
    if (!sources.contains(source) || !targets.contains(target) ||
        sources[source] >= graph.sources_of(targets[target])) {
      fail(ErrorKind::invalid_argument,
           "this model has no edge from {} to {}; one goes from input, a head such as a0.h0 or an "
           "MLP such as m0, "
           "to a later head's .q, .k or .v, an MLP, or logits",
           quote(source), quote(target));
    }
    const EdgeId id{sources[source], targets[target]};
    if (seen.insert(id).second) edges.push_back({id, score, error});
  }
  return edges;
}

class CircuitSearch {
 public:
  CircuitSearch(const std::vector<PatchCase>& cases, PairGroups& pairs,
                std::vector<ScoredEdge> ranked)
      : cases_(cases), pairs_(pairs), ranked_(std::move(ranked)) {}

  [[nodiscard]] int all() const { return static_cast<int>(ranked_.size()); }

  /// All in one pass over the prompts.
  void check(const std::vector<int>& sizes) {
    std::set<int> fresh;
    for (const int size : sizes) {
      if (!curve_.contains(std::min(size, all()))) fresh.insert(std::min(size, all()));
    }
    if (fresh.empty()) return;
    std::vector<EdgeId> ids(ranked_.size());
    std::ranges::transform(ranked_, ids.begin(), &ScoredEdge::id);
    std::vector<CheckedCircuit> circuits;
    circuits.reserve(fresh.size());
    for (const int size : fresh)
      circuits.push_back({pairs_.graph().prune(std::span(ids).first(size))});
    check_circuits(pairs_, circuits);
    require_gap(cases_, pairs_);
    auto next = circuits.begin();
    for (const int size : fresh) curve_.emplace(size, std::move(*next++));
  }

  // Faithfulness need not rise with size, so no bisection would be sure to find the fewest.
  int reach(double faithfulness) {
    const auto first_enough = [&] {
      return std::ranges::find_if(curve_, [&](const auto& point) {
        return point.second.faithfulness.value() >= faithfulness || point.first == all();
      });
    };
    check({25, 50, 100, 200, 400, 800});
    for (int size = 1600; first_enough() == curve_.end(); size *= 4) check({size, 2 * size});
    const int high = first_enough()->first;
    const int low = first_enough() == curve_.begin() ? 0 : std::prev(first_enough())->first;
    constexpr int kParts = 5;
    std::vector<int> between;
    for (int part = 1; part < kParts; ++part) between.push_back(low + (high - low) * part / kParts);
    check(between);
    return first_enough()->first;
  }

  [[nodiscard]] Circuit describe(int top) const {
    const EdgeGraph& graph = pairs_.graph();
    const CheckedCircuit& chosen = curve_.at(top);
    Circuit result{.clean = mean_of(pairs_.clean()),
                   .corrupt = mean_of(pairs_.corrupt()),
                   .kept = chosen.kept.value(),
                   .faithfulness = chosen.faithfulness.value(),
                   .error = chosen.faithfulness.error(),
                   .ablation = "corrupt",
                   .top = top,
                   .all_edges = graph.count_edges(),
                   .cases = static_cast<int>(cases_.size())};
    std::map<EdgeId, const ScoredEdge*> scored;
    for (const ScoredEdge& edge : std::span(ranked_).first(curve_.rbegin()->first))
      scored[edge.id] = &edge;
    for (const EdgeId id : chosen.edges) result.edges.push_back(named(graph, *scored[id]));
    for (const int node : graph.nodes_of(chosen.edges))
      result.nodes.push_back(graph.node_name(node));
    std::set<EdgeId> listed;
    for (const auto& [size, circuit] : curve_) {
      result.curve.push_back({size, static_cast<int>(circuit.edges.size()),
                              static_cast<int>(graph.nodes_of(circuit.edges).size()),
                              circuit.kept.value(), circuit.faithfulness.value(),
                              circuit.faithfulness.error()});
      for (const EdgeId id : circuit.edges) {
        if (listed.insert(id).second) result.curve_edges.push_back(named(graph, *scored[id]));
      }
    }
    return result;
  }

 private:
  const std::vector<PatchCase>& cases_;
  PairGroups& pairs_;
  std::vector<ScoredEdge> ranked_;
  Curve curve_;
};

/// For as many heads as a page can hold: those of the smallest circuits first.
void add_patterns(const Model& model, const EdgeGraph& graph, const Input& prompt,
                  Circuit& circuit) {
  constexpr size_t kMostWeights = 1'000'000;
  circuit.tokens = loaded(model).labels(loaded(model).prepare(prompt, {}).ids);
  const size_t size = circuit.tokens.size();
  std::map<std::string, std::pair<int, int>> heads;
  for (int layer = 0; layer < graph.layers(); ++layer) {
    for (int head = 0; head < graph.heads(); ++head)
      heads[graph.node_name(graph.node(layer, head))] = {layer, head};
  }
  const auto hook_of = [](int layer) {
    return HookPoint{layer, Module::attn, Site::pattern}.name();
  };
  RunOptions options{.logits = Logits::none};
  for (const Edge& edge : circuit.curve_edges) {
    if (!heads.contains(edge.source) || (circuit.patterns.size() + 1) * size * size > kMostWeights)
      continue;
    const auto [layer, head] = heads[edge.source];
    if (circuit.patterns.try_emplace(edge.source).second)
      options.keep.push_back(at(hook_of(layer), {.heads = {head}}));
  }
  const Run run = model.run(prompt, options);
  for (auto& [name, pattern] : circuit.patterns) {
    const auto [layer, head] = heads[name];
    const std::vector<int>& kept = run.parts.at(hook_of(layer)).heads;
    const size_t rank = std::ranges::find(kept, head) - kept.begin();
    pattern = Array({size, size}, {run[hook_of(layer)].data() + rank * size * size, size * size});
  }
}

}  // namespace

std::vector<Edge> Model::edges(const std::vector<PatchCase>& cases,
                               const EdgeOptions& options) const {
  check_scoring(cases, options);
  PairGroups pairs(*impl_, cases, options);
  std::vector<Edge> edges;
  for (const ScoredEdge& edge : score_edges(pairs, options))
    edges.push_back(named(pairs.graph(), edge));
  warn_of_small_gaps(*impl_, cases, pairs.clean(), pairs.corrupt(), "an edge's score");
  return edges;
}

Circuit Model::circuit(const std::vector<PatchCase>& cases, const CircuitOptions& options) const {
  check_choice(options);
  if (!options.check) check_scoring(cases, options.scoring);
  PairGroups pairs(*impl_, cases, options.scoring);
  CircuitSearch search(cases, pairs,
                       options.check ? find_edges(pairs.graph(), *options.check)
                                     : score_edges(pairs, options.scoring));
  std::vector<int> sizes = options.sizes.value_or(std::vector<int>());
  int top = std::min(options.edges.value_or(search.all()), search.all());
  if (options.edges && !options.sizes) sizes = {top / 8, top / 4, top / 2, 2 * top, 4 * top};
  if (!options.edges && !options.check) top = search.reach(options.faithfulness.value_or(0.9));
  sizes.push_back(top);
  search.check(sizes);
  warn_of_small_gaps(*impl_, cases, pairs.clean(), pairs.corrupt(), "a circuit's faithfulness");

  Circuit result = search.describe(top);
  if (!options.check) result.method = options.scoring.method;
  add_patterns(*this, pairs.graph(), cases[0].clean, result);
  return result;
}

}  // namespace clearhead
