#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/dtype.h"
#include "cli/commands.h"
#include "cli/common.h"
#include "cli/files/case_flags.h"
#include "cli/files/texts.h"
#include "cli/terminal/signed_map.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

/// What the mean case's patches did: for an ablation the change, and otherwise the share recovered.
std::vector<float> changes_of(const Patching& mean) {
  const Array& source = mean.corrupt.empty() ? mean.effects : mean.recovered;
  std::vector<float> values(source.data(), source.data() + source.size());
  for (float& value : values) value -= mean.corrupt.empty() ? mean.clean[0] : 0;
  return values;
}

std::string place_of(const Patching& mean, const std::vector<int>& where, size_t rank) {
  return fmt::format("{:>2} {}", where.empty() ? static_cast<int>(rank) : where[rank],
                     clip(quoted_token(mean.tokens[0][rank]), 16));
}

/// With a row for each position or, for heads, for each layer.
SignedMap map_of(const Patching& mean, const std::vector<float>& values,
                 const std::vector<int>& where) {
  const size_t layers = mean.layers.size();
  const size_t columns = values.size() / layers;
  if (mean.by == PatchAxis::head) return SignedMap::of_heads(values.data(), layers, columns);
  SignedMap map{"layer"};
  for (size_t position = 0; position < columns; ++position) {
    map.rows.push_back(place_of(mean, where, position));
    for (size_t layer = 0; layer < layers; ++layer)
      map.values.push_back(values[layer * columns + position]);
  }
  return map;
}

/// For what does not fit a map, and for standard errors.
void print_largest(const Patching& mean, const std::vector<float>& values,
                   const std::vector<int>& where, size_t most) {
  std::vector<size_t> cells(values.size());
  std::iota(cells.begin(), cells.end(), 0);
  std::erase_if(cells, [&](size_t cell) { return std::isnan(values[cell]); });
  std::ranges::stable_sort(cells, std::greater(),
                           [&](size_t cell) { return std::abs(values[cell]); });
  const bool has_positions =
      mean.by == PatchAxis::position || mean.by == PatchAxis::head_and_position;
  const size_t positions = has_positions ? mean.effects.shape().back() : 1;
  const size_t columns = values.size() / mean.layers.size() / positions;
  const Array& errors = mean.corrupt.empty() ? mean.effects_error : mean.recovered_error;
  Table table("llrl");
  for (const size_t cell : std::span(cells).first(std::min(most, cells.size()))) {
    const int layer = mean.layers[cell / positions / columns];
    const float error = errors.data()[cell];
    table.row({mean.by == PatchAxis::position
                   ? fmt::format("layer {}", layer)
                   : fmt::format("{} {}.{}", mean.by == PatchAxis::neuron ? "neuron" : "head",
                                 layer, cell / positions % columns),
               has_positions ? place_of(mean, where, cell % positions) : "",
               fmt::format("{:.3f}", values[cell]),
               std::isnan(error) ? "" : fmt::format("± {:.3f}", error)});
  }
  table.print();
}

void print_patching(const Patching& all, const Model& model, const PatchOptions& options,
                    const std::vector<int>& where) {
  const Patching mean = all.mean();
  const bool ablation = mean.corrupt.empty();
  const bool several = all.clean.size() > 1;
  const std::string cases = several ? fmt::format(", mean of {} cases", all.clean.size()) : "";
  print_line("{}  {}", bold((ablation ? "Ablating " : "Patching ") + mean.hook),
             dim(printable(model.origin().model) + cases +
                 (options.estimate ? ", estimated from gradients" : "")));
  print_line("The metric is {:.3f} on the clean prompt{}.\n", mean.clean[0],
             ablation ? "" : fmt::format(", and {:.3f} on the corrupt one", mean.corrupt[0]));
  if (!ablation && mean.clean == mean.corrupt)
    return print_line("The two are the same, so there is nothing to recover.");

  const std::vector<float> values = changes_of(mean);
  const bool from_first_layer = mean.layers.back() + 1 == std::ssize(mean.layers);
  const bool fits_map =
      from_first_layer && (mean.by == PatchAxis::head || mean.by == PatchAxis::position);
  const SignedMap map = fits_map ? map_of(mean, values, where) : SignedMap();
  fits_map ? print_signed_map(map) : print_largest(mean, values, where, 20);
  print_line("{}", dim(wrap(ablation ? "The change in the metric without that one activation."
                                     : "The share of the gap that one clean activation recovers in "
                                       "the corrupt run: 0 is none of it, and 1 is all.")));
  if (fits_map && mean.by == PatchAxis::head)
    print_line("\nRaise it most: {}\nLower it most: {}", strongest_heads(map, 1),
               strongest_heads(map, -1));
  if (!fits_map || !several) return;
  print_line("\nThe largest, with their standard errors:");
  print_largest(mean, values, where, 5);
}

/// "blocks.9.attn.hook_q:6,9" is those heads of that hook point.
Hook parse_receiver(const std::string& text) {
  const size_t colon = text.find(':');
  if (colon == std::string::npos) return text;
  return at(text.substr(0, colon), {.heads = parse_ids(text.substr(colon + 1))});
}

struct Patch {
  CaseFlags input;
  std::vector<int> where;
  std::vector<std::string> into;
  std::vector<std::string> subjects;
  std::vector<std::string> reference;
  std::optional<std::string> reference_file;
  PatchOptions options;
  ModelFlags model;

  void declare(Flags& flags) {
    input.declare(flags);
    flags.add("--target", kTargetFlag.value, input.target, kTargetFlag.help);
    flags.add("--subject", "WORDS", subjects,
              "The words that get --noise: one for all, or one for each --clean");
    flags.add(
        "--reference", "TEXT", reference,
        "A prompt whose activations --ablate uses; may be repeated (default: the clean ones)");
    flags.add("--reference-file", "PATH", reference_file, "The same from a file, one on each line");
    flags.group("Options");
    flags.add("--where", "P", where, "Patch only at these positions, as in 4,-1");
    flags.add("--into", "HOOK[:H,H]", into,
              "Path patching: let each patch reach only these, as in blocks.9.attn.hook_q:6,9; may "
              "be repeated");
    flags.add_table(options);
    model.declare(flags, kGpt2);
    model.declare_zero(flags);
  }

  [[nodiscard]] std::vector<PatchCase> read_cases() {
    std::vector<PatchCase> cases = input.read(!options.ablate && !options.noise);
    if (int{cases[0].corrupt.has_value()} + int{options.ablate.has_value()} +
            int{options.noise.has_value()} !=
        1)
      throw UsageError("give either --corrupt or --ablate, or --noise");
    if (options.noise && subjects.empty() && input.table() != nullptr)
      subjects = input.table()->cells("subject");
    if (subjects.size() > 1 && subjects.size() != cases.size())
      throw UsageError("give one --subject, or one for each --clean");
    for (size_t i = 0; i < cases.size(); ++i) {
      cases[i].where = where;
      if (!subjects.empty()) cases[i].subject = subjects[i % subjects.size()];
    }
    return cases;
  }

  void run() {
    const std::vector<PatchCase> cases = read_cases();
    std::ranges::transform(into, std::back_inserter(options.into), parse_receiver);
    if (reference_file) {
      TextsFlags lines;
      lines.file = reference_file;
      lines.reading = input.reading;
      for (const Input& line : lines.read_all().inputs) reference.push_back(*line.text());
    }
    options.reference = input.prompts(reference, {});
    const Model loaded = model.load();
    if (const std::string& dtype = model.dtype; rounds_to_bytes(dtype))
      note(dtype + "'s rounding can hide small effects; check those in f32");
    options.edits = model.edits(loaded);
    ProgressBar progress("patches");
    options.on_progress = progress.callback();
    Patching result;
    input.blame([&] { result = loaded.patch(cases, options); });
    progress.erase();
    input.print_notes();
    model.json ? write_json(loaded, result, input.table() != nullptr || cases.size() > 1)
               : print_patching(result, loaded, options, where);
  }

  void write_json(const Model& loaded, const Patching& result, bool many) const {
    JsonWriter json = model.begin_json(loaded.origin());
    const auto each = [&](const char* name, const auto& values) {
      json.key(name);
      if (values.empty()) return json.null();
      many ? json.value(values) : json.value(values[0]);
    };
    const auto grid = [&](const char* name, const Array& values) {
      json.key(name);
      if (values.size() == 0) return json.null();
      many ? json.value(values) : json.slice(values, 0);
    };
    json.field("hook", result.hook);
    json.field("by", name_of(result.by));
    each("tokens", result.tokens);
    each("clean", result.clean);
    each("corrupt", result.corrupt);
    grid("effects", result.effects);
    grid("recovered", result.recovered);
    json.field("layers", result.layers);
    if (many) {
      const Patching mean = result.mean();
      json.key("mean").open('{');
      for (const auto& [name, values] : {std::pair("effects", mean.effects),
                                         {"effects_error", mean.effects_error},
                                         {"recovered", mean.recovered},
                                         {"recovered_error", mean.recovered_error}}) {
        json.key(name);
        values.size() == 0 ? json.null() : json.slice(values, 0);
      }
      json.close('}');
    }
    json.finish();
  }
};

}  // namespace

Command patch_command() {
  return make_command<Patch>("patch",
                             "Find which activations carry an answer, by patching or ablating each",
                             R"(patch --bos --answer " Mary" --foil " John" \
    --clean "When John and Mary went to the shops, John gave the bag to" \
    --corrupt "When John and Mary went to the shops, Mary gave the bag to")");
}

}  // namespace clearhead::cli
