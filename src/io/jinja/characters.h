// Character classes and letter case, as Python defines them.
#pragma once

#include <string_view>

#include "jinja/budget.h"

namespace clearhead::jinja {

bool is_python_space(char32_t code);
bool is_line_break(char32_t code);
/// Whether `repr` shows the character itself, and not an escape.
bool is_printable(char32_t code);

String to_upper(std::string_view text);
String to_lower(std::string_view text);
String capitalize(std::string_view text);
/// str.title: a word is a run of letters that have case.
String to_title(std::string_view text);

}  // namespace clearhead::jinja
