// A schema's `pattern` and `format`.
#pragma once

#include "formats/json.h"
#include "grammar/regex.h"

namespace clearhead::grammar {

/// The texts in which an ECMAScript regular expression is found. `place` is named in errors.
///
/// Python's \d, \w and \s also match beyond ASCII. Where the dialects differ on a character, only
/// texts that match in both are kept.
Regex read_pattern(Regexes& regexes, std::string_view pattern, const Json& place);
/// The texts in which no dialect finds it.
Regex read_absent_pattern(Regexes& regexes, std::string_view pattern, const Json& place);

/// The texts that have this format, such as "date-time".
Regex read_format(Regexes& regexes, const Json& format);

}  // namespace clearhead::grammar
