// Templates come from strangers, so everything that one can make grow has a bound.
#pragma once

#include <cstddef>

namespace clearhead::jinja {

inline constexpr size_t kMaxSourceBytes = 256 << 10;  // Real templates reach about 20 kB.
inline constexpr size_t kMaxNameBytes = 128;
inline constexpr size_t kMaxArguments = 100;
inline constexpr size_t kMaxVariablesBytes = 16 << 20;
inline constexpr size_t kMaxOutputBytes = 32 << 20;
inline constexpr size_t kMaxMemoryBytes = 256 << 20;
inline constexpr size_t kMaxRangeItems = 100'000;  // As in Jinja's sandbox.

// These four bound the stack, on which trees are built, walked and destroyed.
inline constexpr int kMaxParseDepth = 48;         // Blocks and brackets inside each other.
inline constexpr int kMaxExpressionHeight = 200;  // Each + in a chain adds one.
inline constexpr int kMaxEvaluationDepth = 300;   // Expressions and blocks, across macro calls.
inline constexpr int kMaxValueDepth = 100;        // Lists and dicts inside each other.

// A step is about the work of one operator. Some real templates look back through the whole
// conversation at each message, so a longer one is allowed more.
inline constexpr size_t kBaseSteps = 3'000'000;
inline constexpr size_t kStepsPerVariablesByte = 256;
inline constexpr size_t kMaxSteps = 200'000'000;

}  // namespace clearhead::jinja
