#include <algorithm>

#include "cli/commands.h"
#include "cli/common.h"
#include "cli/terminal/signed_map.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

constexpr int kGuessWidth = 20;

std::string stream_name(size_t row) {
  return row == 0 ? "embed" : fmt::format("layer {:>2}", row - 1);
}

/// Bold if it is what the last layer says too.
std::string guess_cell(const Candidate& guess, const Candidate& final_guess) {
  const std::string text = fmt::format("{:3.0f}% {}", 100 * guess.prob,
                                       clip(quoted_token(guess.token), kGuessWidth - 7));
  return guess.id == final_guess.id ? bold(text) : text;
}

size_t guess_columns() { return std::max((terminal_width() - 10) / kGuessWidth, 1); }

void print_guess_grid(const Lens& lens) {
  const size_t first = lens.positions.size() - std::min(lens.positions.size(), guess_columns());
  Table table(std::string(1 + lens.positions.size() - first, 'l'));
  std::vector<std::string> cells = {""};
  for (size_t i = first; i < lens.positions.size(); ++i) {
    cells.push_back(
        fmt::format("{:>4} {}", lens.positions[i],
                    clip(quoted_token(lens.tokens[lens.positions[i]]), kGuessWidth - 7)));
  }
  table.header(cells);
  for (size_t row = 0; row < lens.guesses.size(); ++row) {
    cells = {stream_name(row)};
    for (size_t i = first; i < lens.positions.size(); ++i)
      cells.push_back(guess_cell(lens.guesses[row][i][0], lens.guesses.back()[i][0]));
    table.row(cells);
  }
  table.print();
  print_line(
      "{}",
      dim(wrap(
          std::string(first > 0 ? "The last positions only. " : "") +
          "--position P lists one position's candidates, and --answer gives each head's share.")));
}

void print_one_position(const Lens& lens) {
  const bool measured = lens.metric.size() > 0;
  const size_t shown = std::min(lens.guesses[0][0].size(), guess_columns());
  Table table((measured ? "lr" : "l") + std::string(shown, 'l'));
  if (measured) table.header({"", "metric"});
  for (size_t row = 0; row < lens.guesses.size(); ++row) {
    std::vector<std::string> cells = {stream_name(row)};
    if (measured) cells.push_back(fmt::format("{:.3f}", lens.metric.data()[row]));
    for (size_t rank = 0; rank < shown; ++rank)
      cells.push_back(guess_cell(lens.guesses[row][0][rank], lens.guesses.back()[0][0]));
    table.row(cells);
  }
  table.print();
}

void print_head_shares(const std::string& title, const Array& shares) {
  print_line("\n{}\n", bold(title));
  const SignedMap map = SignedMap::of_heads(shares.data(), shares.shape()[0], shares.shape()[1]);
  print_signed_map(map);
  print_line("For:     {}\nAgainst: {}", strongest_heads(map, 1), strongest_heads(map, -1));
}

void print_shares(const DirectShares& shares) {
  print_head_shares("Each head's direct share of the metric", shares.heads);
  if (shares.cross_heads.size() > 0)
    print_head_shares("The same for cross-attention", shares.cross_heads);
  print_line("");
  print_signed_map(
      {"layer", {"MLP"}, {shares.mlps.data(), shares.mlps.data() + shares.mlps.size()}});
  print_line("{}", dim(wrap(fmt::format("With {:.2f} from the embedding and {:.2f} from biases, "
                                        "these sum to the last layer's metric.",
                                        shares.embedding, shares.biases))));
}

struct LookThrough {
  InputFlags input;
  ModelFlags model;
  LensOptions options;

  void declare(Flags& flags) {
    input.declare_with_pair(flags);
    flags.add_table(options);
    model.declare(flags, kGpt2);
    model.declare_zero(flags);
  }

  void run() {
    if (options.foil && !options.answer) throw UsageError("--foil needs an --answer");
    const Input text = input.read();
    const Model loaded = model.load();
    options.edits = model.edits(loaded);
    ProgressBar progress("layers");
    options.on_progress = progress.callback();
    const Lens lens = loaded.lens(text, options);
    warn_if_cut(lens.dropped);
    if (model.json) return write_json(loaded, lens);

    const bool one = lens.positions.size() == 1;
    const std::string place =
        one ? fmt::format(" at {} ({})", quoted_token(lens.tokens[lens.positions[0]]),
                          lens.positions[0])
            : "";
    print_line("{}  {}\n", bold("Each layer's guess" + place),
               dim(printable(loaded.origin().model)));
    one ? print_one_position(lens) : print_guess_grid(lens);
    if (lens.direct) print_shares(*lens.direct);
    if (options.answer && !lens.direct)
      print_line("\n{}", wrap("This model's head has a hidden layer, so its logits are no sum of "
                              "direct shares. `patch --ablate zero` measures each head's effect."));
  }

  void write_json(const Model& loaded, const Lens& lens) const {
    std::vector<std::string_view> omit = {"dropped"};
    if (!options.answer) omit.emplace_back("metric");
    if (!lens.direct) omit.emplace_back("direct");
    model.print_json(loaded.origin(), lens, omit);
  }
};

}  // namespace

Command lens_command() {
  return make_command<LookThrough>(
      "lens", "Show each layer's prediction (logit lens), and direct logit attribution",
      R"(lens "The Eiffel Tower is in the city of" --answer " Paris" --foil " London")");
}

}  // namespace clearhead::cli
