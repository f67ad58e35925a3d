// For the tests of tokenizers. Usage: encode_lines MODEL [--target]
// Prints what was loaded, and then the tokens of each line of standard input, all as JSON. A line
// is a JSON list of one text or two.
#include <iostream>

#include "base/error.h"
#include "base/string_util.h"
#include "hub/repository.h"
#include "text/tokenizer_files.h"

namespace clearhead {
namespace {

TokenizerFiles load_and_describe(const std::string& model) {
  Repository repository(model, {});
  const std::optional<std::string> config = repository.find("config.json");
  std::vector<std::string> asked;
  TokenizerFiles files = load_tokenizer_files(
      [&](const std::string& file) {
        asked.push_back(json_string(file));
        return repository.find(file);
      },
      config ? Json::load(*config) : Json::empty(""), repository.name());
  repository.remember();

  std::vector<std::string> special;
  special.reserve(files.special.size());
  for (const auto& [role, token] : files.special) {
    special.push_back(json_string(role) + ":" + json_string(token));
  }
  std::cout << fmt::format(R"({{"folder":{},"asked":[{}],"special":{{{}}}}})",
                           json_string(repository.folder()), join(asked, ","), join(special, ","))
            << "\n";
  return files;
}

void print_tokens(const TextPipeline& pipeline, const std::vector<Json>& texts) {
  const Encoding first = pipeline.encode(texts.front().as_string());
  const Encoding second = texts.size() > 1 ? pipeline.encode(texts[1].as_string()) : Encoding{};
  const Encoding framed = pipeline.frame(first, texts.size() > 1 ? &second : nullptr);
  std::vector<std::string> listed;
  for (const EncodedToken& token : framed) {
    listed.push_back(
        fmt::format("[{},{},{},{}]", token.id, token.type, token.bytes.begin, token.bytes.end));
  }
  std::cout << "[[" << join(listed, ",") << "]," << json_string(pipeline.decode(ids_of(framed)))
            << "," << json_string(pipeline.decode(ids_of(framed), true)) << "]\n";
}

}  // namespace
}  // namespace clearhead

int main(int argc, char** argv) try {
  using namespace clearhead;
  if (argc != 2 && argc != 3) return 2;
  const TokenizerFiles files = load_and_describe(argv[1]);
  const TextPipeline& pipeline = argc == 3 ? files.target.value() : files.pipeline;
  for (std::string line; std::getline(std::cin, line);) {
    print_tokens(pipeline, Json::parse(line, "a line").items());
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
