#include "api/token_json.h"
#include "cli/commands.h"
#include "cli/common.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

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
    const TokenListing listing(tokenizer, given, !no_special);
    if (model.json) {
      JsonWriter json = model.begin_json(tokenizer.origin());
      listing.write(json);
      return json.finish();
    }
    Table table("rrll");
    table.header({"", "id", "token", "characters"});
    for (size_t i = 0; i < listing.tokens.size(); ++i) {
      const Token& token = listing.tokens[i];
      const std::vector<size_t> chars = listing.offsets(token);
      table.row({std::to_string(i), std::to_string(token.id), quoted_token(token.text),
                 token.end == 0 ? "" : fmt::format("{}–{}", chars[0], chars[1])});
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
