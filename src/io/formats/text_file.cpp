#include "formats/text_file.h"

#include <fcntl.h>
#include <iconv.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.h"
#include "base/string_util.h"
#include "base/utf8.h"
#include "formats/binary_files.h"
#include "formats/file.h"

namespace clearhead {
namespace {

using namespace std::string_view_literals;

constexpr size_t kChunk = size_t{1} << 16U;
constexpr size_t kMaxHeldBytes = size_t{1} << 30U;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

bool could_be_utf8(std::string_view start) {
  return valid_utf8_prefix(start) + unfinished_utf8_suffix(start) == start.size();
}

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
  const bool enough =
      !could_be_utf8(start) || (more * 32 >= start.size() && (more > 1 || start.size() <= 2));
  if (start.size() % 2 == 0 && more > 2 * fewer && enough) {
    return zeros[1] > zeros[0] ? "UTF-16LE" : "UTF-16BE";
  }
  return "UTF-8";
}

}  // namespace

TextReader::TextReader(const std::string& path, TextOptions options)
    : options_(std::move(options)) {
  const File file = path == "-" ? File::standard_input() : File::open(path);
  path_ = file.path();
  // zlib passes a file that is not compressed through as it is.
  gzFile opened = gzdopen(fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0), "rb");
  if (opened == nullptr) fail_errno("open", path_);
  file_.reset(opened, gzclose);
}

size_t TextReader::read_bytes() {
  const size_t held = undecoded_.size();
  undecoded_.resize(held + kChunk);
  const int got = gzread(file_.get(), &undecoded_[held], kChunk);
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) fail_errno("read", path_);
  if (status != Z_OK) {
    fail(ErrorKind::bad_file, "{} is a gzip file that is {}; copy or compress it again", path_,
         status == Z_BUF_ERROR ? "cut short" : "damaged");
  }
  undecoded_.resize(held + got);
  return got;
}

void TextReader::choose_encoding() {
  refuse_binary_format(path_, undecoded_);
  std::string& encoding = options_.encoding;
  if (encoding.empty()) encoding = guess_encoding(undecoded_, options_.raw);
  const std::string plain = replace_all(ascii_lower(encoding), "-", "");
  const bool wide = plain.starts_with("utf16") || plain.starts_with("utf32") ||
                    plain.starts_with("ucs") || plain.starts_with("unicode");
  // UTF-16 under a wrong name is no binary file.
  if (!wide && !could_be_utf8(undecoded_) && guess_encoding(undecoded_, true) == "UTF-8")
    refuse_binary_data(path_, undecoded_);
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
  while (!text.empty()) {
    if (after_return_ && text[0] == '\n') text.remove_prefix(1);
    const std::string_view piece = options_.raw ? text : text.substr(0, text.find('\r'));
    text_ += piece;
    lines_decoded_ += std::ranges::count(piece, '\n');
    after_return_ = piece.size() < text.size();
    if (!after_return_) break;
    text_ += '\n';
    returns_.push_back(++lines_decoded_);
    text.remove_prefix(piece.size() + 1);
  }
}

bool TextReader::refill() {
  text_.clear();
  returns_.clear();
  taken_ = 0;
  while (text_.empty()) {
    const size_t got = read_bytes();
    if (undecoded_.empty()) return false;
    if (bytes_read_ == 0) choose_encoding();
    bytes_read_ += got;

    std::string text;
    const bool sound = decode(text);
    append(text);
    if (sound && got > 0) continue;
    fail(ErrorKind::bad_file,
         "{} is not valid {} at line {} (byte {}); if it has another encoding, name it, as in "
         "`encoding=windows-1252`",
         path(), options_.encoding, lines_decoded_ + 1, bytes_read_ - undecoded_.size());
  }
  return true;
}

void TextReader::require_room(const std::string& text) const {
  if (text.size() <= kMaxHeldBytes) return;
  fail(ErrorKind::too_large, "{} holds a single text of more than 1 GB; split it", path());
}

bool TextReader::read_line(std::string& line) {
  if (peek().empty()) return false;
  line.clear();
  ++line_number_;
  for (std::string_view rest = peek(); !rest.empty(); rest = peek()) {
    const std::string_view piece = rest.substr(0, rest.find('\n'));
    line += piece;
    require_room(line);
    taken_ += std::min(piece.size() + 1, rest.size());
    if (piece.size() < rest.size()) break;
  }
  ended_in_return_ = !returns_.empty() && returns_.front() == line_number_;
  if (ended_in_return_) returns_.pop_front();
  return true;
}

bool TextReader::read_some(std::string& text) {
  const std::string_view rest = peek();
  text += rest;
  taken_ += rest.size();
  return !rest.empty();
}

std::string TextReader::read_rest() {
  std::string rest;
  while (read_some(rest)) require_room(rest);
  return rest;
}

std::string_view TextReader::peek() {
  if (taken_ == text_.size()) refill();
  return std::string_view(text_).substr(taken_);
}

void TextReader::skip_byte_order_mark() {
  if (peek().starts_with(kByteOrderMark)) taken_ += kByteOrderMark.size();
}

bool has_extension(const std::string& path, std::initializer_list<std::string_view> extensions) {
  std::string name = ascii_lower(path);
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  return std::ranges::any_of(extensions,
                             [&](std::string_view ending) { return name.ends_with(ending); });
}

std::string read_text(const std::string& path, const TextOptions& options) {
  return TextReader(path, options).read_rest();
}

}  // namespace clearhead
