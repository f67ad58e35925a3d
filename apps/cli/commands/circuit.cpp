#include <algorithm>
#include <cmath>

#include "base/string_util.h"
#include "cli/commands.h"
#include "cli/common.h"
#include "cli/files/case_flags.h"
#include "cli/files/page_flags.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"
#include "formats/json.h"

namespace clearhead::cli {
namespace {

std::string plus_or_minus(float error) {
  return std::isnan(error) ? "" : fmt::format("± {:.3f}", error);
}

void print_curve(const Circuit& circuit) {
  Table table("rrrrrl");
  table.header({"largest", "edges", "nodes", "metric", "faithfulness", ""});
  for (const CircuitSize& size : circuit.curve) {
    std::vector<std::string> cells = {std::to_string(size.top),
                                      std::to_string(size.edges),
                                      std::to_string(size.nodes),
                                      fmt::format("{:.3f}", size.kept),
                                      fmt::format("{:.3f}", size.faithfulness),
                                      plus_or_minus(size.error)};
    if (size.top == circuit.top) std::ranges::transform(cells, cells.begin(), bold);
    table.row(cells);
  }
  table.print();
  print_line("{}\n", dim(wrap("Each row takes the largest edges, and drops those on no path from "
                              "the input to the logits.")));
}

void print_circuit(const Circuit& circuit, const std::string& model) {
  constexpr size_t kShownEdges = 12;
  print_line("{}  {}",
             bold(fmt::format("A circuit of {} edges, out of {}", circuit.edges.size(),
                              circuit.all_edges)),
             dim(printable(model) +
                 (circuit.cases > 1 ? fmt::format(", mean of {} cases", circuit.cases) : "") +
                 (circuit.method ? ", by " + name_of(*circuit.method) : "")));
  print_line("{}\n", wrap(fmt::format("The metric is {:.3f} on the clean prompt, and {:.3f} on the "
                                      "corrupt one. With every other edge carrying its corrupt "
                                      "value, the circuit keeps {:.3f}: a faithfulness of {}.",
                                      circuit.clean, circuit.corrupt, circuit.kept,
                                      trim(fmt::format("{:.3f} {}", circuit.faithfulness,
                                                       plus_or_minus(circuit.error))))));
  if (circuit.curve.size() > 1) print_curve(circuit);
  if (circuit.edges.empty())
    return print_line(
        "None of those edges lies on a path from the input to the logits; take more.");
  print_line("{}", wrap("Nodes: " + join(circuit.nodes, " ")));
  if (!circuit.method) return;
  print_line("");
  Table table("llrl");
  table.header({"from", "to", "score", ""});
  for (const Edge& edge :
       std::span(circuit.edges).first(std::min(kShownEdges, circuit.edges.size())))
    table.row(
        {edge.source, edge.target, fmt::format("{:.3f}", edge.score), plus_or_minus(edge.error)});
  table.print();
  print_line("{}", dim(wrap("The largest edges. A score estimates the metric's change if that edge "
                            "alone were corrupt. "
                            "--json lists the circuit, and --html draws it.")));
}

/// What `circuit --json` or the page's export wrote.
std::vector<Edge> read_edges(const Json& file) {
  const Json edges = file["edges"];
  if (!edges.is_array()) edges.reject("a list of edges is expected, as `circuit --json` writes");
  std::vector<Edge> result;
  for (const Json& edge : edges.items()) {
    result.push_back({edge["source"].as_string(), edge["target"].as_string(),
                      static_cast<float>(edge["score"].number_or(NAN)),
                      static_cast<float>(edge["error"].number_or(NAN))});
  }
  return result;
}

/// On another model the same names mean other heads, and the circuit would only seem to fail.
void note_other_setting(const Json& file, const Model& model, bool bos) {
  const std::string name = file["model"].string_or(model.origin().model);
  if (name != model.origin().model && model.origin().revision != file["revision"].string_or("none"))
    note(fmt::format("that circuit was found in {}, but this is {}; choose the model with -m",
                     printable(name), printable(model.origin().model)));
  if (file["bos"].bool_or(bos) != bos)
    note(fmt::format("that circuit was found {} --bos", bos ? "without" : "with"));
}

struct FindCircuit {
  CaseFlags input;
  std::optional<std::string> check;
  std::vector<int> sizes;
  CircuitOptions options;
  PageFlags page;
  ModelFlags model;

  void declare(Flags& flags) {
    input.declare(flags);
    flags.group("Options");
    flags.add_table(options);
    flags.add("--sizes", "N", sizes,
              "Other numbers of edges to check for the curve, as in 50,100,400");
    flags.add("--check", "FILE", check,
              "Only check the circuit that an earlier --json wrote, as on new prompts");
    page.declare(flags, "Also draw the circuit in this page", false);
    model.declare(flags, kGpt2);
  }

  void run() {
    const std::vector<PatchCase> cases = input.read(true);
    if (!cases[0].corrupt) throw UsageError("give a --corrupt prompt");
    if (int{options.edges.has_value()} + int{options.faithfulness.has_value()} +
            int{check.has_value()} >
        1)
      throw UsageError("give only one of --edges, --faithfulness and --check");
    const Json earlier = check ? Json::load(*check) : Json::empty("");
    if (check) options.check = read_edges(earlier);
    if (!sizes.empty()) options.sizes = sizes;
    page.prepare();
    const Model loaded = model.load();

    note_other_setting(earlier, loaded, model.options.bos);
    ProgressBar progress("cases");
    options.scoring.on_progress = progress.callback();
    Circuit circuit;
    input.blame([&] { circuit = loaded.circuit(cases, options); });
    progress.erase();
    input.print_notes();
    if (page.wanted()) page.save(circuit.show());
    if (!model.json) return print_circuit(circuit, loaded.origin().model);
    JsonWriter json = model.begin_json(loaded.origin());
    json.field("bos", model.options.bos);
    ResultWriter(json, {"curve_edges", "tokens", "patterns"}).fields(circuit);
    json.finish();
  }
};

}  // namespace

Command circuit_command() {
  return make_command<FindCircuit>(
      "circuit", "Find the few edges between heads and MLPs that do a task, and check them",
      R"(circuit --bos --answer " Mary" --foil " John" --html circuit.html \
    --clean "Then, Mary and John went to the store. John gave a drink to" \
    --corrupt "Then, Alice and Bob went to the store. Mark gave a drink to")");
}

}  // namespace clearhead::cli
