#pragma once

#include <cstdint>
#include <deque>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

#include "clearhead/options.hpp"

struct gzFile_s;

namespace clearhead {

/// Streams a user's text file as UTF-8 with \n line ends, however it was saved or gzipped.
class TextReader {
 public:
  /// "-" is standard input.
  TextReader(const std::string& path, TextOptions options);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const TextOptions& options() const { return options_; }
  /// The number of the line that `read_line` gave last, from 1.
  [[nodiscard]] uint64_t line_number() const { return line_number_; }
  /// Whether that line's end was written with a carriage return.
  [[nodiscard]] bool line_ended_in_return() const { return ended_in_return_; }

  /// The next line without its end; false once there is none.
  bool read_line(std::string& line);
  /// Adds some more to `text`, in whole characters; false once there is none.
  bool read_some(std::string& text);
  std::string read_rest();
  /// The start of what is still to be read.
  std::string_view peek();
  void skip_byte_order_mark();
  /// Throws if a text that is being gathered from this file has outgrown any use.
  void require_room(const std::string& text) const;

 private:
  /// Replaces `text_`, which must all have been taken, with one or more characters.
  bool refill();
  size_t read_bytes();
  void choose_encoding();
  /// Moves whole characters from `undecoded_` to `text`; false if it met a bad one.
  bool decode(std::string& text);
  void append(std::string_view text);

  std::string path_;
  std::shared_ptr<gzFile_s> file_;
  TextOptions options_;
  std::shared_ptr<void> converter_;  // An iconv_t, unless the file is UTF-8.
  std::string undecoded_;
  std::string text_;
  std::deque<uint64_t> returns_;  // The lines in `text_` that ended in a carriage return.
  size_t taken_ = 0;
  uint64_t bytes_read_ = 0;
  uint64_t lines_decoded_ = 0;
  uint64_t line_number_ = 0;
  bool at_start_ = true;
  bool after_return_ = false;
  bool ended_in_return_ = false;
};

/// In any letter case, and with or without .gz after it.
bool has_extension(const std::string& path, std::initializer_list<std::string_view> extensions);

std::string read_text(const std::string& path, const TextOptions& options);

}  // namespace clearhead
