#include "cli/flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <cmath>
#include <concepts>
#include <limits>

#include "base/error.h"
#include "base/string_util.h"
#include "clearhead/clearhead.hpp"
#include "cli/help_layout.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

// CLI11 would read 010 as octal and wrap −1 round, so numbers are parsed here.
template <std::integral Number>
void parse_into(Number& target, const std::string& flag, const std::string& text) {
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, target);
  if (result.ec == std::errc() && result.ptr == end) return;
  throw UsageError(fmt::format("{} takes a whole number{}, not {}", flag,
                               std::is_unsigned_v<Number> ? " from 0 up" : "", quote(text)));
}

void parse_into(double& target, const std::string& flag, const std::string& text) {
  const std::optional<double> number = parse_double(text);
  if (!number) throw UsageError(fmt::format("{} takes a number, not {}", flag, quote(text)));
  target = *number;
}

void parse_into(std::string& target, const std::string& /*flag*/, const std::string& text) {
  target = text;
}

void parse_into(std::optional<Layer>& target, const std::string& flag, const std::string& text) {
  const std::optional<long long> block = parse_integer(text);
  if (text != "embed" && (!block || *block != static_cast<int>(*block)))
    throw UsageError(fmt::format("{} takes a block's number or embed, not {}", flag, quote(text)));
  target = block ? Layer(static_cast<int>(*block)) : Layer::embed();
}

template <typename Value>
void parse_into(std::optional<Value>& target, const std::string& flag, const std::string& text) {
  parse_into(target.emplace(), flag, text);
}

void parse_into(std::vector<std::string>& target, const std::string& /*flag*/,
                const std::string& text) {
  target.push_back(text);
}

void parse_into(std::vector<int>& target, const std::string& flag, const std::string& text) {
  for (const std::string_view item : split(text, ',')) {
    parse_into(target.emplace_back(), flag, std::string(trim(item)));
  }
}

void parse_into(std::map<int, double>& target, const std::string& flag, const std::string& text) {
  const std::vector<std::string_view> parts = split(text, '=');
  if (parts.size() != 2)
    throw UsageError(fmt::format("{} takes ID=NUMBER, as in 13=-100, not {}", flag, quote(text)));
  int id = 0;
  parse_into(id, flag + "'s id", std::string(parts[0]));
  if (target.contains(id)) throw UsageError(fmt::format("{} has the id {} twice", flag, id));
  parse_into(target[id], flag, std::string(parts[1]));
}

void check_range(const std::string& flag, const std::string& text, double least, double most) {
  if (std::isinf(least) && std::isinf(most)) return;
  double number = 0;
  // Of ID=NUMBER, it is the number that has a range.
  const size_t equals = text.find('=');
  parse_into(number, flag, equals == std::string::npos ? text : text.substr(equals + 1));
  require_at_least(flag, number, least);
  if (number > most) throw UsageError(fmt::format("{} must be at most {}", flag, most));
}

void check_choice(const std::string& flag, const std::string& text, std::string_view choices) {
  if (choices.empty() || std::ranges::count(split(choices, '|'), text) > 0) return;
  throw UsageError(
      fmt::format("{} takes {}, not {}", flag, replace_all(choices, "|", " or "), quote(text)));
}

/// CLI11 gives some texts a meaning: it splits "[a,b]", halves "[[aa]]", drops "++" and swaps "{}"
/// for "%%". A final NUL, which no real argument has, hides them from it. It takes them last first.
std::vector<std::string> shielded_arguments(int argc, char** argv) {
  std::vector<std::string> words;
  for (int i = argc - 1; i > 0; --i) {
    std::string& word = words.emplace_back(argv[i]);
    if (word.ends_with(']') || word.ends_with("{}") || word.ends_with("%%") || word == "++") {
      word += '\0';
    }
  }
  return words;
}

std::string unshielded(std::string text) {
  std::erase(text, '\0');
  return text;
}

/// "--max-tokens", of "-n,--max-tokens".
std::string long_name(std::string_view names) { return std::string(split(names, ',').back()); }

template <typename Target>
constexpr bool kRepeatable = false;
template <>
constexpr bool kRepeatable<std::map<int, double>> = true;
template <typename Item>
constexpr bool kRepeatable<std::vector<Item>> = true;

class Help final : public HelpLayout {
 public:
  std::string make_option_usage(const CLI::Option* option) const override {
    return fmt::format("[{}{}]", option->get_name(), option->get_option_text());
  }
  std::string make_subcommands(const CLI::App* app, CLI::AppFormatMode mode) const override {
    const std::string by_task = Formatter::make_subcommands(app, mode);
    return by_task.empty() ? "" : "\nCommands:\n" + by_task;
  }
};

/// Every command, with its flags declared.
struct Program {
  explicit Program(const std::vector<Command>& commands)
      : app("Run a transformer, and see inside it.", "clearhead") {
    app.set_version_flag("--version", "clearhead " + version());
    app.require_subcommand(0, 1);
    app.formatter(std::make_shared<Help>());
    app.get_formatter()->column_width(32);
    for (const Command& command : commands) {
      CLI::App* sub = app.add_subcommand(command.name, command.summary)->group(command.task);
      sub->footer("Example:\n  clearhead " + command.example);
      actions[command.name] = command.declare(flags.emplace(command.name, *sub).first->second);
    }
    app.footer("Example:\n  clearhead " + commands.front().example);
  }

  CLI::App app;
  std::map<std::string, Flags> flags;
  std::map<std::string, std::function<void()>> actions;
};

void reject_unknown_command(const std::vector<Command>& commands, const std::string& word) {
  std::vector<std::string> names(commands.size());
  std::ranges::transform(commands, names.begin(), &Command::name);
  if (std::ranges::count(names, word) > 0) return;
  throw UsageError(
      fmt::format("there is no command {}; did you mean {}?", quote(word), nearest(word, names)));
}

[[noreturn]] void reject_unknown_flag(const CLI::App& app, const std::string& word) {
  const CLI::App& command = app.get_subcommands().empty() ? app : *app.get_subcommands()[0];
  std::vector<std::string> names;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  throw UsageError(
      fmt::format("there is no flag {}; the nearest is {}", quote(word), nearest(word, names)));
}

}  // namespace

void require_at_least(const std::string& flag, std::optional<double> value, double least) {
  if (value && !(*value >= least))
    throw UsageError(fmt::format("{} must be {} or more", flag, least));
}

std::vector<int> parse_ids(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return c == ',' || c == '[' || c == ']' || c == '\n'; }, ' ');
  std::vector<int> ids;
  for (const std::string_view word : split(text, ' ')) {
    if (word.empty()) continue;
    const std::optional<long long> id = parse_integer(word);
    if (!id) throw UsageError("--ids takes whole numbers, as in 15496,11,616, not " + quote(word));
    if (*id < 0 || *id > std::numeric_limits<int>::max()) {
      fail(ErrorKind::invalid_argument, "token id {} is outside the vocabulary", *id);
    }
    ids.push_back(static_cast<int>(*id));
  }
  return ids;
}

std::string Flags::enter(const char* option, const Flag& flag) {
  if (!flag.heading.empty()) group_ = flag.heading;
  if (flag.names.empty()) return as_flag(option, "");
  // A switch's names, such as --no-mask, already follow from its option and its value.
  if (!flag.value.empty()) renamed_[option] = long_name(flag.names).substr(2);
  return std::string(flag.names);
}

void Flags::declare_value(const std::string& names, const Flag& flag, bool repeatable,
                          Parser parse) {
  const auto fill = [name = long_name(names), choices = std::string(flag.choices),
                     least = flag.least, most = flag.most,
                     parse = std::move(parse)](const CLI::results_t& texts) {
    for (const std::string& given : texts) {
      const std::string text = unshielded(given);
      check_choice(name, text, choices);
      parse(text);
      check_range(name, text, least, most);
    }
    return true;
  };
  CLI::Option* option = command_.add_option(names, fill, std::string(flag.help))->group(group_);
  const std::string value(flag.choices.empty() ? flag.value : flag.choices);
  option->type_name(value);
  declared_.push_back({names, value, std::string(flag.help)});
  if (!repeatable) return;
  // A list that is never full takes every argument.
  constexpr int kNeverFull = CLI::detail::expected_max_vector_size;
  if (!names.starts_with('-')) option->expected(kNeverFull - 1, kNeverFull)->option_text("...");
  option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void Flags::declare_choice(const std::string& names, const EnumNames& all, Flag flag,
                           Parser parse) {
  const std::string choices = join(all, "|");
  if (flag.choices.empty()) flag.choices = choices;
  declare_value(names, flag, false, std::move(parse));
}

template <typename Target>
void Flags::declare(const std::string& names, Target& target, const Flag& flag) {
  declare_value(names, flag, kRepeatable<Target>,
                [&target, name = long_name(names)](const std::string& text) {
                  parse_into(target, name, text);
                });
}

// The types that a flag can fill. Each has a parse_into above.
using Name = const std::string&;
template void Flags::declare(Name, std::string&, const Flag&);
template void Flags::declare(Name, int&, const Flag&);
template void Flags::declare(Name, double&, const Flag&);
template void Flags::declare(Name, uint64_t&, const Flag&);
template void Flags::declare(Name, std::optional<std::string>&, const Flag&);
template void Flags::declare(Name, std::optional<int>&, const Flag&);
template void Flags::declare(Name, std::optional<double>&, const Flag&);
template void Flags::declare(Name, std::optional<uint64_t>&, const Flag&);
template void Flags::declare(Name, std::optional<Layer>&, const Flag&);
template void Flags::declare(Name, std::vector<std::string>&, const Flag&);
template void Flags::declare(Name, std::vector<int>&, const Flag&);
template void Flags::declare(Name, std::map<int, double>&, const Flag&);

void Flags::declare_switch(const std::string& names, const Flag& flag, std::function<void()> set) {
  command_.add_flag_callback(names, std::move(set), std::string(flag.help))->group(group_);
  declared_.push_back({names, "", std::string(flag.help)});
}

void Flags::declare(const std::string& names, bool& target, const Flag& flag) {
  declare_switch(names, flag, [&target] { target = true; });
}

void Flags::declare(const std::string& names, std::optional<bool>& target, const Flag& flag) {
  for (const std::string_view name : split(names, ',')) {
    const auto set = [&target, names, on = !name.starts_with("--no-")] {
      if (target) throw UsageError("give " + replace_all(names, ",", " or ") + ", not both");
      target = on;
    };
    declare_switch(std::string(name), flag, set);
  }
}

void Flags::declare(const std::string& name, std::optional<Input>& target, const Flag& flag) {
  const bool one_token = flag.value == "TOKEN";
  const std::string ids_name = name + (one_token ? "-id" : "-ids");
  declare_value(name, flag, false, [&target](const std::string& text) { target = text; });
  // CLI11 fills flags in the order that they were declared, so this one sees the other's value.
  declare_value(
      ids_name,
      one_token ? Flag{"ID", "The same as a token id"} : Flag{"1,2,3", "The same as token ids"},
      false, [&target, name, ids_name, one_token](const std::string& text) {
        if (target) throw UsageError(fmt::format("give {} or {}, not both", name, ids_name));
        int id = 0;
        if (one_token) parse_into(id, ids_name, std::string(trim(text)));
        target = one_token ? std::vector{id} : parse_ids(text);
      });
}

std::string Flags::spell(std::string_view message) const {
  const auto spell_one = [this](std::string_view option,
                                std::string_view value) -> std::optional<std::string> {
    const auto renamed = renamed_.find(option);
    std::string flag = as_flag(renamed == renamed_.end() ? option : renamed->second, value);
    // Advice to use a flag that this command lacks would only lead to another error.
    if (command_.get_option_no_throw(flag.substr(0, flag.find(' '))) == nullptr)
      return std::nullopt;
    return flag;
  };
  return spell_options(message, spell_one);
}

std::vector<DeclaredFlag> flags_of(const Command& command) {
  CLI::App app;
  Flags flags(app);
  command.declare(flags);
  return flags.declared();
}

std::string help_text(const std::vector<Command>& commands,
                      const std::optional<std::string>& name) {
  const Program program(commands);
  if (!name) return program.app.help();
  reject_unknown_command(commands, *name);
  return program.app.get_subcommand(*name)->help(program.app.get_name());
}

void dispatch(const std::vector<Command>& commands, int argc, char** argv) {
  Program program(commands);
  CLI::App& app = program.app;
  if (argc > 1 && argv[1][0] != '-') reject_unknown_command(commands, argv[1]);
  try {
    app.parse(shielded_arguments(argc, argv));
  } catch (const CLI::CallForHelp&) {
    return print(app.help());
  } catch (const CLI::CallForVersion& request) {
    return print(std::string(request.what()) + "\n");
  } catch (const CLI::ExtrasError&) {
    std::vector<std::string> extras = app.remaining(true);
    std::ranges::transform(extras, extras.begin(), unshielded);
    const auto flag =
        std::ranges::find_if(extras, [](const std::string& word) { return word.starts_with('-'); });
    if (flag != extras.end()) reject_unknown_flag(app, *flag);
    throw UsageError(quote(join(extras, " ")) + " is not expected; text with spaces needs quotes");
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (app.get_subcommands().empty()) {
    print(app.help());
    throw UsageError("name a command");
  }
  const std::string name = app.get_subcommands().front()->get_name();
  try {
    program.actions.at(name)();
  } catch (const Error& error) {
    throw Error(error.kind(), program.flags.at(name).spell(error.what()));
  }
}

}  // namespace clearhead::cli
