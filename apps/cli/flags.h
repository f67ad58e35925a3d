#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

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

/// Declares a command's flags. It keeps CLI11, which is slow to compile, inside one file.
class Flags {
 public:
  explicit Flags(CLI::App& command) : command_(command) {}

  /// `names` is "-n,--max-tokens", or a bare name for a positional argument. `value` is the word
  /// that stands for the value in the help. A vector makes the flag repeatable.
  template <typename Target>
  void add(const std::string& names, const std::string& value, Target& target,
           const std::string& help);
  void add(const std::string& names, bool& target, const std::string& help);
  void choice(const std::string& names, const std::vector<std::string>& choices,
              std::string& target, const std::string& help);
  /// Later flags are listed under this heading.
  void group(std::string heading) { group_ = std::move(heading); }

 private:
  CLI::App& command_;
  std::string group_ = "Options";
};

struct Command {
  std::string name;
  std::string summary;
  std::string example;
  /// Declares the flags, and returns what to run once they are filled in.
  std::function<std::function<void()>(Flags&)> declare;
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

/// Parses the command line and runs the command that it names.
void dispatch(const std::vector<Command>& commands, int argc, char** argv);

}  // namespace clearhead::cli
