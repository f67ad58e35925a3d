#include "base/error.h"

#include <cerrno>
#include <cmath>
#include <system_error>

#include "base/string_util.h"
#include "base/utf8.h"

namespace clearhead {
namespace {

bool made_of(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == text.npos;
}

/// Such as 4, -0.5 or 4,5, but not the lone - that stands for standard input.
bool is_numbers(std::string_view text) { return made_of(text, "0123456789.,-") && text != "-"; }

/// The "quoted" or `backticked` span that starts the message, or else its first character.
std::string_view first_piece(std::string_view message) {
  const char mark = message.front();
  const size_t close = mark == '"' || mark == '`' ? message.find(mark, 1) : message.npos;
  return message.substr(0, close == message.npos ? 1 : close + 1);
}

std::optional<std::string> spell_piece(std::string_view piece, OptionSpeller spell) {
  if (piece.size() < 2 || piece.front() != '`') return std::nullopt;
  const std::string_view inside = piece.substr(1, piece.size() - 2);
  const size_t equals = inside.find('=');
  const std::string_view name = inside.substr(0, equals);
  // Backticks also hold commands, such as `git lfs pull`.
  if (!made_of(name, "abcdefghijklmnopqrstuvwxyz0123456789_")) return std::nullopt;
  return spell(name, equals == inside.npos ? "" : inside.substr(equals + 1));
}

}  // namespace

void fail_errno(std::string_view action, std::string_view path) {
  const int code = errno;
  fail(code == ENOENT ? ErrorKind::not_found : ErrorKind::io, "cannot {} {}: {}", action, path,
       std::generic_category().message(code));
}

void require_finite(float value) {
  if (std::isfinite(value)) return;
  fail(ErrorKind::bad_file, "the model's output is not finite; its weights may be damaged");
}

std::string quote(std::string_view text) {
  size_t shown = 120;
  if (text.size() <= shown) return fmt::format("\"{}\"", escape_invalid_utf8(text));
  while (shown > 0 && is_continuation_byte(text[shown])) --shown;
  return fmt::format("\"{}…\"", escape_invalid_utf8(text.substr(0, shown)));
}

std::string spell_options(std::string_view message, OptionSpeller spell) {
  std::string spelled;
  while (!message.empty()) {
    const std::string_view piece = first_piece(message);
    spelled += spell_piece(piece, spell).value_or(std::string(piece));
    message.remove_prefix(piece.size());
  }
  return spelled;
}

std::string as_flag(std::string_view name, std::string_view value) {
  const std::string dashed = replace_all(name, "_", "-");
  if (value.empty() || value == "true") return "--" + dashed;
  if (value == "false") return "--no-" + dashed;
  return fmt::format("--{} {}", dashed, value);
}

std::string as_keyword(std::string_view name, std::string_view value) {
  // Without its backticks, a bare name would read as an ordinary word.
  if (value.empty()) return fmt::format("`{}`", name);
  if (value == "true") return fmt::format("{}=True", name);
  if (value == "false") return fmt::format("{}=False", name);
  if (!is_numbers(value)) return fmt::format("{}=\"{}\"", name, value);
  if (value.find(',') != value.npos) return fmt::format("{}=[{}]", name, value);
  return fmt::format("{}={}", name, value);
}

std::string format_bytes(double bytes) {
  if (bytes < 1e3) return fmt::format("{:.0f} B", bytes);
  if (bytes < 1e6) return fmt::format("{:.0f} kB", bytes / 1e3);
  if (bytes < 1e7) return fmt::format("{:.1f} MB", bytes / 1e6);
  if (bytes < 1e9) return fmt::format("{:.0f} MB", bytes / 1e6);
  return fmt::format("{:.1f} GB", bytes / 1e9);
}

}  // namespace clearhead
