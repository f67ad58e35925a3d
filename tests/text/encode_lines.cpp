// For test_tokenizers.py: tokenizes each line of standard input, a JSON string, and prints JSON.
#include <iostream>

#include "base/error.h"
#include "clearhead/clearhead.hpp"
#include "formats/json.h"

int main(int argc, char** argv) try {
  using namespace clearhead;
  if (argc != 2) return 2;
  const Tokenizer tokenizer = load_tokenizer(argv[1]);
  for (std::string line; std::getline(std::cin, line);) {
    std::vector<int> ids;
    std::string listed;
    for (const Token& token : tokenizer.tokens(Json::parse(line, "a line").as_string())) {
      listed +=
          fmt::format("{}[{},{},{}]", ids.empty() ? "" : ",", token.id, token.begin, token.end);
      ids.push_back(token.id);
    }
    std::cout << "[[" << listed << "]," << json_string(tokenizer.detokenize(ids)) << "]\n";
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
