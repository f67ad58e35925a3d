#include <cmath>

#include "cli/commands.h"
#include "cli/common.h"
#include "cli/terminal/heat_map.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

constexpr size_t kMaxListed = 200;

void print_score(const Score& score) {
  if (score.ids.size() == 1) {
    return print_line("Nothing predicts a first token, so one token has no score. Try --bos.");
  }
  if (score.ids.size() <= kMaxListed) {
    Table table("rlrrl");
    table.header({"", "token", "logprob", "chance", "surprise"});
    table.row({"0", quoted_token(score.tokens[0])});
    for (size_t i = 1; i < score.ids.size(); ++i) {
      const float logprob = score.logprobs[i];
      table.row({std::to_string(i), quoted_token(score.tokens[i]), fmt::format("{:.3f}", logprob),
                 fmt::format("{:.2f}%", 100 * std::exp(logprob)), bar(-logprob / 20, 30)});
    }
    table.print();
    print_line("");
  }
  print_line("{} tokens, loss {:.4f}, perplexity {:.2f}", score.ids.size(), score.loss,
             score.perplexity);
  if (score.ids.size() > kMaxListed) print_line("{}", dim("--json lists every token."));
}

struct ScoreText {
  InputFlags input;
  ModelFlags model;
  ScoreOptions options;

  void declare(Flags& flags) {
    input.declare(flags);
    flags.add_table(options);
    model.declare(flags, kGpt2);
    model.declare_zero(flags);
  }

  Score compute(const Model& loaded, const Input& text) {
    ProgressBar progress("tokens");
    options.on_progress = progress.callback();
    return loaded.score(text, options);
  }

  void run() {
    const Input text = input.read();
    const Model loaded = model.load(Purpose::score);
    options.edits = model.edits(loaded);
    const Score score = compute(loaded, text);
    warn_if_cut(score.dropped);
    model.json ? model.print_json(loaded.origin(), score, {"dropped"}) : print_score(score);
  }
};

}  // namespace

Command score_command() {
  return make_command<ScoreText>("score", "Give each token's log-probability, and the perplexity",
                                 R"(score "Colourless green ideas sleep furiously")");
}

}  // namespace clearhead::cli
