#include "cli/commands.h"
#include "cli/common.h"
#include "cli/terminal/heat_map.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

struct Predict {
  InputFlags input;
  ModelFlags model;
  PredictOptions options;

  void declare(Flags& flags) {
    input.declare_with_pair(flags);
    flags.add_table(options);
    model.declare(flags, kGpt2, fmt::format("; for [MASK], {}; for <mask>, {}", kBert, kRoberta));
    model.declare_zero(flags);
  }

  void run() {
    const Input text = input.read();
    if (const std::string* words = text.text()) {
      if (words->find("<mask>") != std::string::npos) model.fallback = kRoberta;
      if (words->find("[MASK]") != std::string::npos) model.fallback = kBert;
    }
    const Model loaded = model.load(Purpose::predict);
    options.edits = model.edits(loaded);
    const Predictions result = loaded.predict(text, options);
    warn_if_cut(result.dropped);
    if (model.json) return model.print_json(loaded.origin(), result, {"dropped"});
    for (const Prediction& prediction : result.predictions) {
      if (result.predictions.size() > 1)
        print_line("{}", bold(fmt::format("Position {}", prediction.position)));
      Table table("rlrl");
      table.header({"id", "token", "chance"});
      for (const Candidate& candidate : prediction.candidates) {
        table.row({std::to_string(candidate.id), quoted_token(candidate.token),
                   fmt::format("{:.2f}%", 100 * candidate.prob), bar(candidate.prob, 40)});
      }
      table.print();
    }
  }
};

}  // namespace

Command predict_command() {
  return make_command<Predict>("predict", "List the likeliest next tokens, or fill in masks",
                               R"(predict "The Eiffel Tower is in the city of" --top 5)");
}

}  // namespace clearhead::cli
