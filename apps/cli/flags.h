// Declaring a command's flags, by hand or from an options struct's table, and parsing them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "api/enum_names.h"
#include "api/option_fields.h"

namespace CLI {
class App;
}

namespace clearhead::cli {

/// A command line that makes no sense; the exit status is 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Refuses a flag's value that is below `least`, before any model is loaded.
void require_at_least(const std::string& flag, std::optional<double> value, double least);

/// Takes "1,2,3", "1 2 3" and "[1, 2, 3]".
std::vector<int> parse_ids(std::string text);

struct DeclaredFlag {
  std::string names;  ///< "-n,--max-tokens", or a bare name for a positional argument.
  std::string value;  ///< As in --help: "PATH" or "f32|bf16|int8". A switch has none.
  std::string help;
};

/// A command's flags. It keeps CLI11, which is slow to compile, inside one file.
class Flags {
 public:
  explicit Flags(CLI::App& command) : command_(command) {}

  /// Adds the flags in an options struct's table, but for the options that `omit` names.
  void add_table(auto& options, std::vector<std::string_view> omit = {}) {
    const std::string heading = group_;
    for_each_field(options, TableReader{*this, std::move(omit)});
    group_ = heading;  // A table's own headings end with it.
  }
  /// `names` is "-n,--max-tokens", or a bare name for a positional argument. `value` is the word
  /// that stands for the value in the help. A vector or a map makes the flag repeatable.
  void add(const std::string& names, std::string_view value, auto& target, std::string_view help) {
    declare(names, target, {value, help});
  }
  void add(const std::string& names, bool& target, std::string_view help) {
    declare(names, target, {"", help});
  }
  void add(const std::string& names, AnyEnum auto& target, const Flag& flag) {
    declare(names, target, flag);
  }
  /// Later flags are listed under this heading.
  void group(std::string heading) { group_ = std::move(heading); }

  [[nodiscard]] const std::vector<DeclaredFlag>& declared() const { return declared_; }
  /// A library's error message, with each option that this command has written as its flag.
  [[nodiscard]] std::string spell(std::string_view message) const;

 private:
  using Parser = std::function<void(const std::string& text)>;

  /// Declares the rows of a table that have a Flag, and skips the others.
  struct TableReader {
    Flags& flags;
    std::vector<std::string_view> omit;

    void operator()(const char* /*name*/, auto& /*field*/) const {}
    void operator()(const char* name, auto& field, const Flag& flag) const {
      if (std::ranges::count(omit, name) == 0) flags.declare(flags.enter(name, flag), field, flag);
    }
  };

  /// Takes note of a table's row, and returns its flag's names.
  std::string enter(const char* option, const Flag& flag);

  template <typename Target>
  void declare(const std::string& names, Target& target, const Flag& flag);
  void declare(const std::string& names, bool& target, const Flag& flag);
  /// A name that starts with --no- sets it to false.
  void declare(const std::string& names, std::optional<bool>& target, const Flag& flag);
  /// Also adds NAME-id for a TOKEN, and NAME-ids for a TEXT.
  void declare(const std::string& name, std::optional<Input>& target, const Flag& flag);
  template <AnyEnum Enum>
  void declare(const std::string& names, Enum& target, const Flag& flag) {
    declare_choice(names, enum_names(Enum()), flag,
                   [&target](const std::string& text) { target = *enum_named<Enum>(text); });
  }
  template <AnyEnum Enum>
  void declare(const std::string& names, std::optional<Enum>& target, const Flag& flag) {
    declare_choice(names, enum_names(Enum()), flag,
                   [&target](const std::string& text) { target = enum_named<Enum>(text); });
  }
  void declare_choice(const std::string& names, const EnumNames& all, Flag flag, Parser parse);
  void declare_value(const std::string& names, const Flag& flag, bool repeatable, Parser parse);
  void declare_switch(const std::string& names, const Flag& flag, std::function<void()> set);

  CLI::App& command_;
  std::vector<DeclaredFlag> declared_;
  std::string group_ = "Options";
  std::map<std::string, std::string, std::less<>> renamed_;  // Such as save → output.
};

struct Command {
  std::string name;
  std::string summary;
  std::string example;
  /// Declares the flags, and returns what to run once they are filled in.
  std::function<std::function<void()>(Flags&)> declare;
  std::string task = {};  ///< The heading that it has in --help.
};

/// Makes a Command of a struct that has `declare(Flags&)` and `run()`.
template <typename State>
Command make_command(std::string name, std::string summary, std::string example) {
  return {std::move(name), std::move(summary), std::move(example), [](Flags& flags) {
            auto state = std::make_shared<State>();
            state->declare(flags);
            return [state] { state->run(); };
          }};
}

std::vector<DeclaredFlag> flags_of(const Command& command);
/// What --help prints for that command, or else for the program.
std::string help_text(const std::vector<Command>& commands, const std::optional<std::string>& name);

/// Parses the command line and runs the command that it names.
void dispatch(const std::vector<Command>& commands, int argc, char** argv);

}  // namespace clearhead::cli
