// The layout of --help. From version 2.5, CLI11's own rewraps every paragraph, which breaks the
// example across lines, so that it cannot be pasted.
#pragma once

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>
#include <string>
#include <vector>

namespace clearhead::cli {

class HelpLayout : public CLI::Formatter {
 public:
  std::string make_help(const CLI::App* app, std::string name,
                        CLI::AppFormatMode mode) const override {
    std::string usage = "Usage: " + name + " [OPTIONS]";
    std::vector<std::string> headings = {"Positionals"};
    std::map<std::string, std::string> rows;
    for (const CLI::Option* option : app->get_options()) {
      const bool positional = option->get_positional();
      if (positional) usage += " " + make_option_usage(option);
      std::string heading = positional ? "Positionals" : option->get_group();
      if (heading == "OPTIONS") heading = "Options";  // CLI11's name for --help's group, from 2.5.
      if (std::ranges::count(headings, heading) == 0) headings.push_back(heading);
      rows[heading] += row(make_option_name(option, positional) + make_option_opts(option),
                           option->get_description());
    }
    std::string options;
    for (const std::string& heading : headings) {
      if (rows.contains(heading)) options += fmt::format("\n{}:\n{}", heading, rows[heading]);
    }
    const std::string commands = make_subcommands(app, mode);
    if (!commands.empty()) usage += " [SUBCOMMAND]";
    return fmt::format("{}\n{}\n{}{}\n{}\n", app->get_description(), usage, options, commands,
                       app->get_footer());
  }

  std::string make_subcommand(const CLI::App* command) const override {
    return row(command->get_name(), command->get_description());
  }

 private:
  std::string row(const std::string& name, const std::string& description) const {
    const std::string left = "  " + name;
    const size_t width = get_column_width();
    if (left.size() < width) return fmt::format("{:{}}{}\n", left, width, description);
    return fmt::format("{}\n{:{}}{}\n", left, "", width, description);
  }
};

}  // namespace clearhead::cli
