#include <algorithm>

#include "base/string_util.h"
#include "cli/commands.h"
#include "cli/common.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

constexpr size_t kMaxShown = 4;

std::vector<float> row_of(const Array& array, size_t row) {
  const size_t width = array.shape()[1];
  return {array.data() + row * width, array.data() + (row + 1) * width};
}

std::string format_vector(const std::vector<float>& vector) {
  std::vector<std::string> numbers;
  for (size_t i = 0; i < std::min(vector.size(), kMaxShown); ++i) {
    std::string number = fmt::format("{:.4f}", vector[i]);
    number.erase(number.find_last_not_of('0') + 1);
    numbers.push_back(number.ends_with('.') ? number.substr(0, number.size() - 1) : number);
  }
  return fmt::format("[{}{}]", join(numbers, ", "), vector.size() > kMaxShown ? ", …" : "");
}

/// "0.8000 bank + 0.2000 Money"
std::string format_recipe(const Blend& blend, size_t word) {
  const std::vector<float> weights = row_of(blend.weights, word);
  std::vector<size_t> used;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] > 0) used.push_back(i);
  }
  std::ranges::stable_sort(used, std::greater(), [&](size_t i) { return weights[i]; });
  std::vector<std::string> terms;
  for (size_t i = 0; i < std::min(used.size(), kMaxShown); ++i) {
    terms.push_back(fmt::format("{:.4f} {}", weights[used[i]], printable(blend.words[used[i]])));
  }
  return join(terms, " + ") + (used.size() > kMaxShown ? " + …" : "");
}

std::vector<std::string> unknown_words(const Blend& blend) {
  std::vector<std::string> words;
  for (size_t i = 0; i < blend.words.size(); ++i) {
    if (!blend.known[i]) words.push_back(blend.words[i]);
  }
  return words;
}

void print_blend(const Blend& blend) {
  print_line("{}\n", bold("Each word becomes a mean of the words, weighted by similarity"));
  Table table("llll");
  table.header({"word", "looked up", "weights", "blended"});
  for (size_t i = 0; i < blend.words.size(); ++i) {
    const bool known = blend.known[i];
    table.row({printable(blend.words[i]), known ? format_vector(row_of(blend.inputs, i)) : "–",
               format_recipe(blend, i), known ? format_vector(row_of(blend.vectors, i)) : "–"});
  }
  table.print();
  print_line("\nVectors: {}\nSimilarities: {}", printable(blend.vector_source),
             printable(blend.similarity_source));
  if (const std::vector<std::string> unknown = unknown_words(blend); !unknown.empty()) {
    print_line("{}", wrap("No vector for: " + printable(join(unknown, ", "))));
  }
}

struct BlendText {
  InputFlags input;
  ModelFlags model;
  BlendOptions options;

  void declare(Flags& flags) {
    input.declare(flags, false);
    flags.add_table(options);
    model.declare(flags, "");
  }

  void run() {
    if (!model.name.empty() && !options.vectors.empty()) {
      throw UsageError("give --vectors or --model, not both");
    }
    if (model.name.empty() && !model.options.adapter.empty())
      throw UsageError("--adapter needs --model");
    const Input given = input.read();
    const std::string& text = *given.text();
    options.text.encoding = input.reading.encoding;
    if (model.name.empty()) return report(blend(text, options), std::nullopt);
    const Model loaded = model.load();
    report(loaded.blend(text, options), loaded.origin());
  }

  void report(const Blend& blend, const std::optional<Origin>& origin) const {
    if (!model.json) return print_blend(blend);
    JsonWriter json = model.begin_json(origin.value_or(Origin{}));
    json.field("words", blend.words);
    json.field("weights", blend.weights);
    json.key("vectors").open('[');
    for (size_t i = 0; i < blend.words.size(); ++i) {
      blend.known[i] ? json.value(row_of(blend.vectors, i)) : json.null();
    }
    json.close(']');
    json.field("missing", unknown_words(blend));
    json.field("vector_source", blend.vector_source);
    json.field("similarity_source", blend.similarity_source);
    json.finish();
  }
};

}  // namespace

Command blend_command() {
  return make_command<BlendText>("blend", "Attention by plain similarity; needs no model",
                                 R"(blend "The bank of the river")");
}

}  // namespace clearhead::cli
