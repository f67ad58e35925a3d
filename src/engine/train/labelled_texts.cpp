#include "train/labelled_texts.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/string_util.h"
#include "formats/records.h"
#include "text/unicode.h"
#include "train/row_examples.h"

namespace clearhead {
namespace {

/// The same for labels that a reader would take for one.
std::string look_of(const std::string& label) {
  if (const std::optional<double> number = parse_number(label)) return fmt::format("{}", *number);
  const AlignedText text(label, ByteRange::of(0, label.size()));
  return lowercase(normalize(text, {.compose = true, .compatibility = true}).str());
}

/// The labels as they are met.
class LabelCounts {
 public:
  explicit LabelCounts(const std::string& path) : path_(path) {}

  void add(const std::string& label, uint64_t line) {
    if (label.empty())
      fail(ErrorKind::bad_file, "{} line {}: the label is missing; give one, or remove the row",
           path_, line);
    Seen& seen = seen_.try_emplace(look_of(label), Seen{label, line}).first->second;
    ++seen.rows;
    if (seen.label == label) return;
    fail(ErrorKind::bad_file,
         "{} line {}: the label {} is like {} on line {}; spell them the same, or clearly apart",
         path_, line, quote(label), quote(seen.label), seen.line);
  }

  [[nodiscard]] std::vector<std::string> sorted() const {
    std::vector<std::string> labels;
    for (const auto& [key, seen] : seen_) {
      labels.push_back(seen.label);
      if (seen.rows > 1) continue;
      fail(ErrorKind::bad_file,
           "{} line {}: no other row has the label {}, so it cannot be both learned and tested; "
           "correct it, or add rows",
           path_, seen.line, quote(seen.label));
    }
    if (labels.size() < 2)
      fail(ErrorKind::bad_file,
           "a classifier needs two labels or more, but {} has {}; check `label_column`", path_,
           labels.size());
    std::ranges::sort(
        labels, {}, [](const std::string& label) { return std::pair(parse_number(label), label); });
    return labels;
  }

 private:
  struct Seen {
    std::string label;
    uint64_t line;  // The first.
    size_t rows = 0;
  };

  const std::string& path_;
  std::map<std::string, Seen> seen_;
};

/// As `tokenizers` cuts a pair: the longer text loses its last tokens first.
bool cut_to_room(std::vector<Encoding>& texts, int room) {
  const auto size = [&] {
    return std::ssize(texts[0]) + (texts.size() > 1 ? std::ssize(texts[1]) : 0);
  };
  const bool is_long = size() > room;
  while (size() > room)
    (texts.front().size() > texts.back().size() ? texts.front() : texts.back()).pop_back();
  return is_long;
}

}  // namespace

LabelledTexts read_labelled_texts(const std::string& path, const TrainOptions& settings,
                                  const TextPipeline& tokenizer, const Spec& spec) {
  const bool is_pair = settings.pair_column.has_value();
  std::vector<Column> columns = {{*settings.label_column}, {*settings.column}};
  if (is_pair) columns.push_back({*settings.pair_column});
  const int room = *settings.context - tokenizer.frame_size(is_pair);
  if (room < 2)
    fail(ErrorKind::invalid_argument, "a context of {} leaves no room beside the special tokens",
         *settings.context);

  LabelledTexts result;
  LabelCounts counts(path);
  std::vector<std::string> row_labels;
  std::vector<uint64_t> cut_lines;
  const auto records = open_records(path, settings.text, columns);
  for (Record record; records->read(record);) {
    if (is_blank(record.fields)) continue;
    counts.add(row_labels.emplace_back(trim(record.fields[0])), record.line);
    std::vector<Encoding> texts;
    for (const std::string& text : std::span(record.fields).subspan(1)) {
      if (trim(text).empty() ||
          texts.emplace_back(tokenizer.encode(text, settings.load.heartbeat)).empty())
        fail(ErrorKind::bad_file, "{} line {}: the text is empty; give one, or remove the row",
             path, record.line);
    }
    if (cut_to_room(texts, room)) cut_lines.push_back(record.line);
    Example& example = result.examples.emplace_back();
    for (const EncodedToken& token : tokenizer.frame(texts[0], is_pair ? &texts[1] : nullptr)) {
      example.ids.push_back(token.id);
      if (is_pair && spec.token_types > 0)
        example.types.push_back(token.type < spec.token_types ? token.type : 0);
    }
    note_row_read(path, settings, row_labels.size());
  }

  result.labels = counts.sorted();
  if (std::ranges::is_permutation(result.labels, spec.head.labels))
    result.labels = spec.head.labels;
  std::map<std::string, int> indices;
  for (const std::string& label : result.labels) indices.emplace(label, indices.size());
  for (size_t i = 0; i < row_labels.size(); ++i)
    result.examples[i].targets = {indices[row_labels[i]]};
  if (!cut_lines.empty() && settings.load.on_warning) {
    settings.load.on_warning(fmt::format(
        "{} of the {} rows of {} are cut to the context of {} tokens, the first on line {}",
        cut_lines.size(), row_labels.size(), path, *settings.context, cut_lines[0]));
  }
  return result;
}

}  // namespace clearhead
