#include "inspect/word_files.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/string_util.h"
#include "formats/records.h"
#include "text/words.h"

namespace clearhead {
namespace {

std::vector<std::string_view> fields_of(std::string& line) {
  std::ranges::replace(line, '\t', ' ');
  std::vector<std::string_view> fields = split(line, ' ');
  std::erase(fields, std::string_view());
  return fields;
}

std::vector<float> parse_vector(const TextReader& reader,
                                const std::vector<std::string_view>& fields) {
  std::vector<float> vector;
  for (size_t i = 1; i < fields.size(); ++i) {
    const std::optional<double> value = parse_number(fields[i]);
    if (!value || std::abs(*value) > 1e30) {
      fail(ErrorKind::bad_file, "{}, line {}: {} is not a number", reader.path(),
           reader.line_number(), quote(fields[i]));
    }
    vector.push_back(static_cast<float>(*value));
  }
  return vector;
}

double parse_similarity(const std::string& path, uint64_t line, std::string_view cell) {
  // Where a comma is the decimal mark, spreadsheets part cells with something else, or quote them.
  const bool percent = cell.ends_with('%');
  const std::optional<double> value =
      parse_number(replace_all(trim(cell.substr(0, cell.size() - (percent ? 1 : 0))), ",", "."));
  if (!value || *value < 0 || *value > 1e30) {
    fail(ErrorKind::bad_file, "{}, line {}: {} is not a similarity, which is a number of 0 or more",
         path, line, quote(cell));
  }
  return percent ? *value / 100 : *value;
}

/// The first row with a word beyond its first cell; a title may stand above it.
std::vector<std::string> read_header_words(CsvReader& reader) {
  for (CsvRow row; reader.read_row(row);) {
    const std::vector<std::string>& cells = row.cells;
    std::vector<std::string> words = {""};
    for (size_t i = 1; i < cells.size(); ++i) {
      words.push_back(bare_word(trim(cells[i])));
      if (!words.back().empty() && std::ranges::count(words, words.back()) > 1) {
        fail(ErrorKind::bad_file, "{}: the header has {} twice", reader.path(), quote(cells[i]));
      }
    }
    if (!is_blank(words)) return words;
  }
  fail(ErrorKind::bad_file, "{} has no header row of words, such as: ,bank,river", reader.path());
}

}  // namespace

WordVectors read_word_vectors(const std::string& path, const TextOptions& options,
                              const std::set<std::string>& wanted) {
  TextReader reader(path, options);
  WordVectors vectors;
  std::set<std::string> exact;
  size_t width = 0;
  for (std::string line; reader.read_line(line);) {
    const std::vector<std::string_view> fields = fields_of(line);
    if (fields.empty()) continue;
    if (width == 0) {
      const bool word2vec_header = fields.size() == 2 && parse_integer(fields[0]) &&
                                   parse_integer(fields[1]).value_or(0) > 0;
      width = word2vec_header ? *parse_integer(fields[1]) : parse_vector(reader, fields).size();
      if (word2vec_header) continue;
    }
    // A few of GloVe's entries are phrases with spaces in them.
    if (fields.size() > width + 1 && !parse_number(fields[1])) continue;
    if (fields.size() != width + 1 || width == 0) {
      fail(ErrorKind::bad_file, "{}, line {}: expected a word and {} numbers, but found {}",
           reader.path(), reader.line_number(), width == 0 ? "its" : std::to_string(width),
           fields.size() - 1);
    }
    const std::string word = bare_word(fields[0]);
    if (!wanted.contains(word) || exact.contains(word)) continue;
    // Of "Bank" and "bank", the plain spelling wins; failing that, the first.
    if (fields[0] == word) exact.insert(word);
    if (fields[0] == word || !vectors.contains(word)) vectors[word] = parse_vector(reader, fields);
  }
  if (width == 0) fail(ErrorKind::bad_file, "{} holds no vectors", reader.path());
  return vectors;
}

SimilarityTable read_similarity_table(const std::string& path, const TextOptions& options) {
  CsvReader reader = open_grid(path, options);
  const std::vector<std::string> header = read_header_words(reader);
  SimilarityTable table;
  std::set<std::string> seen;
  for (CsvRow row; reader.read_row(row);) {
    const std::vector<std::string>& cells = row.cells;
    if (is_blank(cells)) continue;
    const std::string word = bare_word(trim(cells[0]));
    const bool in_header = !word.empty() && std::ranges::count(header, word) > 0;
    if (!in_header || !seen.insert(word).second) {
      fail(ErrorKind::bad_file, "{}, line {}: {} {}; the table must be square", reader.path(),
           row.line, quote(cells[0]),
           in_header ? "has a row already" : "is not a word of the header");
    }
    for (size_t i = 1; i < cells.size(); ++i) {
      if (trim(cells[i]).empty()) continue;
      if (i >= header.size() || header[i].empty()) {
        fail(ErrorKind::bad_file, "{}, line {}: {} is in a column that has no word", reader.path(),
             row.line, quote(cells[i]));
      }
      const double value = parse_similarity(reader.path(), row.line, trim(cells[i]));
      table[{word, header[i]}] = value;
      table.emplace(std::pair(header[i], word), value);
    }
  }
  if (seen.empty()) fail(ErrorKind::bad_file, "{} has a header but no rows", reader.path());
  return table;
}

}  // namespace clearhead
