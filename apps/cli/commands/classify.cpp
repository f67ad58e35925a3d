#include <algorithm>
#include <climits>
#include <numeric>

#include "base/string_util.h"
#include "cli/commands.h"
#include "cli/common.h"
#include "cli/files/texts.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"
#include "embed/zero_shot.h"

namespace clearhead::cli {
namespace {

constexpr const char* kZeroShot = "facebook/bart-large-mnli";

using Labels = std::vector<Label>;

/// Of a model with several labels, the last is taken to mean "relevant".
float relevance(const Model& model, const Labels& labels) {
  return std::ranges::find(labels, model.config().labels.back(), &Label::label)->score;
}

struct Classify {
  TextsFlags input;
  ModelFlags model;
  ClassifyOptions options;
  std::optional<int> top;

  void declare(Flags& flags) {
    input.declare(flags);
    flags.add_table(options);
    flags.add("--pair-column", "NAME", input.pair_column, "The file's column of second texts");
    flags.add("--top", "K", top,
              "How many labels to show (default 3; all with --labels), or ranked texts (10)");
    model.declare(
        flags, kSentiment,
        fmt::format("; for pairs and queries, {}; for --labels, {}", kReranker, kZeroShot));
    model.declare_zero(flags);
  }

  void classify_all(const Model& loaded,
                    const std::function<void(const Chunk&, const std::vector<Labels>&)>& take) {
    Classifications result;
    uint64_t cut = 0;
    input.for_each_chunk(
        "classifying", loaded,
        [&](const Model& reader, const Chunk& chunk) {
          if (input.pair_column) options.pairs = chunk.pairs;
          result = reader.classify(chunk.inputs, options);
        },
        [&](const Chunk& chunk) {
          cut += result.cut;
          take(chunk, result.results);
        });
    warn_if_texts_cut(cut, result.limit);
  }

  /// Refuses what it can before any download.
  void read_labels() {
    std::vector<std::string> labels;
    for (const std::string& list : options.labels) {
      for (const std::string_view label : split(list, ',')) labels.emplace_back(trim(label));
    }
    options.labels = labels;
    if (!labels.empty()) {
      (void)make_hypotheses(options);
      model.fallback = kZeroShot;
    } else if (options.hypothesis_template || options.multi_label) {
      throw UsageError("--hypothesis-template and --multi-label need --labels");
    }
  }

  void run() {
    require_at_least("--top", top, 1);
    const int seconds =
        (options.query ? 1 : 0) + (options.pairs.empty() ? 0 : 1) + (input.pair_column ? 1 : 0);
    if (seconds > 1) throw UsageError("give only one of --query, --pair and --pair-column");
    if (options.pairs.size() > 1 && options.pairs.size() != input.texts.size()) {
      throw UsageError("give one --pair, or one for each text; a file can have a --pair-column");
    }
    if (seconds > 0 && !options.labels.empty())
      throw UsageError("--labels takes no --query, --pair or --pair-column");
    if (seconds > 0) model.fallback = kReranker;
    read_labels();
    input.check();
    const Model loaded =
        model.load(options.labels.empty() ? Purpose::classify : Purpose::zero_shot);
    options.edits = model.edits(loaded);
    if (model.json) return write_json(loaded);
    if (options.query) return print_ranking(loaded);
    classify_all(loaded, [&](const Chunk& chunk, const std::vector<Labels>& results) {
      print_labels(chunk, results);
    });
  }

  void print_labels(const Chunk& chunk, const std::vector<Labels>& results) const {
    const size_t shown =
        std::min<size_t>(top.value_or(options.labels.empty() ? 3 : INT_MAX), results[0].size());
    Table table("r" + std::string(shown + 1, 'l'));
    for (size_t i = 0; i < results.size(); ++i) {
      std::vector<std::string> cells = {chunk.ids.empty() ? std::to_string(chunk.first_row + i)
                                                          : printable(chunk.ids[i])};
      for (size_t rank = 0; rank < shown; ++rank) {
        const Label& label = results[i][rank];
        const std::string name =
            results[i].size() == 1 && label.label == "LABEL_0" ? "score" : printable(label.label);
        const std::string cell = fmt::format("{} {:.4f}", name, label.score);
        cells.push_back(rank == 0 ? cell : dim(cell));
      }
      cells.push_back(chunk.shown(i, 50));
      table.row(cells);
    }
    table.print();
  }

  void print_ranking(const Model& loaded) {
    std::vector<std::pair<float, std::vector<std::string>>> best;
    classify_all(loaded, [&](const Chunk& chunk, const std::vector<Labels>& results) {
      for (size_t i = 0; i < results.size(); ++i) {
        const float score = relevance(loaded, results[i]);
        best.push_back(
            {score,
             {chunk.ids.empty() ? std::to_string(chunk.first_row + i) : printable(chunk.ids[i]),
              fmt::format("{:.4f}", score), chunk.shown(i, terminal_width() - 24)}});
      }
      std::ranges::stable_sort(best, std::greater(), [](const auto& entry) { return entry.first; });
      best.resize(std::min<size_t>(best.size(), top.value_or(10)));
    });
    Table table("rrl");
    table.header({input.id_column ? "id" : "row", "score"});
    for (const auto& entry : best) table.row(entry.second);
    table.print();
  }

  void write_json(const Model& loaded) {
    JsonWriter json = model.begin_json(loaded.origin());
    std::vector<std::string> ids;
    std::vector<float> scores;
    json.key("results").open('[');
    classify_all(loaded, [&](const Chunk& chunk, const std::vector<Labels>& results) {
      for (const Labels& labels : results) {
        ResultWriter(json).value(labels);
        if (options.query) scores.push_back(relevance(loaded, labels));
      }
      ids.insert(ids.end(), chunk.ids.begin(), chunk.ids.end());
    });
    json.close(']');
    if (input.id_column) json.field("row_ids", ids);
    if (options.query) {
      std::vector<size_t> ranking(scores.size());
      std::iota(ranking.begin(), ranking.end(), 0);
      std::ranges::stable_sort(ranking, std::greater(), [&](size_t row) { return scores[row]; });
      json.field("ranking", ranking);
    }
    json.finish();
  }
};

}  // namespace

Command classify_command() {
  return make_command<Classify>("classify",
                                "Label texts, also with your own labels, or rank them for a query",
                                R"(classify "A triumph." "I want my two hours back.")");
}

}  // namespace clearhead::cli
