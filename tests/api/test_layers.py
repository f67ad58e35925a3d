"""Rules about the source that the compiler cannot check."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def lines_matching(pattern, *folders):
    files = [
        path
        for folder in folders
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".h", ".cpp")
    ]
    assert files
    return [
        f"{path.relative_to(ROOT)}: {line.strip()}"
        for path in files
        for line in path.read_text().splitlines()
        if re.search(pattern, line.split("//")[0])
    ]


def test_no_front_reaches_past_the_engine():
    inside = r"::Impl\b|[.>]transformer\b|\b(Transformer|Backend|Context|Tensor|KvCache)[&* ]+[a-z]"
    assert lines_matching(inside, "src/engine")
    assert lines_matching(inside, "src/fronts", "apps", "python/binding") == []


def test_no_library_message_names_a_flag():
    flag = r'"([^"]*[ (])?(--[a-z]|-m )'
    assert lines_matching(flag, "apps/cli")
    found = lines_matching(flag, "src/core", "src/io", "src/engine", "src/fronts")
    files = [line.partition(":")[0] for line in found if not line.startswith("src/fronts/serve/")]
    assert files == ["src/core/base/error.cpp"]  # as_flag


def test_the_server_names_only_the_flags_that_start_it():
    """Only the command starts a server, so its settings have no other spelling."""
    offered = re.findall(r'"(--[a-z-]+)",', (ROOT / "apps/cli/commands/serve.cpp").read_text())
    lines = lines_matching(r'".*(--[a-z]|-m )', "src/fronts/serve")
    named = {flag for line in lines for flag in re.findall(r"--[a-z-]+|-m ", line)}
    assert "--ignore-tools" in named
    assert named <= set(offered)


def test_every_option_that_a_message_names_is_in_a_table():
    tables = (ROOT / "src/api/option_fields.h").read_text()
    arguments = {
        "file",
        "ids",
        "subfolder",
        "tokenize",
    }  # These are arguments of a call, or a command.
    arguments.add("safetensors")  # In the title of the Hub's conversion pull requests.
    known = set(re.findall(r'f\("(\w+)", o\.', tables)) | arguments
    lines = lines_matching(r'".*`[a-z_]+[`=]', "src")
    named = {name for line in lines for name in re.findall(r"`([a-z_]+)[`=]", line)}
    assert "truncate" in named
    assert named - known == set()
