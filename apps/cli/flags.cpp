#include "cli/flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <map>

#include "base/error.h"
#include "base/string_util.h"
#include "clearhead/clearhead.hpp"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

// CLI11 would read 010 as octal and wrap −1 round, so numbers are parsed here.
template <typename Number>
void parse_into(Number& target, const std::string& flag, const std::string& text) {
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, target);
  if (result.ec == std::errc() && result.ptr == end) return;
  throw UsageError(fmt::format("{} takes a {}number{}, not {}", flag,
                               std::is_integral_v<Number> ? "whole " : "",
                               std::is_unsigned_v<Number> ? " from 0 up" : "", quote(text)));
}

void parse_into(std::string& target, const std::string& /*flag*/, const std::string& text) {
  target = text;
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

template <typename Target>
constexpr bool kRepeatable = false;
template <typename Item>
constexpr bool kRepeatable<std::vector<Item>> = true;

class Help final : public CLI::Formatter {
 public:
  std::string make_option_usage(const CLI::Option* option) const override {
    return fmt::format("[{}{}]", option->get_name(), option->get_option_text());
  }
};

void reject_unknown_command(const std::vector<Command>& commands, const std::string& word) {
  std::vector<std::string> names(commands.size());
  std::ranges::transform(commands, names.begin(), &Command::name);
  if (word.starts_with('-') || std::ranges::count(names, word) > 0) return;
  throw UsageError(
      fmt::format("there is no command {}; did you mean {}?", quote(word), nearest(word, names)));
}

}  // namespace

void require_at_least(const std::string& flag, std::optional<double> value, double least) {
  if (value && !(*value >= least))
    throw UsageError(fmt::format("{} must be {} or more", flag, least));
}

template <typename Target>
void Flags::add(const std::string& names, const std::string& value, Target& target,
                const std::string& help) {
  const std::string flag(split(names, ',').back());
  const auto fill = [&target, flag](const CLI::results_t& texts) {
    for (const std::string& text : texts) parse_into(target, flag, text);
    return true;
  };
  CLI::Option* option = command_.add_option(names, fill, help)->type_name(value)->group(group_);
  if (!kRepeatable<Target>) return;
  // A list that is never full takes every argument. CLI11's own lists would split "[a,b]" in two.
  constexpr int kNeverFull = CLI::detail::expected_max_vector_size;
  if (!names.starts_with('-')) option->expected(kNeverFull - 1, kNeverFull)->option_text("...");
  option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

using Name = const std::string&;
template void Flags::add(Name, Name, std::string&, Name);
template void Flags::add(Name, Name, int&, Name);
template void Flags::add(Name, Name, std::optional<std::string>&, Name);
template void Flags::add(Name, Name, std::optional<int>&, Name);
template void Flags::add(Name, Name, std::optional<double>&, Name);
template void Flags::add(Name, Name, std::optional<uint64_t>&, Name);
template void Flags::add(Name, Name, std::vector<std::string>&, Name);
template void Flags::add(Name, Name, std::vector<int>&, Name);

void Flags::add(const std::string& names, bool& target, const std::string& help) {
  command_
      .add_flag_callback(
          names, [&target] { target = true; }, help)
      ->group(group_);
}

void Flags::choice(const std::string& names, const std::vector<std::string>& choices,
                   std::string& target, const std::string& help) {
  const auto fill = [&target, names, choices](const CLI::results_t& texts) {
    target = texts.back();
    if (std::ranges::count(choices, target) > 0) return true;
    throw UsageError(
        fmt::format("{} takes {}, not {}", names, join(choices, " or "), quote(target)));
  };
  command_.add_option(names, fill, help)->type_name(join(choices, "|"))->group(group_);
}

void dispatch(const std::vector<Command>& commands, int argc, char** argv) {
  CLI::App app("Run a transformer, and see inside it.", "clearhead");
  app.set_version_flag("--version", "clearhead " + version());
  app.require_subcommand(0, 1);
  app.formatter(std::make_shared<Help>());
  app.get_formatter()->column_width(32);
  std::map<std::string, std::function<void()>> actions;
  for (const Command& command : commands) {
    CLI::App* sub = app.add_subcommand(command.name, command.summary)->group("Commands");
    sub->footer("Example:\n  clearhead " + command.example);
    Flags flags(*sub);
    actions[command.name] = command.declare(flags);
  }
  app.footer("Example:\n  clearhead " + commands.front().example);

  if (argc > 1) reject_unknown_command(commands, argv[1]);
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return print(app.help());
  } catch (const CLI::CallForVersion& request) {
    return print(std::string(request.what()) + "\n");
  } catch (const CLI::ExtrasError&) {
    const std::vector<std::string> extras = app.remaining(true);
    const auto flag =
        std::ranges::find_if(extras, [](const std::string& word) { return word.starts_with('-'); });
    if (flag != extras.end()) throw UsageError("there is no flag " + quote(*flag));
    throw UsageError(quote(join(extras, " ")) + " is not expected; text with spaces needs quotes");
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (app.get_subcommands().empty()) {
    print(app.help());
    throw UsageError("name a command");
  }
  actions.at(app.get_subcommands().front()->get_name())();
}

}  // namespace clearhead::cli
