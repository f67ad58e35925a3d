#include "formats/text_file.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.h"
#include "base/string_util.h"
#include "base/utf8.h"

namespace clearhead {
namespace {

using namespace std::string_view_literals;

constexpr size_t kChunk = size_t{1} << 16U;
constexpr size_t kMaxHeldBytes = size_t{1} << 30U;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::string guess_encoding(std::string_view start, bool raw) {
  if (start.starts_with("\xFF\xFE\0\0"sv)) return "UTF-32LE";
  if (start.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32BE";
  if (start.starts_with("\xFF\xFE")) return "UTF-16LE";
  if (start.starts_with("\xFE\xFF")) return "UTF-16BE";
  if (raw) return "UTF-8";

  // With no mark, UTF-16 shows in the byte beside every space, digit and Latin letter, which is 0,
  // or beside every Greek, Cyrillic, Hebrew and Arabic one, which is 3 to 6.
  std::array<size_t, 2> zeros{};
  for (size_t i = 0; i < start.size(); ++i)
    zeros[i % 2] += static_cast<unsigned char>(start[i]) <= 6 ? 1 : 0;
  const auto [fewer, more] = std::minmax(zeros[0], zeros[1]);
  const bool could_be_utf8 =
      valid_utf8_prefix(start) + unfinished_utf8_suffix(start) == start.size();
  const bool enough =
      !could_be_utf8 || (more * 32 >= start.size() && (more > 1 || start.size() <= 2));
  if (start.size() % 2 == 0 && more > 2 * fewer && enough) {
    return zeros[1] > zeros[0] ? "UTF-16LE" : "UTF-16BE";
  }
  return "UTF-8";
}

}  // namespace

TextReader::TextReader(const std::string& path, TextOptions options)
    : file_(path == "-" ? File::standard_input() : File::open(path)),
      options_(std::move(options)) {}

void TextReader::choose_encoding() {
  std::string& encoding = options_.encoding;
  if (encoding.empty()) encoding = guess_encoding(undecoded_, options_.raw);
  const std::string plain = replace_all(ascii_lower(encoding), "-", "");
  if (plain == "utf8" || plain == "utf8sig") return;
  iconv_t converter = iconv_open("UTF-8", plain == "latin1" ? "ISO-8859-1" : encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    fail(ErrorKind::invalid_argument, "unknown encoding {}; `iconv -l` lists the known ones",
         quote(encoding));
  }
  converter_.reset(converter, [](void* owned) { iconv_close(static_cast<iconv_t>(owned)); });
}

bool TextReader::decode(std::string& text) {
  if (!converter_) {
    text = undecoded_.substr(0, valid_utf8_prefix(undecoded_));
    undecoded_.erase(0, text.size());
    return undecoded_.size() == unfinished_utf8_suffix(undecoded_);
  }
  text.resize(4 * undecoded_.size());
  char* in = undecoded_.data();
  char* out = text.data();
  size_t in_left = undecoded_.size();
  size_t out_left = text.size();
  const size_t result =
      iconv(static_cast<iconv_t>(converter_.get()), &in, &in_left, &out, &out_left);
  const bool sound = result != static_cast<size_t>(-1) || errno == EINVAL;
  text.resize(text.size() - out_left);
  undecoded_.erase(0, undecoded_.size() - in_left);
  return sound;
}

void TextReader::append(std::string_view text) {
  if (at_start_ && !options_.raw && text.starts_with(kByteOrderMark)) {
    text.remove_prefix(kByteOrderMark.size());
  }
  at_start_ = false;
  for (const char c : text) {
    const bool is_return = c == '\r' && !options_.raw;
    if (c != '\n' || !after_return_) text_ += is_return ? '\n' : c;
    if (is_return || (c == '\n' && !after_return_)) ++lines_decoded_;
    after_return_ = is_return;
  }
}

bool TextReader::refill() {
  text_.erase(0, taken_);
  taken_ = 0;
  if (text_.size() > kMaxHeldBytes) {
    fail(ErrorKind::too_large, "{} holds a single text of more than 1 GB; split it", path());
  }
  const size_t held = undecoded_.size();
  undecoded_.resize(held + kChunk);
  const size_t got = file_.read({&undecoded_[held], kChunk});
  undecoded_.resize(held + got);
  if (undecoded_.empty()) return false;
  if (bytes_read_ == 0) choose_encoding();
  bytes_read_ += got;

  std::string text;
  const bool sound = decode(text);
  append(text);
  if (!sound || got == 0) {
    fail(ErrorKind::bad_file,
         "{} is not valid {} at line {} (byte {}); if it has another encoding, name it, as in "
         "`encoding=windows-1252`",
         path(), options_.encoding, lines_decoded_ + 1, bytes_read_ - undecoded_.size());
  }
  return true;
}

bool TextReader::read_line(std::string& line) {
  size_t end = text_.find('\n', taken_);
  while (end == std::string::npos) {
    const size_t searched = text_.size() - taken_;
    if (!refill()) break;
    end = text_.find('\n', searched);
  }
  if (taken_ == text_.size()) return false;
  end = std::min(end, text_.size());
  line.assign(text_, taken_, end - taken_);
  taken_ = std::min(end + 1, text_.size());
  ++line_number_;
  return true;
}

bool TextReader::read_some(std::string& text) {
  if (taken_ == text_.size() && !refill()) return false;
  text.append(text_, taken_);
  taken_ = text_.size();
  return true;
}

std::string TextReader::read_rest() {
  while (refill()) {
  }
  std::string rest;
  rest.swap(text_);
  return rest;
}

std::string_view TextReader::peek() {
  if (taken_ == text_.size()) refill();
  return std::string_view(text_).substr(taken_);
}

bool has_extension(const std::string& path, std::initializer_list<std::string_view> extensions) {
  const std::string name = ascii_lower(path);
  return std::ranges::any_of(extensions,
                             [&](std::string_view ending) { return name.ends_with(ending); });
}

std::string read_text(const std::string& path, const TextOptions& options) {
  return TextReader(path, options).read_rest();
}

}  // namespace clearhead
