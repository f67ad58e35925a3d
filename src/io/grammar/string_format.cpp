// Each format is a pattern that keeps to its RFC, and leaves out the rare forms that common
// validators reject.
#include "base/string_util.h"
#include "grammar/string_pattern.h"

namespace clearhead::grammar {
namespace {

std::string date_pattern() {
  const std::string by_four = "(0[48]|[2468][048]|[13579][26])";
  const std::string any_year =
      "(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31";
  return fmt::format("(?!0000)([0-9]{{4}}-({0})|([0-9]{{2}}{1}|{1}00)-02-29)", any_year, by_four);
}

std::string duration_pattern() {
  const std::string time = "T(#H(#M(#S)?)?|#M(#S)?|#S)";
  const std::string date = "(#Y(#M(#D)?)?|#M(#D)?|#D)";
  return replace_all(fmt::format("P({0}({1})?|{1}|#W)", date, time), "#", "[0-9]{1,6}");
}

std::string ipv6_pattern() {
  const auto groups = [](int min, int max) {
    if (max == 0) return std::string();
    return fmt::format("(#(:#){{{},{}}}){}", std::max(min - 1, 0), max - 1, min == 0 ? "?" : "");
  };
  std::vector<std::string> forms = {groups(8, 8)};
  for (int before = 0; before < 8; ++before)
    forms.push_back(groups(before, before) + "::" + groups(0, 7 - before));
  return replace_all(join(forms, "|"), "#", "[0-9a-fA-F]{1,4}");
}

std::map<std::string, std::string> format_patterns() {
  const std::string clock = "([01][0-9]|2[0-3]):[0-5][0-9]";
  const std::string time = clock + R"(:[0-5][0-9](\.[0-9]{1,9})?(Z|[+-])" + clock + ")";
  const std::string label = "[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?";
  // Few enough labels that a name stays within 253 characters.
  const std::string short_label = replace_all(label, "61", "28");
  const std::string host =
      fmt::format(R"(({0}\.){{0,2}}{0}|({1}\.){{3,7}}{1})", label, short_label);
  const std::string domain = fmt::format(R"(({}\.){{1,4}}[a-zA-Z]{{2,24}})", label);
  const std::string octet = "(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])";
  const std::string ipv4 = fmt::format(R"({0}(\.{0}){{3}})", octet);
  const std::string in_url = R"(([\w.~!$&'()*+,;=:@/?-]|%[0-9a-fA-F]{2})*)";
  const std::string url =
      fmt::format("https?://({}|{}|localhost)(:[1-9][0-9]{{0,3}})?([/?]{})?(#{})?", domain, ipv4,
                  in_url, in_url);
  const auto uuid = [](std::string_view version, std::string_view variant) {
    return replace_all(fmt::format("#{{8}}-#{{4}}-{}#{{3}}-{}#{{3}}-#{{12}}", version, variant),
                       "#", "[0-9a-fA-F]");
  };
  return {{"date", date_pattern()},
          {"time", time},
          {"date-time", date_pattern() + "T" + time},
          {"duration", duration_pattern()},
          {"email", R"([\w%+'-]+(\.[\w%+'-]+)*@)" + domain},
          {"hostname", host},
          {"ipv4", ipv4},
          {"ipv6", ipv6_pattern()},
          {"uri", url},
          {"uuid", uuid("#", "#")},
          {"base64", "([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?"},
          {"ipvanyaddress", ipv4 + "|" + ipv6_pattern()},
          {"uuid1", uuid("1", "[89abAB]")},
          {"uuid4", uuid("4", "[89abAB]")}};
}

}  // namespace

Regex read_format(Regexes& regexes, const Json& format) {
  static const std::map<std::string, std::string> kPatterns = format_patterns();
  const std::string& name = format.as_string();
  // Pydantic's names for strings that may hold anything.
  if (name == "binary" || name == "password" || name.ends_with("path")) return Regexes::kAnything;
  if (const auto found = kPatterns.find(name); found != kPatterns.end())
    return read_pattern(regexes, "^(" + found->second + ")$", format);
  std::vector<std::string> known;
  known.reserve(kPatterns.size());
  for (const auto& [each, pattern] : kPatterns) known.push_back(each);
  format.reject(fmt::format("only {} are enforced; give a pattern instead", join(known, ", ")),
                ErrorKind::unsupported);
}

}  // namespace clearhead::grammar
