#include "cli/commands.h"
#include "cli/common.h"
#include "cli/files/texts.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

constexpr const char* kTagger = "dslim/bert-base-NER";

struct TagTexts {
  TextsFlags input;
  ModelFlags model;
  TagOptions options;

  void declare(Flags& flags) {
    input.declare(flags, false);
    flags.add_table(options);
    model.declare(flags, kTagger);
    model.declare_zero(flags);
  }

  void tag_all(const Model& loaded, const std::function<void(const Chunk&, const Tags&)>& take) {
    Tags tags;
    input.for_each_chunk(
        "tagging", loaded,
        [&](const Model& reader, const Chunk& chunk) { tags = reader.tag(chunk.inputs, options); },
        [&](const Chunk& chunk) { take(chunk, tags); });
  }

  void run() {
    input.check();
    const Model loaded = model.load(Purpose::tag);
    options.edits = model.edits(loaded);
    model.json ? write_json(loaded) : tag_all(loaded, print_spans);
  }

  static void print_spans(const Chunk& chunk, const Tags& tags) {
    Table table("rlrrrl");
    if (chunk.first_row == 0)
      table.header({chunk.ids.empty() ? "row" : "id", "label", "score", "start", "end", "text"});
    for (size_t i = 0; i < tags.results.size(); ++i) {
      const std::string row =
          chunk.ids.empty() ? std::to_string(chunk.first_row + i) : printable(chunk.ids[i]);
      if (tags.results[i].empty()) table.row({row, dim("none"), "", "", "", ""});
      for (const TaggedSpan& span : tags.results[i]) {
        table.row({row, printable(span.label), fmt::format("{:.4f}", span.score),
                   std::to_string(span.start), std::to_string(span.end), printable(span.text)});
      }
    }
    table.print();
  }

  void write_json(const Model& loaded) {
    JsonWriter json = model.begin_json(loaded.origin());
    std::vector<std::string> ids;
    json.key("results").open('[');
    tag_all(loaded, [&](const Chunk& chunk, const Tags& tags) {
      for (const std::vector<TaggedSpan>& spans : tags.results) ResultWriter(json).value(spans);
      ids.insert(ids.end(), chunk.ids.begin(), chunk.ids.end());
    });
    json.close(']');
    if (input.id_column) json.field("row_ids", ids);
    json.finish();
  }
};

}  // namespace

Command tag_command() {
  return make_command<TagTexts>("tag", "Label spans of texts, such as people and places",
                                R"(tag "Ada Lovelace wrote to Charles Babbage from London.")");
}

}  // namespace clearhead::cli
