#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/input_error.h"
#include "cli/commands.h"
#include "cli/common.h"
#include "cli/files/case_table.h"
#include "cli/terminal/signed_map.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

double mean_of(const std::vector<float>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

/// The cases' mean change, [layer, column]; for patching, as a share of their mean gap.
std::vector<float> mean_change(const Patching& result) {
  const size_t cases = result.clean.size();
  const std::vector<float>& base = result.corrupt.empty() ? result.clean : result.corrupt;
  std::vector<float> mean(result.effects.size() / cases);
  for (size_t cell = 0; cell < mean.size(); ++cell) {
    double change = 0;
    double unit = 0;
    for (size_t i = 0; i < cases; ++i) {
      const float effect = result.effects.data()[i * mean.size() + cell];
      if (std::isnan(effect)) continue;
      change += effect - base[i];
      unit += result.corrupt.empty() ? 1 : result.clean[i] - result.corrupt[i];
    }
    mean[cell] = static_cast<float>(change / unit);
  }
  return mean;
}

SignedMap by_position(const Patching& result, const std::vector<float>& values) {
  const size_t layers = result.effects.shape()[1];
  const size_t positions = result.effects.shape()[2];
  const std::vector<std::string>& tokens = result.tokens[0];
  SignedMap map{"layer"};
  for (size_t position = 0; position < positions; ++position) {
    map.rows.push_back(
        fmt::format("{:>2} {}", position,
                    position < tokens.size() ? clip(quoted_token(tokens[position]), 16) : ""));
    for (size_t layer = 0; layer < layers; ++layer)
      map.values.push_back(values[layer * positions + position]);
  }
  return map;
}

void print_patching(const Patching& result, const std::string& model, bool estimated) {
  const bool ablation = result.corrupt.empty();
  const std::string cases =
      result.clean.size() > 1 ? fmt::format(", mean of {} cases", result.clean.size()) : "";
  print_line("{}  {}", bold((ablation ? "Ablating " : "Patching ") + result.hook),
             dim(printable(model) + cases + (estimated ? ", estimated from gradients" : "")));
  print_line(
      "The metric is {:.3f} on the clean prompt{}.\n", mean_of(result.clean),
      ablation ? "" : fmt::format(", and {:.3f} on the corrupt one", mean_of(result.corrupt)));
  if (!ablation && mean_of(result.clean) == mean_of(result.corrupt))
    return print_line("The two are the same, so there is nothing to recover.");

  const std::vector<float> values = mean_change(result);
  const bool by_head = result.by == PatchAxis::head;
  const SignedMap map = by_head ? SignedMap::of_heads(values.data(), result.effects.shape()[1],
                                                      result.effects.shape()[2])
                                : by_position(result, values);
  print_signed_map(map);
  print_line("{}", dim(wrap(ablation ? "The change in the metric without that one activation."
                                     : "The share of the gap that one clean activation recovers in "
                                       "the corrupt run: 0 is none of it, and 1 is all.")));
  if (by_head)
    print_line("\nRaise it most: {}\nLower it most: {}", strongest_heads(map, 1),
               strongest_heads(map, -1));
}

/// The cases' answers or foils, as texts or as ids.
struct TokenFlags {
  std::vector<std::string> texts;
  std::vector<int> ids;

  void declare(Flags& flags, const std::string& name, std::string_view help) {
    flags.add(name, "TOKEN", texts, help);
    flags.add(name + "-id", "ID", ids, "The same as a token id");
  }

  [[nodiscard]] std::vector<Input> read() const {
    std::vector<Input> tokens(texts.begin(), texts.end());
    for (const int id : ids) tokens.emplace_back(std::vector{id});
    return tokens;
  }
};

struct Patch {
  std::vector<std::string> clean;
  std::vector<std::string> corrupt;
  std::vector<std::string> clean_ids;
  std::vector<std::string> corrupt_ids;
  TokenFlags answer;
  TokenFlags foil;
  std::optional<std::string> pair;
  std::optional<Input> target;
  std::optional<std::string> file;
  TextOptions reading;
  PatchOptions options;
  ModelFlags model;

  void declare(Flags& flags) {
    flags.group("Input");
    flags.add("--clean", "TEXT", clean,
              "The prompt that gives the answer; repeat the flags for more cases");
    flags.add("--corrupt", "TEXT", corrupt,
              "A prompt of equal length that does not give the answer");
    flags.add("--clean-ids", "1,2,3", clean_ids, "Token ids in place of --clean");
    flags.add("--corrupt-ids", "1,2,3", corrupt_ids, "Token ids in place of --corrupt");
    flags.add("--pair", "TEXT", pair, "A second text after each prompt, as a cross-encoder takes");
    answer.declare(flags, "--answer", "The metric is this token's logit, or this label's");
    foil.declare(flags, "--foil", kFoilFlag.help);
    flags.add("--file", "PATH", file,
              "A table of cases, with the column clean and any of corrupt, answer and foil");
    flags.add_table(reading);
    flags.add("--target", kTargetFlag.value, target, kTargetFlag.help);
    flags.group("Options");
    flags.add_table(options);
    model.declare(flags, kGpt2);
    model.declare_zero(flags);
  }

  /// Each column gives what its own flag does not. Returns what the user may not expect.
  std::vector<std::string> take_columns(const CaseTable& table) {
    std::vector<std::string> notes;
    const auto take = [&](const std::string& column, std::vector<std::string>& texts, bool given,
                          bool required) {
      if (given && table.has(column, texts.size() == 1 ? texts[0] : ""))
        notes.push_back(
            fmt::format("--{0} takes the place of {1}'s {0} column", column, table.name()));
      if (!given && (required || table.has(column))) texts = table.cells(column);
    };
    clean = table.cells("clean");
    const auto spaced =
        std::ranges::find_if(clean, [](const std::string& text) { return text.ends_with(' '); });
    if (spaced != clean.end()) {
      notes.push_back(table.place(spaced - clean.begin()) +
                      ": the prompt ends in a space, which may be a token of its own");
    }
    if (!options.ablate) take("corrupt", corrupt, !corrupt.empty() || !corrupt_ids.empty(), true);
    take("answer", answer.texts, !answer.read().empty(), true);
    take("foil", foil.texts, !foil.read().empty(), false);
    if (foil.read().empty() && !table.others().empty()) {
      notes.push_back(fmt::format(
          "{} has no foil column, so the metric is the answer's logit alone; not used: {}",
          table.name(), table.others()));
    }
    return notes;
  }

  [[nodiscard]] std::vector<PatchCase> read_cases() const {
    const auto prompts = [&](const std::vector<std::string>& texts,
                             const std::vector<std::string>& ids) {
      if (pair && !ids.empty()) throw UsageError("--pair goes with texts, not with ids");
      std::vector<Input> inputs;
      inputs.reserve(texts.size() + ids.size());
      for (const std::string& text : texts)
        inputs.push_back(pair ? Input::pair(text, *pair) : text);
      for (const std::string& list : ids) inputs.emplace_back(parse_ids(list));
      return inputs;
    };
    std::vector<PatchCase> cases;
    for (const Input& input : prompts(clean, clean_ids))
      cases.push_back({.clean = input, .target = target});
    const auto deal = [&](const char* flag, const std::vector<Input>& inputs,
                          std::optional<Input> PatchCase::*field) {
      if (inputs.size() > 1 && inputs.size() != cases.size())
        throw UsageError(fmt::format("give one {}, or one for each --clean", flag));
      for (size_t i = 0; !inputs.empty() && i < cases.size(); ++i)
        cases[i].*field = inputs[i % inputs.size()];
    };
    deal("--corrupt", prompts(corrupt, corrupt_ids), &PatchCase::corrupt);
    deal("--answer", answer.read(), &PatchCase::answer);
    deal("--foil", foil.read(), &PatchCase::foil);
    if (cases.empty() || !cases[0].answer)
      throw UsageError("give a --clean prompt and an --answer");
    if (cases[0].corrupt.has_value() == options.ablate.has_value())
      throw UsageError("give either --corrupt or --ablate");
    return cases;
  }

  void run() {
    if (file && (!clean.empty() || !clean_ids.empty()))
      throw UsageError("give --clean or --file, not both");
    std::optional<CaseTable> table;
    std::vector<std::string> notes;
    if (file) notes = take_columns(table.emplace(*file, reading));
    const std::vector<PatchCase> cases = read_cases();
    const Model loaded = model.load();
    if (model.options.dtype == "int8")
      note("int8's rounding can hide small effects; check those in f32");
    options.edits = model.edits(loaded);
    ProgressBar progress("patches");
    options.on_progress = progress.callback();
    Patching result;
    try {
      result = loaded.patch(cases, options);
    } catch (const InputError& error) {
      if (!table) throw;
      fail(error.kind(), "{}: {}", table->place(error.index()), error.cause());
    }
    progress.erase();
    for (const std::string& text : notes) note(text);
    model.json ? write_json(loaded, result, file || cases.size() > 1)
               : print_patching(result, loaded.origin().model, options.estimate);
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
