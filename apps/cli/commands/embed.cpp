#include "cli/commands.h"
#include "cli/common.h"
#include "cli/files/texts.h"
#include "cli/files/vector_files.h"
#include "cli/terminal/table.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

std::span<const float> vector_at(const Embeddings& embeddings, size_t row) {
  const size_t width = embeddings.vectors.shape()[1];
  return {embeddings.vectors.data() + row * width, width};
}

std::string preview(std::span<const float> vector) {
  constexpr size_t kShown = 5;
  std::string text;
  for (const float value : vector.first(std::min(kShown, vector.size())))
    text += fmt::format("{:8.4f}", value);
  return text + (vector.size() > kShown ? " …" : "");
}

void print_vectors(const Chunk& chunk, const Embeddings& embeddings) {
  Table table("rll");
  size_t row = 0;
  for (size_t i = 0; i < chunk.inputs.size(); ++i) {
    const std::string name =
        chunk.ids.empty() ? std::to_string(chunk.first_row + i) : printable(chunk.ids[i]);
    if (embeddings.tokens.empty()) {
      table.row({name, preview(vector_at(embeddings, row++)), chunk.shown(i, 44)});
      continue;
    }
    for (const std::string& token : embeddings.tokens[i])
      table.row({name, preview(vector_at(embeddings, row++)), quoted_token(token)});
  }
  table.print();
}

struct Embed {
  TextsFlags input;
  EmbedOptions options;
  ModelFlags model;
  std::optional<std::string> output;

  void declare(Flags& flags) {
    input.declare(flags);
    flags.add("-o,--output", "FILE.npy", output, "Save the vectors, for NumPy or compare --query");
    flags.add_table(options);
    model.declare(flags, kEmbedder);
    model.declare_zero(flags);
  }

  void embed_all(const Model& loaded,
                 const std::function<void(const Chunk&, const Embeddings&)>& take) const {
    Embeddings embeddings;
    uint64_t cut = 0;
    input.for_each_chunk(
        "embedding", loaded,
        [&](const Model& reader, const Chunk& chunk) {
          embeddings = reader.embed(chunk.inputs, options);
        },
        [&](const Chunk& chunk) {
          cut += embeddings.cut;
          take(chunk, embeddings);
        });
    warn_if_texts_cut(cut, embeddings.limit);
  }

  void run() {
    if (output && !output->ends_with(".npy")) throw UsageError("-o takes a name that ends in .npy");
    input.check();
    std::optional<VectorFiles> files;
    if (output) files.emplace(*output);
    const Model loaded = model.load();
    options.edits = model.edits(loaded);
    const size_t width = loaded.embed({}, options).vectors.shape()[1];
    if (files && output) return save(loaded, *files, *output, width);
    if (model.json) return write_json(loaded);
    embed_all(loaded, print_vectors);
    print_line(
        "{}", dim(fmt::format(
                  "Each vector has {} numbers. --json prints them all, and -o FILE.npy saves them.",
                  width)));
  }

  void save(const Model& loaded, VectorFiles& files, const std::string& path, size_t width) const {
    files.open(width, input.id_column || options.tokens);
    embed_all(loaded, [&](const Chunk& chunk, const Embeddings& embeddings) {
      files.append(chunk, embeddings);
    });
    files.commit(loaded, options);
    if (!model.json) return print_line("Saved {} × {} in {}", files.rows(), width, printable(path));
    JsonWriter json = model.begin_json(loaded.origin());
    json.field("output", path);
    json.field("rows", files.rows());
    json.field("width", width);
    json.finish();
  }

  void write_json(const Model& loaded) const {
    JsonWriter json = model.begin_json(loaded.origin());
    std::vector<std::string> ids;
    std::vector<std::vector<std::string>> tokens;
    json.key("embeddings").open('[');
    embed_all(loaded, [&](const Chunk& chunk, const Embeddings& embeddings) {
      size_t row = 0;
      const auto write_next = [&](const auto&) {
        json.list(vector_at(embeddings, row++), [&](float x) { json.value(x); });
      };
      for (size_t i = 0; i < chunk.inputs.size(); ++i) {
        options.tokens ? json.list(embeddings.tokens[i], write_next) : write_next(i);
      }
      ids.insert(ids.end(), chunk.ids.begin(), chunk.ids.end());
      tokens.insert(tokens.end(), embeddings.tokens.begin(), embeddings.tokens.end());
    });
    json.close(']');
    if (input.id_column) json.field("row_ids", ids);
    if (options.tokens) json.field("tokens", tokens);
    json.finish();
  }
};

}  // namespace

Command embed_command() {
  return make_command<Embed>("embed", "Turn texts into vectors",
                             "embed --file reviews.csv --column text -o reviews.npy");
}

}  // namespace clearhead::cli
