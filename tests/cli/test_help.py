"""help, and the completion scripts, which are run in their own shells."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

# Each prints what Tab offers at the end of the words in its arguments.
BASH = """
eval "$1"; shift
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_clearhead; printf '%s\\n' "${COMPREPLY[@]}"
"""
FISH = "echo $argv[1] | source; complete --do-complete (string join -- ' ' $argv[2..]) | cut -f1"
# zsh completes only in its line editor, so a second one runs on a terminal, and lists the matches.
ZSH = """
zmodload zsh/zpty
export SCRIPT=$1; shift
zpty z zsh -fi
zpty -w z 'autoload compinit; compinit -uD; eval "$SCRIPT"; comppostfuncs=(exit)'
zpty -w z 'compadd() {
  if [[ ${@[1,(i)(-|--)]} == *-[OAD]" "* ]]; then builtin compadd "$@"; return; fi
  local -a found; builtin compadd -O found "$@"; print -l -- "" "="${^found}
}'
zpty -wn z "$*"$'\\t'
while zpty -r z line; do [[ $line == '='* ]] && print -r -- ${${line#=}%%[[:space:]]*}; done
true
"""


def commands_in(text):
    return re.findall(r"^  ([a-z]+)  ", text, re.MULTILINE)


def test_help_is_the_same_as_the_flag(clearhead):
    assert clearhead("help") == clearhead("--help")
    assert clearhead("help", "embed") == clearhead("embed", "--help")
    assert "did you mean embed" in clearhead.error("help", "embd", status=2)
    assert "bash, zsh or fish" in clearhead.error("completion", "csh", status=2)


def test_help_and_the_readme_group_the_commands_alike(clearhead):
    groups = re.findall(r"^(\w.*):\n((?:  [a-z]+  .*\n(?:    .*\n)*)+)", clearhead("help"), re.M)
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    assert len(groups) > 3
    for task, lines in groups:
        assert f"| {task} | `{'`, `'.join(commands_in(lines))}` |" in readme


@pytest.fixture(params=["bash", "zsh", "fish"])
def complete(request, clearhead, tmp_path):
    shell = request.param
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    script = clearhead("completion", shell)
    start = {
        "bash": ["bash", "-c", BASH, "bash"],
        "zsh": ["zsh", "-fc", ZSH, "zsh"],
        "fish": ["fish", "--no-config", "-c", FISH, "--"],
    }[shell]

    def offered(line):
        words = ["clearhead", *shlex.split(line), *([""] if line[-1:] in ("", " ") else [])]
        done = subprocess.run(
            [*start, script, *words], capture_output=True, text=True, cwd=tmp_path, timeout=60
        )
        assert (done.returncode, done.stderr) == (0, "")
        return set(done.stdout.split())

    return offered


def test_tab_offers_commands_flags_and_choices(clearhead, complete):
    commands = set(commands_in(clearhead("help")))
    assert complete("") == complete("help ") == commands
    assert complete("embed --no-q") == {"--no-quoting"}
    assert complete("embed a --dtype ") == {"auto", "f32", "bf16", "int8", "int4"}
    assert complete("patch --by p") == {"position"}
    assert complete("completion ") == {"bash", "zsh", "fish"}
    assert complete("embed --column ") == set()
    for command in "train", "generate":
        flags = re.findall(r"^  (?:-\w,)?(--[-\w]+)", clearhead("help", command), re.MULTILINE)
        assert complete(f"{command} --") == set(flags)
