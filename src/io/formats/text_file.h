#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

#include "clearhead/options.hpp"
#include "formats/file.h"

namespace clearhead {

/// Streams a user's text file as UTF-8 with \n line ends, however it was saved.
class TextReader {
 public:
  /// "-" is standard input.
  TextReader(const std::string& path, TextOptions options);

  [[nodiscard]] const std::string& path() const { return file_.path(); }
  /// The number of the line that `read_line` gave last, from 1.
  [[nodiscard]] uint64_t line_number() const { return line_number_; }

  /// The next line without its end; false once there is none.
  bool read_line(std::string& line);
  /// Adds some more to `text`, in whole characters; false once there is none.
  bool read_some(std::string& text);
  std::string read_rest();
  /// The start of what is still to be read.
  std::string_view peek();

 private:
  bool refill();
  void choose_encoding();
  /// Moves whole characters from `undecoded_` to `text`; false if it met a bad one.
  bool decode(std::string& text);
  void append(std::string_view text);

  File file_;
  TextOptions options_;
  std::shared_ptr<void> converter_;  // An iconv_t, unless the file is UTF-8.
  std::string undecoded_;
  std::string text_;
  size_t taken_ = 0;
  uint64_t bytes_read_ = 0;
  uint64_t lines_decoded_ = 0;
  uint64_t line_number_ = 0;
  bool at_start_ = true;
  bool after_return_ = false;
};

/// In any letter case.
bool has_extension(const std::string& path, std::initializer_list<std::string_view> extensions);

std::string read_text(const std::string& path, const TextOptions& options);

}  // namespace clearhead
