#include "cli/terminal/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/error.h"
#include "base/string_util.h"
#include "base/system.h"
#include "base/utf8.h"
#include "text/unicode.h"

namespace clearhead::cli {
namespace {

/// Line separators and the controls that reorder the text around them.
bool moves_text(char32_t code) {
  return (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

std::string styled(const char* style, std::string_view text) {
  return use_colour() ? fmt::format("\x1B[{}m{}\x1B[0m", style, text) : std::string(text);
}

std::string spaces_after(std::string_view text, int width) {
  std::string spaces(std::max(0, width - text_width(text)), ' ');
  return spaces;
}

}  // namespace

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size()) {
    fail_errno("write", "the output");
  }
}

void flush() {
  if (std::fflush(stdout) != 0) fail_errno("write", "the output");
}

void note(std::string_view text) {
  (void)std::fflush(stdout);
  (void)std::fputs(fmt::format("clearhead: {}\n", printable(text)).c_str(), stderr);
}

bool stdout_is_terminal() { return isatty(STDOUT_FILENO) != 0; }

bool use_colour() {
  static const bool colour =
      stdout_is_terminal() && !environment("NO_COLOR") && environment("TERM") != "dumb";
  return colour;
}

int terminal_width() {
  winsize size{};
  const bool measured = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  const long long columns =
      parse_integer(environment("COLUMNS").value_or("")).value_or(measured ? size.ws_col : 100);
  return static_cast<int>(std::clamp(columns, 40LL, 1000LL));
}

std::string printable(std::string_view text, bool keep_layout) {
  const std::string valid = escape_invalid_utf8(text);
  std::string shown;
  for (size_t at = 0; at < valid.size();) {
    const Utf8Char c = decode_utf8(valid, at);
    const auto code = static_cast<uint32_t>(c.code);
    if (code == '\n' || code == '\t') {
      shown += keep_layout ? valid.substr(at, 1) : (code == '\n' ? "\\n" : "\\t");
    } else if (code < 0x20 || code == 0x7F) {
      shown += fmt::format("\\x{:02X}", code);
    } else if ((code >= 0x80 && code < 0xA0) || moves_text(c.code)) {
      shown += fmt::format("\\u{:04X}", code);
    } else {
      shown.append(valid, at, c.size);
    }
    at += c.size;
  }
  return shown;
}

std::string quoted_token(std::string_view token) {
  return fmt::format("\"{}\"", clip(printable(token), 40));
}

int text_width(std::string_view text) {
  int width = 0;
  for (size_t at = 0; at < text.size();) {
    if (text[at] == '\x1B') {
      at = std::min(text.find('m', at), text.size()) + 1;
      continue;
    }
    const Utf8Char c = decode_utf8(text, at);
    width += display_width(c.code);
    at += c.size;
  }
  return width;
}

std::string clip(std::string_view text, int width) {
  if (text_width(text) <= width) return std::string(text);
  size_t end = 0;
  for (int used = 0; end < text.size(); end += decode_utf8(text, end).size) {
    used += display_width(decode_utf8(text, end).code);
    if (used >= width) break;
  }
  return std::string(text.substr(0, end)) + "…";
}

std::string pad_right(std::string_view text, int width) {
  return std::string(text) + spaces_after(text, width);
}

std::string pad_left(std::string_view text, int width) {
  return spaces_after(text, width) + std::string(text);
}

std::string wrap(std::string_view text) {
  const int limit = std::min(terminal_width(), 100);
  std::string lines;
  int used = 0;
  for (const std::string_view word : split(text, ' ')) {
    // A quoted token may begin with a space, and must not be broken there.
    const bool fits = used + 1 + text_width(word) <= limit || lines.ends_with(" \"");
    if (!lines.empty()) lines += fits ? ' ' : '\n';
    used = (fits && used > 0 ? used + 1 : 0) + text_width(word);
    lines += word;
  }
  return lines;
}

std::string bold(std::string_view text) { return styled("1", text); }
std::string dim(std::string_view text) { return styled("2", text); }

}  // namespace clearhead::cli
