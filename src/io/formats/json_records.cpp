#include "formats/json_records.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/string_util.h"
#include "formats/json.h"

namespace clearhead {
namespace {

bool holds_number(const std::string& json, const std::string& number) {
  for (size_t at = json.find(number); at != std::string::npos; at = json.find(number, at + 1)) {
    if (std::string_view(",} \t\r\n").find(json[at + number.size()]) != std::string_view::npos)
      return true;
  }
  return false;
}

/// Python's json.dumps writes three words that JSON lacks. pandas means a missing value by NaN.
void rewrite_last_word(std::string& json) {
  for (const std::string_view word : {"NaN", "-Infinity", "Infinity"}) {
    if (!json.ends_with(word)) continue;
    json.replace(json.size() - word.size(), word.size(), word == "NaN" ? "null" : quote(word));
  }
}

/// Whether a string may be parsed apart from what follows, which starts with `next`. It may not
/// inside an escape such as \u00e9, or between the two of a surrogate pair.
bool can_split(std::string_view start, char next) {
  const std::string last = ascii_lower(start.substr(start.size() - 6));
  if (next != '\\') return last.find('\\') == std::string::npos;
  return !last.starts_with("\\ud") || last[3] >= 'c';
}

/// It cuts the file into objects, and parses one at a time, so a list need not fit in memory.
class JsonRecords final : public RecordReader {
 public:
  JsonRecords(TextReader text, std::vector<Column> columns)
      : text_(std::move(text)),
        columns_(std::move(columns)),
        is_list_(trim(text_.peek()).starts_with('[')) {}

  bool read(Record& record) override {
    while (more()) {
      record.fields.assign(columns_.size(), "");
      record.line = line_;
      if (next() == '{' && (!is_list_ || brackets_ == 1)) {
        line_is_blank_ = false;
        fill(record, cut_object());
        return true;
      }
      if (skip_between_records()) return true;
    }
    if (brackets_ == 1)
      fail(ErrorKind::bad_file, "{} ends inside its list, so it may be cut short", text_.path());
    return false;
  }

 private:
  bool more() {
    while (at_ == buffer_.size()) {
      buffer_.clear();
      at_ = 0;
      if (!text_.read_some(buffer_)) return false;
    }
    return true;
  }
  [[nodiscard]] char next() const { return buffer_[at_]; }
  char take() {
    if (next() == '\n') ++line_;
    return buffer_[at_++];
  }

  /// Takes one character. True if it ends a blank line of JSON Lines, which is a record.
  bool skip_between_records() {
    const char c = take();
    if (c == ' ' || c == '\t' || c == '\r' || c == '\n') {
      if (c != '\n' && more()) return false;
      return std::exchange(line_is_blank_, true) && !is_list_;
    }
    line_is_blank_ = false;
    if (is_list_ && ((c == '[' && brackets_ == 0) || (c == ']' && brackets_ == 1))) {
      ++brackets_;
    } else if (c != ',') {
      fail(ErrorKind::bad_file,
           "{}, line {}: a table in JSON is one list of objects, or has one object on each line, "
           "but here it has {}",
           text_.path(), line_, quote(split(std::string_view(buffer_).substr(at_ - 1), '\n')[0]));
    }
    return false;
  }

  /// An object that is not closed ends with its line, if that shows, for the parser to refuse.
  std::string cut_object() {
    std::string json(1, take());
    long_texts_.clear();
    size_t key = 0;  // Where the last string began.
    for (int depth = 1; depth > 0 && more();) {
      const char c = take();
      if (c == '\n' && !is_list_ && more() && next() == '{') break;
      const bool is_value = c == '"' && depth == 1 && trim(json).ends_with(':');
      json += c;
      if (c == '"') {
        const size_t begin = json.size() - 1;
        if (!cut_string(json, is_value ? std::optional(key) : std::nullopt)) break;
        key = begin;
      }
      text_.require_room(json);
      if (c == '{' || c == '[') ++depth;
      if (c == '}' || c == ']') --depth;
      if (c == 'N' || c == 'y') rewrite_last_word(json);
    }
    return json;
  }

  /// Adds the rest of a string; false if it is not closed. The parser would hold four copies of a
  /// long text, so the value of the key at `key` goes to `long_texts_` a piece at a time.
  bool cut_string(std::string& json, std::optional<size_t> key) {
    constexpr size_t kPieceBytes = size_t{1} << 16U;
    const size_t quote = json.size() - 1;
    std::string* text = nullptr;
    const auto parse = [&](const std::string& piece) {
      return Json::parse(piece, fmt::format("{}, line {}", text_.path(), line_));
    };
    const auto set_aside = [&] {
      if (text == nullptr) {
        const std::string name = json.substr(*key, json.rfind(':', quote) - *key);
        text = &long_texts_[parse(name).as_string()];
      }
      *text += parse(json.substr(quote) + '"').as_string();
      json.resize(quote + 1);
      text_.require_room(*text);
    };
    while (more() && next() != '"' && next() != '\n') {
      if (key && json.size() - quote > kPieceBytes && can_split(json, next())) set_aside();
      if (next() == '\\') {
        json += take();
        if (more()) json += take();
      }
      const auto begin = buffer_.begin() + static_cast<std::ptrdiff_t>(at_);
      const auto end = std::find_if(begin, buffer_.end(),
                                    [](char c) { return c == '"' || c == '\\' || c == '\n'; });
      json.append(begin, end);
      at_ += end - begin;
      text_.require_room(json);
    }
    if (!more() || take() != '"') return false;
    if (text != nullptr) set_aside();
    json += '"';
    return true;
  }

  void fill(Record& record, const std::string& json) {
    const std::string place = fmt::format("{}, line {}", text_.path(), record.line);
    const Json object = std::ranges::any_of(columns_, &Column::nested)
                            ? Json::parse_in_order(json, place)
                            : Json::parse(json, place);
    if (object.has_duplicate_keys()) fail(ErrorKind::bad_file, "{} has a key twice", place);
    names_.clear();
    object.for_each_member([&](const std::string& key, const Json&) { names_.push_back(key); });
    for (size_t i = 0; i < columns_.size(); ++i) {
      const std::optional<size_t> key = find_column(names_, columns_[i], place);
      if (!key) continue;
      const Json value = object[names_[*key]];
      if (!columns_[i].nested && (value.is_array() || value.is_object())) {
        value.reject(
            "a text is expected; save one object for each record, as pandas does with "
            "orient=\"records\"");
      }
      if (value.present()) record.fields[i] = value.is_string() ? value.as_string() : value.dump();
      if (const auto text = long_texts_.find(names_[*key]); text != long_texts_.end()) {
        const auto same = [&](const Column& other) {
          return find_column(names_, other, place) == key;
        };
        record.fields[i] =
            std::ranges::count_if(columns_, same) > 1 ? text->second : std::move(text->second);
      }
      if (value.is_number() && !holds_number(json, record.fields[i])) {
        fail(ErrorKind::bad_file, "{}: the number in {} would become {}; put it in quotes", place,
             quote(columns_[i].name), record.fields[i]);
      }
    }
  }

  TextReader text_;
  std::vector<Column> columns_;
  bool is_list_;
  int brackets_ = 0;  // How many of the list's own two have been passed.
  std::map<std::string, std::string> long_texts_;  // By key; the object has "" for each.
  std::string buffer_;
  size_t at_ = 0;
  uint64_t line_ = 1;
  bool line_is_blank_ = true;
};

}  // namespace

std::unique_ptr<RecordReader> json_records(TextReader text, std::vector<Column> columns) {
  return std::make_unique<JsonRecords>(std::move(text), std::move(columns));
}

}  // namespace clearhead
