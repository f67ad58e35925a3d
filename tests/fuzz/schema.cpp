// The input is a JSON Schema. A random walk through its grammar must never meet a dead end, and
// must end in JSON.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <random>

#include "grammar/grammar_builder.h"
#include "grammar/matcher.h"

namespace {

using namespace clearhead;

/// Empty if the text did not end soon.
std::string walk(const grammar::Grammar& grammar, size_t seed) {
  grammar::Matcher matcher(grammar);
  matcher.allow(4'000'000);
  std::mt19937 random(seed);
  std::vector<int> bytes(256);
  std::iota(bytes.begin(), bytes.end(), 0);
  std::string text;
  for (auto state = grammar::Matcher::kStart; !matcher.accepts(state);) {
    if (text.size() == 60) return "";
    std::ranges::shuffle(bytes, random);
    const auto goes_on = [&](int byte) {
      return matcher.next(state, byte) != grammar::Matcher::kDead;
    };
    const auto found = std::ranges::find_if(bytes, goes_on);
    if (found == bytes.end()) std::abort();
    text += static_cast<char>(random() % 4 == 0 && goes_on('"') ? '"' : *found);
    state = matcher.next(state, text.back());
  }
  return text;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string text;
  try {
    const Json schema = Json::parse_in_order({reinterpret_cast<const char*>(data), size}, "schema");
    text = walk(*grammar::compile_schema(schema), size);
  } catch (const Error&) {
  }
  if (!text.empty()) (void)Json::parse(text, "what was written");
  return 0;
}
