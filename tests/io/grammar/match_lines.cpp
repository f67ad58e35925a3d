// For test_schemas.py. Its argument is a tokenizer.json. Each line of standard input is a JSON
// object with a `schema` and `texts`, as lists of ids. Each line of output has, for each text, how
// many of its tokens were allowed, counting the end token, 0, after them.
#include <fmt/ranges.h>

#include <iostream>

#include "grammar/constraint.h"
#include "grammar/grammar_builder.h"

int main(int argc, char** argv) try {
  using namespace clearhead;
  if (argc != 2) return 2;
  const grammar::TokenTrie tokens{TextPipeline(Json::load(argv[1]))};
  for (std::string line; std::getline(std::cin, line);) {
    const Json request = Json::parse_in_order(line, "a line");
    const auto compiled = grammar::compile_schema(request["schema"]);
    std::vector<int> counts;
    for (const Json& text : request["texts"].items()) {
      grammar::Constraint constraint(*compiled, tokens, {0});
      std::vector<int> ids = text.as_ints();
      ids.push_back(0);
      int& count = counts.emplace_back(0);
      for (const int id : ids) {
        std::vector<float> scores(tokens.bytes.size());
        constraint.mask(scores);
        if (scores[id] != 0) break;
        constraint.advance(id);
        ++count;
      }
    }
    std::cout << fmt::format("[{}]\n", fmt::join(counts, ","));
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
