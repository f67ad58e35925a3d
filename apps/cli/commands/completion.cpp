// Completion scripts for three shells, written from the commands' own declarations.
#include "base/error.h"
#include "base/string_util.h"
#include "cli/commands.h"
#include "cli/terminal/terminal.h"

namespace clearhead::cli {
namespace {

/// A flag, or a command's positional argument, and what may be typed as its value.
struct Completable {
  std::vector<std::string> names;  // None for a positional argument.
  std::string help;
  bool takes_value = false;
  bool takes_path = false;
  std::string words;  // Its choices, with spaces between them.
};

std::string command_words() {
  std::vector<std::string> names;
  for (const Command& command : all_commands()) names.push_back(command.name);
  return join(names, " ");
}

std::vector<Completable> completables(const Command& command) {
  std::vector<Completable> all;
  for (const DeclaredFlag& flag : flags_of(command)) {
    Completable& one = all.emplace_back();
    one.help = flag.help;
    one.takes_value = !flag.value.empty();
    if (flag.names.starts_with('-')) {
      for (const std::string_view name : split(flag.names, ',')) one.names.emplace_back(name);
    }
    for (const char* word : {"FILE", "FOLDER", "PATH"})
      one.takes_path = one.takes_path || flag.value.find(word) != std::string::npos;
    if (flag.value == "COMMAND") one.words = command_words();
    if (flag.value.find('|') != std::string::npos && flag.value == ascii_lower(flag.value))
      one.words = replace_all(flag.value, "|", " ");
  }
  all.push_back({.names = {"-h", "--help"}, .help = "Explain this command"});
  return all;
}

std::string bash_script() {
  std::string cases;
  for (const Command& command : all_commands()) {
    std::string flags;
    std::string positional;
    for (const Completable& one : completables(command)) {
      if (one.names.empty()) positional += one.words;
      for (const std::string& name : one.names) {
        flags += (flags.empty() ? "" : " ") + name;
        if (!one.takes_value) continue;
        cases += fmt::format("    '{} {}') {} ;;\n", command.name, name,
                             one.takes_path ? "return" : "words='" + one.words + "'");
      }
    }
    cases += fmt::format("    '{} '*) flags='{}' words='{}' ;;\n", command.name, flags, positional);
  }
  return R"sh(# Load it with: eval "$(clearhead completion bash)"
_clearhead() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} flags='' words=''
  # bash splits --dtype=f32 into three words.
  if [[ $word == = ]]; then word=''; elif [[ $before == = ]]; then before=${COMP_WORDS[COMP_CWORD - 2]}; fi
  COMPREPLY=()
  local command=${COMP_WORDS[1]}
  if ((COMP_CWORD == 1)); then command=''; fi
  # With no reply, "-o default" completes a path.
  case "$command $before" in
    ' '*) flags='--help --version' words=')sh" +
         command_words() + "' ;;\n" + cases + R"sh(  esac
  if [[ $word == -* || -z $words ]]; then words=$flags; fi
  compopt +o default 2>/dev/null || true
  COMPREPLY=($(compgen -W "$words" -- "$word" || true))
}
complete -o default -F _clearhead clearhead
)sh";
}

std::string zsh_quoted(const std::string& text) {
  return "'" + replace_all(text, "'", "'\\''") + "'";
}

std::string zsh_script() {
  std::string commands;
  std::string cases;
  for (const Command& command : all_commands()) {
    commands += "    " + zsh_quoted(command.name + ":" + command.summary) + "\n";
    std::string specs;
    std::string positional = "*:text: ";
    for (const Completable& one : completables(command)) {
      const std::string action = one.takes_path      ? "_files"
                                 : one.words.empty() ? " "
                                                     : "(" + one.words + ")";
      if (one.names.empty() && !one.words.empty()) positional = "1:value:" + action;
      const std::string help = replace_all(replace_all(one.help, "[", "\\["), "]", "\\]");
      for (const std::string& name : one.names) {
        const char* joiner = one.takes_value && name.starts_with("--") ? "=" : "";
        specs += " \\\n      " + zsh_quoted(fmt::format("*{}{}[{}]{}", name, joiner, help,
                                                        one.takes_value ? ":value:" + action : ""));
      }
    }
    cases +=
        fmt::format("    {}) _arguments {}{} ;;\n", command.name, zsh_quoted(positional), specs);
  }
  return R"sh(#compdef clearhead
# After compinit, load it with: eval "$(clearhead completion zsh)"
_clearhead() {
  local -a subcommands=(
)sh" + commands +
         R"sh(  )
  if ((CURRENT == 2)); then
    _describe command subcommands
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
)sh" + cases +
         R"sh(  esac
}
# As a file in $fpath, this script is itself the function's body.
if [[ $funcstack[1] == _clearhead ]]; then _clearhead "$@"; else compdef _clearhead clearhead; fi
)sh";
}

std::string fish_quoted(const std::string& text) {
  return "'" + replace_all(replace_all(text, "\\", "\\\\"), "'", "\\'") + "'";
}

std::string fish_script() {
  std::string script = R"sh(# Load it with: clearhead completion fish | source
function __clearhead_is
    set -l words (commandline -opc)
    test "$words[2]" = "$argv[1]"
end
complete -c clearhead -f
complete -c clearhead -n __clearhead_is -l help -l version
)sh";
  for (const Command& command : all_commands()) {
    script += fmt::format("complete -c clearhead -n __clearhead_is -a {} -d {}\n", command.name,
                          fish_quoted(command.summary));
    for (const Completable& one : completables(command)) {
      if (one.names.empty() && one.words.empty()) continue;
      script += fmt::format("complete -c clearhead -n '__clearhead_is {}'", command.name);
      for (const std::string& name : one.names)
        script += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      if (one.takes_value && !one.names.empty()) script += one.takes_path ? " -r -F" : " -x";
      if (!one.words.empty()) script += " -a " + fish_quoted(one.words);
      script += one.words.empty() || !one.names.empty() ? " -d " + fish_quoted(one.help) : "";
      script += "\n";
    }
  }
  return script;
}

struct PrintCompletion {
  std::string shell;

  void declare(Flags& flags) {
    flags.add("shell", "bash|zsh|fish", shell, "The shell that you use");
  }

  void run() const {
    if (shell == "bash") return print(bash_script());
    if (shell == "zsh") return print(zsh_script());
    if (shell == "fish") return print(fish_script());
    throw UsageError("name a shell: bash, zsh or fish" +
                     (shell.empty() ? "" : ", not " + quote(shell)));
  }
};

}  // namespace

Command completion_command() {
  return make_command<PrintCompletion>(
      "completion", "Print a script with which Tab completes commands and flags",
      "completion bash > ~/.local/share/bash-completion/completions/clearhead");
}

}  // namespace clearhead::cli
