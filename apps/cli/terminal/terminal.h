// Writing to people: results on stdout, everything else on stderr.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace clearhead::cli {

/// Throws if stdout cannot take it, as on a full disk.
void print(std::string_view text);
void flush();

template <typename... Args>
void print_line(fmt::format_string<Args...> text, Args&&... args) {
  print(fmt::format(text, std::forward<Args>(args)...) + "\n");
}

/// One line on stderr: "clearhead: …".
void note(std::string_view text);

bool stdout_is_terminal();
/// On a terminal, and only without NO_COLOR.
bool use_colour();
int terminal_width();

/// Text from a user or a model, with anything that a terminal would obey spelled out: \x1B, \n.
std::string printable(std::string_view text, bool keep_layout = false);
/// A token in quotes, so that its spaces show.
std::string quoted_token(std::string_view token);

/// In terminal columns. Escape sequences for colour take none.
int text_width(std::string_view text);
/// Cuts plain text to that many columns, ending it with … if need be.
std::string clip(std::string_view text, int width);
std::string pad_right(std::string_view text, int width);
std::string pad_left(std::string_view text, int width);
/// Breaks a paragraph into lines that fit the terminal.
std::string wrap(std::string_view text);

std::string bold(std::string_view text);
std::string dim(std::string_view text);

}  // namespace clearhead::cli
