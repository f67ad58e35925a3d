#include <algorithm>

#include "base/error.h"
#include "cli/commands.h"
#include "cli/common.h"
#include "cli/files/texts.h"
#include "cli/files/vector_files.h"
#include "cli/terminal/heat_map.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"
#include "embed/compare_word.h"

namespace clearhead::cli {
namespace {

using Pair = std::pair<size_t, size_t>;

void print_similarity(const Chunk& texts, const Array& similarity) {
  const size_t count = texts.inputs.size();
  const size_t columns =
      std::min(count, static_cast<size_t>(std::max(terminal_width() - 30, 8) / 8));
  Table table("r" + std::string(columns, 'r') + "l");
  std::vector<std::string> cells = {""};
  for (size_t j = 0; j < columns; ++j) cells.push_back(std::to_string(j));
  table.header(cells);
  for (size_t i = 0; i < count; ++i) {
    cells = {std::to_string(i)};
    for (size_t j = 0; j < columns; ++j) {
      const std::string cell = fmt::format("{:.4f}", similarity.at({i, j}));
      cells.push_back(i == j ? dim(cell) : cell);
    }
    cells.push_back(
        texts.shown(i, std::max(terminal_width() - 9 * static_cast<int>(columns) - 8, 16)));
    table.row(cells);
  }
  table.print();
  if (columns < count) print_line("{}", dim("The first columns only; --json has them all."));
}

/// Every pair of a few texts; of many, the first text with the next ones.
std::vector<Pair> pairs_to_show(size_t count) {
  std::vector<Pair> pairs;
  for (size_t i = 0; i < count; ++i) {
    for (size_t j = i + 1; j < count && pairs.size() < 4; ++j) pairs.emplace_back(i, j);
  }
  return pairs;
}

void print_by_layer(const Array& by_layer) {
  const std::vector<Pair> pairs = pairs_to_show(by_layer.shape()[1]);
  const int bar_width =
      std::clamp((terminal_width() - 12) / static_cast<int>(pairs.size()) - 12, 1, 24);
  Table table("l" + std::string(pairs.size(), 'l'));
  std::vector<std::string> cells = {""};
  for (const Pair& pair : pairs)
    cells.push_back(fmt::format("{} with {}", pair.first, pair.second));
  table.header(cells);
  for (size_t layer = 0; layer < by_layer.shape()[0]; ++layer) {
    cells = {layer == 0 ? "lookup" : fmt::format("layer {:>2}", layer - 1)};
    for (const Pair& pair : pairs) {
      const float value = by_layer.at({layer, pair.first, pair.second});
      cells.push_back(
          fmt::format("{:6.3f} {}", value, pad_right(bar(value, bar_width), bar_width)));
    }
    table.row(cells);
  }
  table.print();
}

std::string mask_advice(const std::string& word, Pair texts) {
  return fmt::format("{}; put the word last, or use an encoder, which sees the whole text: -m {}",
                     explain_same_prefix(word, texts), kSuggestedEncoder);
}

struct Compare {
  TextsFlags input;
  EmbedOptions embedding;
  ModelFlags model;
  std::optional<std::string> word;
  std::optional<std::string> query;
  std::optional<std::string> vectors;
  int top = 10;

  void declare(Flags& flags) {
    input.declare(flags);
    flags.add("--word", "WORD", word, "Compare this word across the texts, layer by layer");
    flags.add("--query", "TEXT", query, "Find the texts or stored vectors nearest to this");
    flags.add("--vectors", "FILE.npy", vectors,
              "Search this file from embed -o; give its texts too, to show them");
    flags.add("--top", "K", top, "How many matches (default 10)");
    flags.add_table(embedding, {"tokens", "normalize"});
    model.declare(flags, kEmbedder);
    model.declare_zero(flags);
  }

  void run() {
    require_at_least("--top", top, 1);
    if (vectors && !query) throw UsageError("--vectors needs a --query");
    if (word && query) throw UsageError("give --word or --query, not both");
    if (word && word->empty()) throw UsageError("--word is empty");
    if (input.given() || !vectors) input.check();
    query ? search(*query) : compare();
  }

  void compare() {
    const Chunk texts = input.read_all();
    if (texts.inputs.size() < 2) throw UsageError("give at least two texts, or a --query");
    CompareOptions options{word.value_or(""), embedding};
    const Model loaded = model.load();
    options.embed.edits = model.edits(loaded);
    ProgressBar progress("texts");
    options.embed.on_progress = progress.callback();
    const auto [result, same_prefix] =
        word ? compare_word(loaded, texts.inputs, options)
             : WordComparison{loaded.compare(texts.inputs, options), std::nullopt};
    warn_if_texts_cut(result.cut, result.limit);
    if (model.json) {
      if (same_prefix) note(mask_advice(*word, *same_prefix));
      JsonWriter json = model.begin_json(loaded.origin());
      json.field("similarity", result.similarity);
      if (word) json.field("by_layer", result.by_layer);
      if (word) json.field("positions", result.positions);
      if (input.id_column) json.field("row_ids", texts.ids);
      return json.finish();
    }
    const std::string subject = word ? quoted_token(*word) + " in each text" : "the texts";
    print_line("{}  {}\n", bold("Cosine similarity of " + subject),
               dim(printable(loaded.origin().model)));
    print_similarity(texts, result.similarity);
    if (!word) return;
    print_line("\n{}\n", bold("Layer by layer"));
    print_by_layer(result.by_layer);
    print_line("{}", dim(wrap("The lookup table has one vector for a token. Each layer then mixes "
                              "in its context, and senses that differ drift apart.")));
    if (same_prefix)
      print_line("\n{}", wrap(printable("Here " + mask_advice(*word, *same_prefix))));
  }

  /// The prompt flags belong to the query, so texts get the checkpoint's prompt for documents.
  Matches search_texts(const Model& loaded, const std::string& text, const SearchOptions& options) {
    const EmbedOptions plain{.prompt_name = document_prompt_name(loaded),
                             .layer = options.embed.layer,
                             .truncate = options.embed.truncate,
                             .edits = options.embed.edits};
    Embeddings embeddings;
    Matches all;
    uint64_t cut = 0;
    input.for_each_chunk(
        "embedding", loaded,
        [&](const Model& reader, const Chunk& chunk) {
          embeddings = reader.embed(chunk.inputs, plain);
        },
        [&](const Chunk& chunk) {
          cut += embeddings.cut;
          Matches found = loaded.search(text, embeddings.vectors, options);
          for (Match& match : found.matches) match.row += chunk.first_row;
          found.matches.insert(found.matches.begin(), all.matches.begin(), all.matches.end());
          all = found;
          std::ranges::stable_sort(all.matches, std::greater(), &Match::score);
          all.matches.resize(std::min(all.matches.size(), static_cast<size_t>(top)));
          for (const Match& match : all.matches) remember(chunk, match.row);
        });
    warn_if_texts_cut(cut, embeddings.limit);
    return all;
  }

  Matches search_file(const Model& loaded, const std::string& text, SearchOptions options,
                      const std::string& path) {
    ProgressBar progress("vectors");
    options.embed.on_progress = progress.callback();
    Replacement::recover(VectorPaths(path).all());
    const File searched = File::open(path);
    Matches found = loaded.search(text, path, options);
    ids_ = stored_ids(path, found.matches);
    if (!searched.has_name())
      fail(ErrorKind::io, "{} was replaced during the search; run it again", path);
    if (!input.given()) return found;
    uint64_t rows = 0;
    TextsChecksum checksum;
    const std::map<uint64_t, std::string> stored = ids_;
    input.stream([&](const Chunk& chunk) {
      rows += chunk.inputs.size();
      checksum.add(chunk);
      for (const Match& match : found.matches) remember(chunk, match.row);
    });
    require_same_texts(path, input, checksum, rows);
    for (const auto& [row, id] : stored) {
      if (ids_[row] == id) continue;
      fail(ErrorKind::invalid_argument,
           "row {} of {} has the id {}, but here it has {}; give the file and the id column that "
           "were embedded",
           row, path, quote(id), quote(ids_[row]));
    }
    return found;
  }

  void remember(const Chunk& chunk, uint64_t row) {
    if (row < chunk.first_row || row - chunk.first_row >= chunk.inputs.size()) return;
    if (const std::string* text = chunk.inputs[row - chunk.first_row].text())
      texts_[row] = model.json ? *text : chunk.shown(row - chunk.first_row, terminal_width() - 36);
    if (!chunk.ids.empty()) ids_[row] = chunk.ids[row - chunk.first_row];
  }

  void search(const std::string& text) {
    SearchOptions options{top, embedding};
    if (vectors) {
      const std::optional<std::string> maker = stored_model(*vectors);
      (void)open_npy(*vectors);
      if (model.name.empty() && maker && *maker != model.fallback) {
        fail(ErrorKind::invalid_argument, "{0} was made with {1}; add -m {1}", *vectors, *maker);
      }
    }
    const Model loaded = model.load();
    options.embed.edits = model.edits(loaded);
    const Matches found = vectors ? search_file(loaded, text, options, *vectors)
                                  : search_texts(loaded, text, options);
    if (found.cut > 0)
      note(fmt::format("cut the query to the model's limit of {} tokens", found.limit));
    if (model.json) {
      JsonWriter json = model.begin_json(loaded.origin());
      json.key("matches").objects(found.matches, [&](const Match& match) {
        ResultWriter(json).fields(match);
        if (ids_.contains(match.row)) json.field("id", ids_[match.row]);
        if (texts_.contains(match.row)) json.field("text", texts_[match.row]);
      });
      return json.finish();
    }
    Table table("rrlll");
    table.header({"row", "cosine", "", ids_.empty() ? "" : "id"});
    for (const Match& match : found.matches) {
      const auto id = ids_.find(match.row);
      table.row({std::to_string(match.row), fmt::format("{:.4f}", match.score),
                 bar(match.score, 10), id == ids_.end() ? "" : clip(printable(id->second), 24),
                 texts_[match.row]});
    }
    table.print();
  }

  // What is known of the rows that matched.
  std::map<uint64_t, std::string> ids_;
  std::map<uint64_t, std::string> texts_;
};

}  // namespace

Command compare_command() {
  return make_command<Compare>(
      "compare", "Give the cosine similarity of texts, or of one word across them",
      R"(compare "The bank of the river" "Money in the bank" --word bank)");
}

}  // namespace clearhead::cli
