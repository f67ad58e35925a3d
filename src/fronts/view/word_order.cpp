// How a model knows where a word stands, and what it is left with if it does not.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/cosine.h"
#include "inspect/position_analysis.h"
#include "model/positions.h"
#include "view/alphabet.h"
#include "view/experiments.h"

namespace clearhead::viewer {
namespace {

constexpr int kPatternSize = 64;
constexpr int kOrderTokens = 24;

std::vector<int> counting(int count, int first = 0, int step = 1) {
  std::vector<int> numbers(count);
  for (int i = 0; i < count; ++i) numbers[i] = first + i * step;
  return numbers;
}

/// A table with a row for each of `rows` and a column for each of `cols`.
void write_pattern(Answer& out, const char* name, const std::vector<int>& rows,
                   const std::vector<int>& cols, FunctionRef<float(size_t, int)> value) {
  std::vector<float> values;
  for (size_t row = 0; row < rows.size(); ++row) {
    for (const int col : cols) values.push_back(value(row, col));
  }
  out.key(name).open('{');
  out.field("rows", rows);
  out.field("cols", cols);
  out.numbers("values", values);
  out.close('}');
}

/// Across the whole context, in the dimensions that vary most: the others are nearly flat.
void write_learned(Answer& out, const LoadedModel& model) {
  const Spec& spec = model.spec();
  const int count = std::min(spec.context, 2 * kPatternSize);
  const int step = spec.context / count;
  const Array table = position_vectors(model, counting(count, 0, step));
  std::vector<double> spread(spec.width);
  for (int dim = 0; dim < spec.width; ++dim) {
    double mean = 0;
    for (int row = 0; row < count; ++row) mean += row_of(table, row)[dim] / count;
    for (int row = 0; row < count; ++row) spread[dim] += std::abs(row_of(table, row)[dim] - mean);
  }
  std::vector<int> dims = counting(spec.width);
  std::ranges::stable_sort(dims, std::greater(), [&](int dim) { return spread[dim]; });
  dims.resize(std::min(spec.width, kPatternSize));
  write_pattern(out, "learned", counting(count, 0, step), dims,
                [&](size_t row, int dim) { return row_of(table, row)[dim]; });
}

void write_distance_bias(Answer& out, const LoadedModel& model) {
  const StackSpec& stack = model.spec().reader();
  const std::vector<int> distances = counting(kPatternSize + 1, -kPatternSize / 2);
  const Array table = distance_biases(model, stack, distances);
  write_pattern(out, "relative", distances, counting(stack.shape.heads),
                [&](size_t row, int head) { return row_of(table, row)[head]; });
}

std::vector<int> order_ids(const LoadedModel& engine, const Json& given) {
  const Input input = read_input(given).value_or("");
  require_length(engine, input, kOrderTokens, "a sentence");
  // After a space, the first word is the same token as it is further on.
  const bool spaced =
      input.text() != nullptr && !Alphabet::of(engine.require_tokenizer().pipeline());
  std::vector<int> ids = engine.prepare(spaced ? " " + *input.text() : input, {}).ids;
  engine.check(ids);
  return ids;
}

/// For each token of `first`, its place in `second`, or −1.
std::vector<int> partners_of(const std::vector<int>& first, std::vector<int> second) {
  std::vector<int> partners;
  for (const int id : first) {
    const auto found = std::ranges::find(second, id);
    partners.push_back(found == second.end() ? -1 : static_cast<int>(found - second.begin()));
    if (found != second.end()) *found = -1;
  }
  return partners;
}

}  // namespace

void write_position_patterns(Answer& out, const Model* model) {
  const LoadedModel* own = model != nullptr ? &loaded(*model) : nullptr;
  const PositionSpec spec = own != nullptr ? own->spec().positions : PositionSpec{};
  const std::vector<int> positions = counting(kPatternSize);

  std::vector<float> row(kPatternSize);
  write_pattern(out, "sinusoidal", positions, counting(kPatternSize),
                [&](size_t position, int dim) {
                  if (dim == 0)
                    write_sinusoids(static_cast<int>(position), Pairing::interleaved, row);
                  return row[dim];
                });
  const RotarySpec rotary =
      own != nullptr ? own->spec().stack.layers[0].attention.rotary : RotarySpec{};
  const std::vector<float> frequencies =
      rotary ? rotary.frequencies : rotary_frequencies(1e4, kPatternSize);
  row.resize(2 * frequencies.size());
  write_pattern(out, "rotary", positions, counting(static_cast<int>(frequencies.size())),
                [&](size_t position, int pair) {
                  if (pair == 0)
                    write_cos_sin(static_cast<int>(position), frequencies, 1, row.data());
                  return row[pair];
                });
  if (own == nullptr) return;
  if (spec.kind == PositionKind::learned) write_learned(out, *own);
  if (spec.buckets > 0) write_distance_bias(out, *own);
}

void write_word_order(Answer& out, const Model& model, const Json& question) {
  const LoadedModel& engine = loaded(model);
  const std::vector<int> first = order_ids(engine, question["first"]);
  const std::vector<int> second = order_ids(engine, question["second"]);
  const std::vector<int> partners = partners_of(first, second);
  out.field("first", engine.labels(first));
  out.field("second", engine.labels(second));
  out.field("same_tokens", std::ranges::is_permutation(first, second));

  std::vector<std::pair<bool, bool>> variants = {{true, false}, {false, false}};
  if (engine.spec().reader().causal) variants.insert(variants.end(), {{true, true}, {false, true}});
  out.key("variants").objects(variants, [&](std::pair<bool, bool> variant) {
    const auto [positions, mask] = variant;
    const Array a = read_with(engine, first, positions, mask);
    const Array b = read_with(engine, second, positions, mask);
    out.field("positions", positions);
    out.field("mask", mask);
    out.key("pairs").open('[');
    for (size_t i = 0; i < first.size(); ++i) {
      if (partners[i] < 0) continue;
      const std::span<const float> here = row_of(a, i);
      const std::span<const float> there = row_of(b, partners[i]);
      std::vector<float> change(here.size());
      std::ranges::transform(here, there, change.begin(), std::minus());
      out.open('{');
      out.field("first", i);
      out.field("second", partners[i]);
      out.field("cosine", cosine(here, there));
      out.field("distance",
                std::sqrt(std::inner_product(change.begin(), change.end(), change.begin(), 0.0)));
      out.numbers("change", change);
      out.close('}');
    }
    out.close(']');
  });
}

}  // namespace clearhead::viewer
