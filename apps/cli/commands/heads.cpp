#include "cli/commands.h"
#include "cli/common.h"
#include "cli/terminal/signed_map.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

void print_scores(const std::string& title, const std::string& meaning, const Array& scores) {
  print_line("\n{}  {}\n", bold(title), dim(meaning));
  const SignedMap map = SignedMap::of_heads(scores.data(), scores.shape()[0], scores.shape()[1]);
  print_signed_map(map);
  print_line("Highest: {}", strongest_heads(map, 1));
}

struct Heads {
  InputFlags input;
  ModelFlags model;
  HeadsOptions options;

  void declare(Flags& flags) {
    input.declare(flags);
    flags.add_table(options);
    model.declare(flags, kGpt2);
    model.declare_zero(flags);
  }

  void run() {
    if (input.given()) options.text = input.read();
    const Model loaded = model.load();
    options.edits = model.edits(loaded);
    const HeadScores scores = loaded.heads(options);
    if (model.json) return model.print_json(loaded.origin(), scores);
    print_line("{}, on {} tokens{}", printable(loaded.origin().model), scores.ids.size(),
               options.text ? "" : ": random ones, and the same again");
    print_scores("Previous-token heads", "weight on the token before", scores.previous_token);
    print_scores("Duplicate-token heads", "weight on a token's earlier copies",
                 scores.duplicate_token);
    print_scores("Induction heads", "weight on what followed those copies", scores.induction);
  }
};

}  // namespace

Command heads_command() {
  return make_command<Heads>("heads",
                             "Score every head as a previous-token, duplicate or induction head",
                             "heads -m distilbert/distilgpt2");
}

}  // namespace clearhead::cli
