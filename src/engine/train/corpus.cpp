#include "train/corpus.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/utf8.h"
#include "formats/records.h"
#include "train/lesson.h"

namespace clearhead {
namespace {

constexpr size_t kPieceBytes = size_t{1} << 18U;
constexpr size_t kCodePoints = 0x110000;
constexpr int kUnseen = -1;

/// A place near the end where a cut changes no token: before a lone space, or else a lone line end.
size_t safe_cut(std::string_view text) {
  const auto is_visible = [&](size_t at) { return static_cast<unsigned char>(text[at]) > ' '; };
  for (const char gap : {' ', '\n'}) {
    for (size_t at = text.size() - 2; at > text.size() / 2; --at) {
      if (text[at] == gap && is_visible(at - 1) && is_visible(at + 1)) return at;
    }
  }
  return text.size();
}

template <typename Item>
void write_out(File& file, std::vector<Item>& items) {
  file.write({reinterpret_cast<const char*>(items.data()), sizeof(Item) * items.size()});
  items.clear();
}

}  // namespace

Corpus::Corpus(const std::string& path, const TrainOptions& settings, TrainingObjective objective,
               const TokenizerFiles* tokenizer, const std::string& folder)
    : path_(path),
      settings_(settings),
      tokenizer_(tokenizer),
      ids_(File::temporary(folder)),
      ends_(File::temporary(folder)),
      character_ids_(tokenizer == nullptr ? kCodePoints : 0, kUnseen) {
  if (objective == TrainingObjective::pairs) {
    read_pairs();
  } else if (settings.target_column) {
    fail(ErrorKind::invalid_argument,
         "a target column is for an encoder-decoder, such as the marian family");
  } else if (settings.lesson) {
    append(lesson_text(), 0);
  } else {
    settings.column ? read_documents() : read_running_text();
  }
  flush();
  if (token_count_ == 0)
    fail(ErrorKind::invalid_argument, "{} is empty, so there is nothing to learn", path);
  auto next = static_cast<int>(special_pieces(objective).size());
  for (int& id : character_ids_) {
    if (id != kUnseen) largest_id_ = id = next++;
  }
}

void Corpus::read_running_text() {
  TextReader reader = open_plain_text(path_, settings_.text);
  std::string text;
  for (bool is_first = true; reader.read_some(text); is_first = false) {
    if (is_first && text.starts_with(R"({"messages")") && settings_.load.on_warning) {
      settings_.load.on_warning(
          fmt::format("{} looks like conversations, but is learned as plain text; for a chat, give "
                      "`messages_column=messages`",
                      path_));
    }
    if (text.size() < kPieceBytes) continue;
    const size_t cut = safe_cut(text);
    append(std::string_view(text).substr(0, cut), 0);
    text.erase(0, cut);
  }
  append(text, 0);
}

// They are concatenated, separated by the EOS token or else by a blank line.
void Corpus::read_documents() {
  const int end =
      tokenizer_ != nullptr ? special_id(*tokenizer_, {"eos_token", "sep_token"}).value_or(-1) : -1;
  const auto records = open_records(path_, settings_.text, {Column{*settings_.column}});
  for (Record record; records->read(record);) {
    if (is_blank(record.fields)) continue;
    append(record.fields[0] + (end >= 0 ? "" : "\n\n"), record.line);
    if (end < 0) continue;
    unwritten_ids_.push_back(end);
    largest_id_ = std::max(largest_id_, end);
    ++token_count_;
  }
}

void Corpus::read_pairs() {
  const auto records = open_pairs(path_, settings_.text, settings_.column, settings_.target_column);
  for (Record record; records->read(record);) {
    if (!is_blank(record.fields)) append_pair(record.fields[0], record.fields[1], record.line);
  }
}

void Corpus::append_pair(std::string_view source, std::string_view target, uint64_t line) {
  for (const bool is_target : {false, true}) {
    const size_t count = append(is_target ? target : source, line, is_target);
    if (count == 0)
      fail(ErrorKind::bad_file, "{} line {}: the {} is empty", path_, line,
           is_target ? "target" : "source");
    Longest& longest = is_target ? longest_target_ : longest_source_;
    if (count > longest.tokens) longest = {count, line};
    unwritten_ends_.push_back(token_count_);
    hash_.add(count);
  }
  ++pair_count_;
}

size_t Corpus::append(std::string_view text, uint64_t line, bool is_target) {
  for (const char c : text) hash_.add(static_cast<unsigned char>(c));
  bytes_ += text.size();
  const size_t before = unwritten_ids_.size();
  if (tokenizer_ == nullptr) {
    for (size_t at = 0; at < text.size();) {
      const Utf8Char c = decode_utf8(text, at);
      character_ids_[c.code] = 0;
      unwritten_ids_.push_back(static_cast<int>(c.code));
      at += c.size;
    }
  } else {
    const TextPipeline& pipeline =
        is_target && tokenizer_->target ? *tokenizer_->target : tokenizer_->pipeline;
    try {
      for (const EncodedToken& token : pipeline.encode(text)) {
        unwritten_ids_.push_back(token.id);
        largest_id_ = std::max(largest_id_, token.id);
      }
    } catch (const Error& error) {
      fail(error.kind(), "{}{}: {}", path_, line > 0 ? fmt::format(" line {}", line) : "",
           error.what());
    }
  }
  const size_t count = unwritten_ids_.size() - before;
  token_count_ += count;
  if (unwritten_ids_.size() >= kPieceBytes / 4) flush();
  return count;
}

void Corpus::flush() {
  write_out(ids_, unwritten_ids_);
  write_out(ends_, unwritten_ends_);
  if (settings_.load.heartbeat) settings_.load.heartbeat();
  if (settings_.on_progress) settings_.on_progress({"reading " + path_, token_count_});
}

std::string Corpus::fingerprint() const {
  return fmt::format("{} bytes, {} tokens, checksum {:016x}", bytes_, token_count_, hash_.value);
}

std::vector<char32_t> Corpus::characters() const {
  std::vector<char32_t> seen;
  for (char32_t code = 0; code < character_ids_.size(); ++code) {
    if (character_ids_[code] != kUnseen) seen.push_back(code);
  }
  return seen;
}

std::vector<int> Corpus::read(uint64_t first, size_t count) const {
  std::vector<int> ids(count);
  ids_.read_at(sizeof(int) * first, ids.data(), sizeof(int) * count);
  if (character_ids_.empty()) return ids;
  for (int& id : ids) id = character_ids_[id];
  return ids;
}

std::pair<std::vector<int>, std::vector<int>> Corpus::read_pair(uint64_t index) const {
  std::array<uint64_t, 3> ends{};
  ends_.read_at(2 * sizeof(uint64_t) * index, ends.data(), sizeof ends);
  return {read(ends[0], ends[1] - ends[0]), read(ends[1], ends[2] - ends[1])};
}

}  // namespace clearhead
