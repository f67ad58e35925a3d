#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/common.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

/// For each byte offset, the characters before it: what Python's and `tokenizers`' offsets count.
std::vector<size_t> character_offsets(std::string_view text) {
  std::vector<size_t> offsets = {0};
  for (const char byte : text)
    offsets.push_back(offsets.back() + (is_continuation_byte(byte) ? 0 : 1));
  return offsets;
}

struct Tokenize {
  InputFlags input;
  ModelFlags model;
  bool no_special = false;

  void declare(Flags& flags) {
    input.declare(flags);
    flags.add("--no-special", no_special, "Leave out the tokens that the tokenizer adds");
    model.declare(flags, kGpt2);
  }

  void run() const {
    const Input given = input.read();
    const Tokenizer tokenizer = model.open(load_tokenizer);
    const bool from_text = given.text() != nullptr;
    const std::string text = from_text ? *given.text() : tokenizer.detokenize(*given.ids());
    const std::vector<Token> tokens = from_text ? tokenizer.tokens(text, {.special = !no_special})
                                                : tokenizer.tokens(*given.ids());
    const std::vector<size_t> chars = character_offsets(text);
    if (model.json) {
      JsonWriter json = model.begin_json(tokenizer.origin());
      json.key("ids").list(tokens, [&](const Token& token) { json.value(token.id); });
      json.key("tokens").list(tokens, [&](const Token& token) { json.value(token.text); });
      json.key("pieces").list(tokens, [&](const Token& token) { json.value(token.piece); });
      json.key("offsets").list(tokens, [&](const Token& token) {
        json.value(std::vector{chars[token.begin], chars[token.end]});
      });
      if (!from_text) json.field("text", text);
      return json.finish();
    }
    Table table("rrll");
    table.header({"", "id", "token", "characters"});
    for (size_t i = 0; i < tokens.size(); ++i) {
      const Token& token = tokens[i];
      table.row({std::to_string(i), std::to_string(token.id), quoted_token(token.text),
                 token.end == 0 ? "" : fmt::format("{}–{}", chars[token.begin], chars[token.end])});
    }
    table.print();
  }
};

}  // namespace

Command tokenize_command() {
  return make_command<Tokenize>("tokenize", "Show the tokens that a text becomes",
                                R"(tokenize "She danced gracefully on the stage.")");
}

}  // namespace clearhead::cli
