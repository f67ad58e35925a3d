// The library's results to Python's. A struct becomes the dataclass of that name in
// clearhead.results, or a dict for the package to reshape.
#pragma once

#include <nanobind/nanobind.h>

#include <concepts>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "clearhead/clearhead.hpp"

namespace clearhead::python {

namespace nb = nanobind;

/// Shares the numbers, and keeps them alive. An array that was never made becomes None.
nb::object convert(const Array& array);
nb::object convert(const std::string& text);
nb::object convert(AttentionKind kind);
nb::object convert(FinishReason reason);
nb::object convert(PatchAxis axis);
nb::object convert(const Origin& x);
nb::object convert(const Config& x);
nb::object convert(const Info& x);
nb::object convert(const Runtime& x);
nb::object convert(const Token& x);
nb::object convert(const Where& x);
nb::object convert(const HookInfo& x);
nb::object convert(const Run& x);
nb::object convert(const HeadLink& x);
nb::object convert(const Focus& x);
nb::object convert(const Attention& x);
nb::object convert(const Candidate& x);
nb::object convert(const Prediction& x);
nb::object convert(const Predictions& x);
nb::object convert(const Score& x);
nb::object convert(const Generation& x);
nb::object convert(const Message& x);
nb::object convert(const Embeddings& x);
nb::object convert(const Comparison& x);
nb::object convert(const Match& x);
nb::object convert(const Matches& x);
nb::object convert(const Label& x);
nb::object convert(const Classifications& x);
nb::object convert(const Blend& x);
nb::object convert(const Patching& x);
nb::object convert(const DirectShares& x);
nb::object convert(const Lens& x);
nb::object convert(const HeadScores& x);
nb::object convert(Measure measure);
nb::object convert(const Gradients& x);
nb::object convert(const Attribution& x);
nb::object convert(const TrainStep& x);
nb::object convert(const Evaluation& x);
nb::object convert(const AttentionResult& x);

template <typename Number>
requires std::is_arithmetic_v<Number> nb::object convert(Number number) { return nb::cast(number); }

template <typename Value>
nb::object convert(const std::optional<Value>& value) {
  return value ? convert(*value) : nb::none();
}

template <typename Item>
nb::object convert(const std::vector<Item>& items) {
  nb::list list;
  for (const Item& item : items) list.append(convert(item));
  return list;
}

template <typename Value>
nb::object convert(const std::map<std::string, Value>& entries) {
  nb::dict dict;
  for (const auto& [key, value] : entries) dict[convert(key)] = convert(value);
  return dict;
}

}  // namespace clearhead::python
