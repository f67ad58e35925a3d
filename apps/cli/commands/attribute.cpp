#include <algorithm>
#include <cmath>
#include <numeric>

#include "cli/commands.h"
#include "cli/common.h"
#include "cli/terminal/heat_map.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

constexpr int kScoreBarWidth = 20;

/// Bars to the right of a line for what helps, and to its left for what hinders.
void print_scores(const std::string& title, const std::vector<std::string>& tokens,
                  const std::vector<float>& scores, float largest) {
  Table table("rlrl");
  table.header({"", title, "score", ""});
  const float lowest = std::min(std::ranges::min(scores), 0.0F);
  const auto columns = [&](float score) {
    return static_cast<int>(std::lround(-score / largest * kScoreBarWidth));
  };
  for (size_t i = 0; i < tokens.size(); ++i) {
    std::string against;
    for (int n = columns(scores[i]); n > 0; --n) against += "░";
    table.row({std::to_string(i), quoted_token(tokens[i]), fmt::format("{:.3f}", scores[i]),
               pad_left(against, columns(lowest)) + dim("│") +
                   bar(std::max(scores[i], 0.0F) / largest, kScoreBarWidth)});
  }
  table.print();
}

struct Attribute {
  InputFlags input;
  ModelFlags model;
  AttributeOptions options;

  void declare(Flags& flags) {
    input.declare_with_pair(flags);
    flags.add_table(options);
    model.declare(flags, kGpt2);
    model.declare_zero(flags);
  }

  void run() {
    const Input text = input.read();
    const Model loaded = model.load();
    options.edits = model.edits(loaded);
    ProgressBar progress("steps");
    options.on_progress = progress.callback();
    const Attribution result = loaded.attribute(text, options);
    warn_if_cut(result.dropped);
    model.json ? write_json(result, loaded.origin()) : print_result(result, loaded);
  }

  void print_result(const Attribution& result, const Model& loaded) const {
    print_line("{}  {}", bold(result.baseline_metric ? "Integrated gradients" : "Gradient × input"),
               dim(printable(loaded.origin().model)));
    const std::string what = !result.answer ? "The text's loss"
                             : options.foil ? fmt::format("The lead of {} over the foil",
                                                          quoted_token(result.answer->token))
                                            : fmt::format("The {} of {}", name_of(result.measure),
                                                          quoted_token(result.answer->token));
    std::string place;
    if (options.position && !loaded.config().labels.empty()) {
      const int count = static_cast<int>(result.tokens.size());
      place = " at " + quoted_token(result.tokens[(*options.position + count) % count]);
    }
    print_line("{}{} is {:.3f}.\n", what, place, result.metric);

    std::vector<float> all = result.source_scores;
    all.insert(all.end(), result.scores.begin(), result.scores.end());
    const float largest = std::max({std::ranges::max(all), -std::ranges::min(all), 1e-30F});
    if (!result.source_ids.empty()) {
      print_scores("source", result.source_tokens, result.source_scores, largest);
      print("\n");
    }
    print_scores(result.source_ids.empty() ? "token" : "target", result.tokens, result.scores,
                 largest);

    if (!result.baseline_metric)
      return print_line("\n{}", dim(wrap("How fast that would change if the token's vector grew. "
                                         "It is quick, but sees only small changes.")));
    const double gap = result.metric - *result.baseline_metric;
    const double sum = std::accumulate(all.begin(), all.end(), 0.0);
    print_line(
        "\n{}",
        dim(wrap(fmt::format("With the baseline in each token's place it is {:.3f}. The scores "
                             "share out the difference, {:.3f}, and add up to {:.3f}.",
                             *result.baseline_metric, gap, sum))));
    if (std::abs(sum - gap) > 0.1 * std::max<double>(std::abs(gap), largest))
      note(
          "the scores miss the difference by over a tenth; try more --steps, or another "
          "--baseline");
  }

  void write_json(const Attribution& result, const Origin& origin) const {
    JsonWriter json = model.begin_json(origin);
    json.field("method", name_of(options.method));
    json.field("measure", name_of(result.measure));
    json.field("answer", result.answer ? std::optional(result.answer->token) : std::nullopt);
    json.field("answer_id", result.answer ? std::optional(result.answer->id) : std::nullopt);
    std::vector<std::string_view> omit = {"measure", "answer", "dropped"};
    if (result.source_ids.empty())
      omit.insert(omit.end(), {"source_ids", "source_tokens", "source_scores"});
    ResultWriter(json, omit).fields(result);
    json.finish();
  }
};

}  // namespace

Command attribute_command() {
  return make_command<Attribute>("attribute",
                                 "Attribute an answer to the input tokens, by gradients",
                                 R"(attribute "The Eiffel Tower is in the city of")");
}

}  // namespace clearhead::cli
