#include "base/error.h"

#include <cerrno>
#include <cmath>
#include <system_error>

#include "base/utf8.h"

namespace clearhead {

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
  while (true) {
    const size_t open = message.find_first_of("\"`");
    const size_t close = open == message.npos ? open : message.find(message[open], open + 1);
    if (close == message.npos) return spelled.append(message);
    const std::string_view inside = message.substr(open + 1, close - open - 1);
    const size_t equals = inside.find('=');
    std::optional<std::string> option;
    if (message[open] == '`')
      option =
          spell(inside.substr(0, equals), equals == inside.npos ? "" : inside.substr(equals + 1));
    spelled.append(message.substr(0, option ? open : close + 1)).append(option.value_or(""));
    message.remove_prefix(close + 1);
  }
}

std::string format_bytes(double bytes) {
  if (bytes < 1e3) return fmt::format("{:.0f} B", bytes);
  if (bytes < 1e6) return fmt::format("{:.0f} kB", bytes / 1e3);
  if (bytes < 1e7) return fmt::format("{:.1f} MB", bytes / 1e6);
  if (bytes < 1e9) return fmt::format("{:.0f} MB", bytes / 1e6);
  return fmt::format("{:.1f} GB", bytes / 1e9);
}

}  // namespace clearhead
