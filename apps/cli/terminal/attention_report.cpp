#include "cli/terminal/attention_report.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/string_util.h"
#include "cli/terminal/heat_map.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

constexpr size_t kMaxBars = 24;
constexpr int kBarWidth = 30;

class Report {
 public:
  Report(const Attention& attention, const ReportOptions& options)
      : attention_(attention), options_(options) {}

  void print() const {
    for (const Focus& focus : attention_.focus) {
      if (&focus != attention_.focus.data()) print_line("");
      if (attention_.mean.size() > 0) {
        print_grid();
      } else {
        print_word(focus);
      }
      if (cross())
        print_line("\n{}", wrap("A target token is about to write the next one, so it looks at the "
                                "source of that next token."));
      print_sink_note(focus);
      print_ranking(focus);
    }
  }

  /// For a report of one head: its link from one occurrence of the word, and all of its weights.
  void print_link(size_t occurrence, const HeadLink& link) const {
    const Focus& focus = attention_.focus[occurrence];
    const bool targeted = !attention_.targets.empty();
    const std::string title =
        fmt::format("Head {}.{} links {} to {}", link.layer, link.head, quoted_word(focus),
                    quoted_token(targeted ? options_.to : attention_.key_tokens[link.key]));
    print_line("{}  {}\n", bold(title), dim(printable(options_.model)));
    print_bars(mean_row(focus), visible_keys(focus), focus.positions);
    const std::string rule =
        targeted ? "puts the most weight on that word"
                 : fmt::format(
                       "has the strongest link to another token, leaving out {}, and heads that "
                       "look most at a neighbour",
                       causal() ? "the first token" : "special tokens");
    print_line("{}\n", dim(wrap(fmt::format("Of the heads measured, this one {}.", rule))));
  }

 private:
  [[nodiscard]] int keys() const { return static_cast<int>(attention_.key_tokens.size()); }
  [[nodiscard]] bool causal() const { return attention_.kind == AttentionKind::decoder; }
  [[nodiscard]] bool cross() const { return attention_.kind == AttentionKind::cross; }
  [[nodiscard]] bool one_head() const {
    return attention_.layers.size() * attention_.heads.size() == 1;
  }

  [[nodiscard]] std::string scope() const {
    const std::string model = printable(options_.model);
    const size_t heads = attention_.heads.size();
    const size_t layers = attention_.layers.size();
    if (one_head()) {
      return fmt::format("{}, head {}.{}", model, attention_.layers[0], attention_.heads[0]);
    }
    return fmt::format(
        "{}, mean of {} in {}", model,
        heads == 1 ? fmt::format("head {}", attention_.heads[0]) : fmt::format("{} heads", heads),
        layers == 1 ? fmt::format("layer {}", attention_.layers[0])
                    : fmt::format("{} layers", layers));
  }

  static std::string label(const std::string& token) {
    const std::string text = printable(token);
    return trim(text).empty() ? replace_all(text, " ", "␣") : std::string(trim(text));
  }

  static std::string located(const std::vector<std::string>& tokens, int position) {
    return fmt::format("{} ({})", quoted_token(tokens[position]), position);
  }

  [[nodiscard]] std::vector<std::string> column_labels(int count) const {
    std::vector<std::string> labels(count);
    for (int key = 0; key < count; ++key) labels[key] = clip(label(attention_.key_tokens[key]), 14);
    return labels;
  }

  /// The focus's weight on each key, over all kept heads.
  [[nodiscard]] std::vector<float> mean_row(const Focus& focus) const {
    std::vector<float> row(keys());
    for (size_t i = 0; i < focus.by_layer.size(); ++i) {
      row[i % row.size()] +=
          focus.by_layer.data()[i] / static_cast<float>(attention_.layers.size());
    }
    return row;
  }

  [[nodiscard]] std::string quoted_word(const Focus& focus) const {
    std::string word;
    for (const int position : focus.positions) {
      const std::string& token = attention_.tokens[position];
      word += !word.empty() && token.starts_with("##") ? token.substr(2) : token;
    }
    return quoted_token(word);
  }

  [[nodiscard]] int visible_keys(const Focus& focus) const {
    return causal() ? focus.positions.back() + 1 : keys();
  }

  void print_grid() const {
    print_line("{}  {}\n", bold("Each row's token looks at the columns"), dim(scope()));
    HeatMap map{.columns = column_labels(keys())};
    const size_t digits = std::to_string(attention_.tokens.size() - 1).size();
    for (int query = 0; query < static_cast<int>(attention_.tokens.size()); ++query) {
      map.rows.push_back(fmt::format("{:>{}} {}", query, digits, label(attention_.tokens[query])));
      for (int key = 0; key < keys(); ++key) {
        const float weight = attention_.mean.data()[static_cast<size_t>(query) * keys() + key];
        map.weights.push_back(causal() && key > query ? NAN : weight);
      }
    }
    print_heat_map(map);
  }

  void print_word(const Focus& focus) const {
    const std::vector<int>& own = focus.positions;
    const std::string place = own.size() == 1
                                  ? fmt::format("position {}", own[0])
                                  : fmt::format("positions {} to {}", own.front(), own.back());
    print_line("{}  {}\n", bold(fmt::format("Where {} looks, from {}", quoted_word(focus), place)),
               dim(scope()));

    const int visible = visible_keys(focus);
    print_bars(mean_row(focus), visible, own);
    if (visible < keys()) print_line("{}", dim("Later tokens are hidden by the causal mask."));
    if (attention_.layers.size() == 1 || visible == 1) return;

    print_line("\n{}\n", bold("Layer by layer"));
    HeatMap map{.columns = column_labels(visible)};
    for (size_t layer = 0; layer < attention_.layers.size(); ++layer) {
      map.rows.push_back(fmt::format("layer {:>2}", attention_.layers[layer]));
      const float* row = focus.by_layer.data() + layer * keys();
      map.weights.insert(map.weights.end(), row, row + visible);
    }
    print_heat_map(map);
  }

  void print_bars(const std::vector<float>& weights, int visible,
                  const std::vector<int>& own) const {
    std::vector<int> shown(visible);
    std::iota(shown.begin(), shown.end(), 0);
    std::ranges::stable_sort(shown, std::greater(), [&](int key) { return weights[key]; });
    const float largest = weights[shown[0]];
    shown.resize(std::min(shown.size(), kMaxBars));
    std::ranges::sort(shown);

    Table table("rlrl");
    for (const int key : shown) {
      const std::string token = quoted_token(attention_.key_tokens[key]);
      table.row(
          {std::to_string(key), !cross() && std::ranges::count(own, key) > 0 ? bold(token) : token,
           fmt::format("{:.1f}%", 100 * weights[key]), bar(weights[key] / largest, kBarWidth)});
    }
    table.print();
    if (shown.size() < static_cast<size_t>(visible)) {
      print_line("{}", dim(fmt::format("The {} heaviest of {} tokens.", shown.size(), visible)));
    }
  }

  void print_sink_note(const Focus& focus) const {
    constexpr float kNoteworthy = 0.25F;
    const std::vector<float> row = mean_row(focus);
    float share = 0;
    for (const int sink : attention_.sinks) share += row[sink];
    if (share < kNoteworthy || (causal() && focus.positions.back() == 0)) return;
    std::vector<std::string> names;
    for (const int sink : attention_.sinks) {
      const std::string name = label(attention_.key_tokens[sink]);
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
    const std::string text = fmt::format(
        "{:.0f}% of this weight rests on {}. A head's weights must sum to 1, so a head with "
        "nothing to find parks them there; it says little about {}.",
        100 * share, causal() ? "the first token" : "the special tokens, " + join(names, " and "),
        causal() ? "that token itself" : "them");
    print_line("\n{}", wrap(text));
  }

  void print_ranking(const Focus& focus) const {
    const bool whole_text = attention_.mean.size() > 0;
    const bool targeted = !attention_.targets.empty();
    if (focus.heads.empty() && targeted) {
      print_line("\nNo head can look at {} from here: the causal mask hides later tokens.",
                 quoted_token(options_.to));
    }
    if (focus.heads.empty() || options_.top == 0 || (one_head() && !targeted)) return;

    print_line("\n{}\n", bold(targeted ? "Heads by their weight on " + quoted_token(options_.to)
                                       : "Heads that look most sharply elsewhere"));
    Table table("rrll");
    table.header({"head", "weight", "", whole_text ? "strongest link" : "on"});
    const size_t count = std::min(focus.heads.size(), static_cast<size_t>(options_.top));
    for (size_t i = 0; i < count; ++i) {
      const HeadLink& link = focus.heads[i];
      table.row({fmt::format("{}.{}", link.layer, link.head),
                 fmt::format("{:.1f}%", 100 * link.weight), bar(link.weight, 10),
                 (whole_text ? located(attention_.tokens, link.query) + " → " : "") +
                     located(attention_.key_tokens, link.key)});
    }
    table.print();
    if (one_head()) return;
    const HeadLink& best = focus.heads[0];
    print_line("{}", dim(fmt::format("See one head with --layer {} --head {}{}.", best.layer,
                                     best.head, targeted ? "" : ", or rank them with --to WORD")));
  }

  const Attention& attention_;
  const ReportOptions& options_;
};

}  // namespace

void print_link(const Attention& one_head, size_t occurrence, const HeadLink& link,
                const ReportOptions& options) {
  Report(one_head, options).print_link(occurrence, link);
}

void print_attention(const Attention& attention, const ReportOptions& options) {
  Report(attention, options).print();
}

}  // namespace clearhead::cli
