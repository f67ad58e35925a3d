#include "text/vocabulary_files.h"

#include "base/error.h"
#include "base/string_util.h"
#include "formats/file.h"
#include "text/unicode.h"

namespace clearhead {
namespace {

/// The lines of a file, as Unix or Windows saves it.
std::vector<std::string> read_vocabulary_lines(const std::string& path) {
  constexpr uint64_t kMaxBytes = 100'000'000;
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::string bytes = read_file(path, kMaxBytes);
  if (const size_t at = valid_utf8_prefix(bytes); at < bytes.size()) {
    fail(ErrorKind::bad_file, "{} is not valid UTF-8 at byte {}", path, at);
  }
  std::vector<std::string> lines;
  for (size_t at = bytes.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
       at < bytes.size();) {
    if (lines.size() > Vocabulary::kMaxId) fail(ErrorKind::bad_file, "{} has too many lines", path);
    const size_t end = std::min(bytes.find('\n', at), bytes.size());
    lines.push_back(bytes.substr(at, end - at));
    if (lines.back().ends_with('\r')) lines.back().pop_back();
    at = end + 1;
  }
  return lines;
}

/// As the list that a tokenizer.json would hold.
Json read_merges_file(const std::string& path) {
  std::vector<std::string> merges;
  for (const std::string& line : read_vocabulary_lines(path)) {
    if (!line.empty() && !line.starts_with("#version")) merges.push_back(json_string(line));
  }
  return Json::parse("[" + join(merges, ",") + "]", path);
}

}  // namespace

std::unique_ptr<SubwordModel> load_word_piece(const std::string& vocab_path,
                                              const std::string& unknown) {
  std::vector<std::string> pieces = read_vocabulary_lines(vocab_path);
  for (std::string& piece : pieces) piece.resize(skip_white_space_back(piece, piece.size()));
  Vocabulary vocabulary(std::move(pieces));
  if (!vocabulary.find(unknown)) {
    fail(ErrorKind::bad_file, "{} lacks the unknown token {}", vocab_path, quote(unknown));
  }
  return make_word_piece(std::move(vocabulary), {.unknown = unknown});
}

std::unique_ptr<SubwordModel> load_bpe(const std::string& vocab_path,
                                       const std::string& merges_path) {
  return make_bpe(Json::load(vocab_path), read_merges_file(merges_path));
}

}  // namespace clearhead
