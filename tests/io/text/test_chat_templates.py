"""clearhead's chat templates against the `jinja2` package."""

import json
import random
import resource
import struct
import subprocess
import unicodedata
from pathlib import Path

import jinja2
import pytest
from jinja_reference import compile_template, reference

TEMPLATES = Path(__file__).parent / "templates"
TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
SYSTEM = {"role": "system", "content": " Be brief.\n"}
QUESTION = {"role": "user", "content": 'Is the café\'s "語" <b>open</b>? 🎉 '}
ANSWER = {"role": "assistant", "content": "<think>\nHm.\n</think>\n\nYes."}
CALL = {"function": {"name": "hours", "arguments": {"shop": "café", "days": [1, 2.5, None]}}}
CALLS = {"role": "assistant", "content": "", "tool_calls": [CALL]}
RESULT = {"role": "tool", "content": "9 to 5"}
PARAMETERS = {
    "properties": {"shop": {"type": "string"}, "days": {"type": "array", "items": {}}},
    "required": ["shop"],
}
TOOLS = [{"type": "function", "function": {"name": "hours", "parameters": PARAMETERS}}]
CHATS = [
    TOKENS | {"messages": [QUESTION], "add_generation_prompt": True},
    TOKENS | {"messages": [SYSTEM, QUESTION, ANSWER, QUESTION], "add_generation_prompt": True},
    TOKENS | {"messages": [QUESTION, CALLS, RESULT, RESULT, ANSWER], "tools": TOOLS},
]


class Engine:
    def __init__(self, build):
        self.program = build / "tests/render_lines"
        # As little stack as a thread gets on macOS, but ASan's frames are several times larger.
        self.stack = 4 << 20 if b"__asan_init" in self.program.read_bytes() else 512 << 10

    def run(self, cases, threads=1):
        """Each case is a template and its variables, which may be JSON text already."""
        lines = "".join(
            json.dumps({"template": t, "variables": v if isinstance(v, str) else json.dumps(v)})
            + "\n"
            for t, v in cases
        )
        done = subprocess.run(
            [self.program, str(threads)],
            input=lines.encode(),
            capture_output=True,
            timeout=300,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_STACK, (self.stack,) * 2),
        )
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def compare(self, cases, threads=1):
        for (source, variables), reply in zip(cases, self.run(cases, threads), strict=True):
            assert "error" not in reply, (reply, source[:200])
            expected = reference(source, variables)
            assert reply["text"].split("\n") == expected.split("\n"), source[:200]

    def error(self, kind, source, variables="{}"):
        (reply,) = self.run([(source, variables)])
        assert reply.get("kind") == kind, str(reply)[:200]
        return reply["error"]


@pytest.fixture(scope="module")
def engine(build):
    return Engine(build)


@pytest.mark.filterwarnings("ignore:.*invalid escape sequence")
@pytest.mark.parametrize("path", sorted(TEMPLATES.glob("*.jinja")), ids=lambda path: path.stem)
def test_template_matches_jinja(engine, path):
    source = path.read_text(encoding="utf-8")
    sources = [source, source.replace("\n", "\r\n")]
    engine.compare([(text, chat) for text in sources for chat in CHATS], threads=3)


@pytest.mark.models
@pytest.mark.parametrize(
    "model", ["HuggingFaceTB/SmolLM2-135M-Instruct", "ibm-granite/granite-3.1-1b-a400m-instruct"]
)
def test_a_real_template_matches_jinja(engine, model):
    from huggingface_hub import hf_hub_download

    config = hf_hub_download(model, "tokenizer_config.json")
    source = json.loads(Path(config).read_bytes())["chat_template"]
    engine.compare([(source, chat) for chat in CHATS])


def test_random_white_space_control_matches_jinja(engine):
    rng = random.Random(0)

    def gap():
        return "".join(rng.choices([" ", "\t", "\n", "\r", "\u3000", "x"], k=rng.randint(0, 3)))

    def tag(form, right=("", "", "-", "+")):
        return gap() + form.format(rng.choice(["", "", "-", "+"]), rng.choice(right)) + gap()

    makers = [
        lambda: tag("{{%{} set a = 1 {}%}}"),
        lambda: tag("{{#{} note {}#}}"),
        lambda: tag("{{{{{} 1 {}}}}}", ["", "-"]),
        lambda: tag("{{%{} raw {}%}}", ["", "-"]) + tag("{{%{} endraw {}%}}"),
    ]
    engine.compare([("".join(rng.choice(makers)() for _ in range(4)), {}) for _ in range(300)])


def test_floats_print_as_in_python(engine):
    rng = random.Random(0)
    numbers = [struct.unpack("d", struct.pack("Q", rng.getrandbits(62)))[0] for _ in range(500)]
    numbers += [digits * 10.0**power for digits in (1, -1.25) for power in range(-25, 25)]
    engine.compare([("{{ numbers }} {{ numbers | tojson }}", {"numbers": numbers})])


def test_characters_behave_as_in_python(engine):
    """Only old characters: libraries differ on those that are newer than their tables."""
    old = unicodedata.ucd_3_2_0.category
    codes = [*range(0x3100), *range(0xFB00, 0x10500)]
    characters = [chr(code) for code in codes if old(chr(code)) != "Cn"]
    characters = [c for c in characters if c not in "ƛɤʕ"]  # Unicode 16 and 17 changed their case.
    source = """{% for c in characters %}
        {{ [c, c.upper(), c.lower(), c.strip(), c.splitlines()] }} {{ c | tojson(true) }}
        {{ (c ~ 'Σ').lower() }} {{ ('a' ~ c ~ 'Σ').lower() }} {{ ('aΣ' ~ c).lower() }}
        {{ c.capitalize() if c.upper() | length == 1 }}
    {% endfor %}"""
    engine.compare([(source, {"characters": characters})])


def test_strftime_now_tells_the_time(engine):
    source = "{{ strftime_now('%d %b %Y, %A %a %B %-d é%% %m/%y %j %H:%M %I%p %F %e') }}"
    before = reference(source, {})
    (reply,) = engine.run([(source, {})])
    assert reply["text"] in (before, reference(source, {}))


def test_a_long_conversation_renders(engine):
    turns = [turn | {"content": turn["content"] * 30} for turn in (QUESTION, ANSWER)]
    chat = TOKENS | {"messages": [SYSTEM, *turns * 2000], "tools": TOOLS}
    sources = [(TEMPLATES / name).read_text() for name in ("turns.jinja", "tools.jinja")]
    engine.compare([(source, chat) for source in sources])


def test_raise_exception_gives_the_message(engine):
    source = "\n{{ raise_exception('Roles must ' ~ verb) }}"
    message = engine.error("invalid_argument", source, {"verb": "alternate {}"})
    assert message == "test.jinja: line 2: Roles must alternate {}"
    assert len(engine.error("invalid_argument", "{{ raise_exception('é' * 9999) }}")) < 1000


@pytest.mark.parametrize(
    "source",
    [
        *("{{ 1", "{% if x", "{# note", "{% raw %}", "{{ 'a }}", "{{ }}", "{{ 1 + }}", "{{ 1 2 }}"),
        *("{{ (1 }}", "{{ [1) }}", "{{ {1} }}", "{{ 1 } }}", "{{ a ? b }}", "{{ 012 }}"),
        *("{{ '\\x4' }}", "{{ '\\U00110000' }}", "{{ a. }}", "{{ a | }}", "{{ a is odd is odd }}"),
        *("{{ f(a=1, 2) }}", "{{ f(a=1, a=b) }}", "{% if x %}", "{% endif %}", "{% nonsense %}"),
        *("{% if x %}{% endfor %}", "{% if a if b else c %}{% endif %}", "{% for x %}{% endfor %}"),
        *("{% set 1 = 2 %}", "{% set true = 2 %}", "{% set a[0] = 2 %}", "{% break %}"),
        "{% if a %}{% else %}{% else %}{% endif %}",
        "{% for loop in x %}{% endfor %}",
        "{% for a.b in x %}{% endfor %}",
        "{% for x in y %}{% macro m() %}{% continue %}{% endmacro %}{% endfor %}",
        "{% macro m(a=1, b) %}{% endmacro %}",
        "{% macro m(a, a) %}{% endmacro %}",
    ],
)
def test_bad_syntax_is_a_bad_file(engine, source):
    source = "\n\n" + source + " "
    with pytest.raises((jinja2.TemplateSyntaxError, SyntaxError)):
        compile_template(source)
    assert engine.error("bad_file", source).startswith("test.jinja: line 3: ")


@pytest.mark.parametrize(
    "source",
    [
        *("{{ x.y }}", "{{ x[0] }}", "{{ x + 1 }}", "{{ x() }}", "{{ x | tojson }}", "{{ -'a' }}"),
        *("{{ x | int }}", "{{ 'a' + none }}", "{{ [1] + (2,) }}", "{{ 1 < 'a' }}", "{{ 1 // 0 }}"),
        *("{{ 1 / 0 }}", "{{ 1 in 'a' }}", "{{ [] in {} }}", "{{ none | length }}"),
        *("{{ [1] | select | length }}", "{{ [1] | select | last }}", "{{ [1, 'a'] | sort }}"),
        *("{{ 'a'.split('') }}", "{{ 'a'.replace('a') }}", "{{ messages[::0] }}"),
        *("{{ range(1, 2, 0) }}", "{{ messages.append(1) }}", "{{ messages[0].pop('role') }}"),
        *("{% for x in none %}{% endfor %}", "{% set a, b = [1] %}", "{% set messages.a = 1 %}"),
        "{% macro m(a) %}{% endmacro %}{{ m(1, 2) }}",
        "{% macro m(a) %}{% endmacro %}{{ m(1, a=2) }}",
    ],
)
def test_what_fails_in_python_fails(engine, source):
    source = "\n\n" + source
    compile_template(source)
    with pytest.raises((jinja2.TemplateError, TypeError, ValueError, ZeroDivisionError)):
        reference(source, CHATS[0])
    assert engine.error("invalid_argument", source, CHATS[0]).startswith("test.jinja: line 3: ")


ESCAPED = "{% set ns = namespace() %}{% for x in [1] %}{% macro m() %}{% endmacro %}"
ESCAPED += "{% set ns.m = m %}{% set ns.loop = loop %}{% endfor %}"
REFUSED = [
    ("{% include 'other' %}", '"include"'),
    ("{% call m() %}{% endcall %}", '"call"'),
    ("{% for x in y recursive %}{% endfor %}", "recursive"),
    ("{% macro m() %}{{ varargs }}{% endmacro %}", '"varargs"'),
    ("{% for x in [] %}{{ x | wordwrap }}{% endfor %}", 'filter "wordwrap"'),
    ("{% if true %}{{ 1 | round }}{% endif %}", 'filter "round"'),
    ("{{ [1] | map('round') | list }}", 'filter "round"'),
    ("{% for x in [] %}{{ x is lower }}{% endfor %}", 'test "lower"'),
    ("{{ ['a'] | select('upper') | list }}", 'test "upper"'),
    ("{{ '{}'.format(1) }}", 'method "format"'),
    ("{{ '1' | int(base=2) }}", '"base"'),
    ("{{ 'ab'.startswith('b', 1) }}", '"startswith"'),
    ("{{ cycler(1) }}", '"cycler"'),
    ("{% for x in [1] %}{{ loop.cycle(1) }}{% endfor %}", "loop.cycle"),
    ("{{ ''.__class__ }}", '"__class__"'),
    ("{{ range(3).stop }}", '"stop"'),
    ("{{ strftime_now('%f') }}", '"%f"'),
    ("{{ '%s' % 1 }}", "with %"),
    ("{{ 2 ** 3 }}", "**"),
    ("{{ range(*[1]) }}", "unpacking"),
    ("{{ 0x10 }}", '"0x"'),
    ("{{ '\\N{DASH}' }}", "\\N"),
    ("{{ '\\ud800' }}", "surrogates"),
    ("{{ 9223372036854775808 }}", "64 bits"),
    ("{{ 9223372036854775807 + 1 }}", "64 bits"),
    ("{{ (-9223372036854775807 - 1) // -1 }}", "64 bits"),
    ("{{ 1e300 | int }}", "64 bits"),
    ("{{ 1e300 * 1e300 }}", "not finite"),
    ("{{ '1_000' | int }}", '"1_000"'),
    ("{{ 'ß'.capitalize() }}", '"ß"'),
    ("{{ [1] | select }}", "printing a generator"),
    ("{% set g = [1] | select %}{{ g | list }}{{ g | list }}", "twice"),
    (ESCAPED + "{{ ns.m() }}", "macro"),
    (ESCAPED + "{{ ns.loop.index }}", '"loop"'),
]


@pytest.mark.parametrize(("source", "name"), REFUSED)
def test_what_is_not_implemented_is_refused_by_name(engine, source, name):
    message = engine.error("unsupported", "\n\n" + source)
    assert message.startswith("test.jinja: line 3: ")
    assert name in message


def repeatedly(times, start, step, then=""):
    """A template that sets `ns.v` to `start`, and then so many times to `step`."""
    loop = f"{{% for _ in range({times}) %}}{{% set ns.v = {step} %}}{{% endfor %}}"
    return f"{{% set ns = namespace(v={start}) %}}{loop}{then}"


PAIRS = repeatedly(60, "([], [])", "([ns.v[0]] * 2, [ns.v[1]] * 2)")  # Two trees of 2^60 leaves.
TOO_LARGE = {
    "source": ("x" * 300_000, "256 KiB"),
    "name": ("{{ " + "x" * 200 + " }}", "128 characters"),
    "arguments": ("{{ f(" + "1," * 200 + ") }}", "100 arguments"),
    "parameters": ("{% macro m(" + ",".join(f"p{i}" for i in range(200)) + ") %}", "100 param"),
    "brackets": ("{{ " + "[(" * 50_000 + " }}", "48 levels"),
    "blocks": ("{% if x %}" * 20_000, "48 levels"),
    "nots": ("{{ " + "not " * 50_000 + "x }}", "48 levels"),
    "signs": ("{{ " + "-" * 50_000 + "x }}", "48 levels"),
    "elses": ("{{ " + "1 if x else " * 20_000 + "x }}", "48 levels"),
    "targets": ("{% set " + "(" * 50_000 + " %}", "48 levels"),
    "sums": ("{{ 1" + "+1" * 50_000 + " }}", "200 operations"),
    "filters": ("{{ x" + "|d" * 50_000 + " }}", "200 operations"),
    "attributes": ("{{ x" + ".a" * 50_000 + " }}", "200 operations"),
    "recursion": ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "300 levels"),
    "defaults": ("{% macro m(a=m()) %}{% endmacro %}{{ m() }}", "300 levels"),
    "conditions": (
        "{% macro m() %}{% for x in [1] if m() %}{% endfor %}{% endmacro %}{{ m() }}",
        "300 levels",
    ),
    "lists": (repeatedly(99_999, "[]", "[ns.v]"), "100 levels"),
    "methods": (repeatedly(99_999, "{}", "{'a': ns.v}.get"), "100 levels"),
    "range": ("{{ range(100001) }}", "100000 items"),
    "loops": ("{% set r = range(9999) %}" + "{% for _ in r %}" * 3 + "{% endfor %}" * 3, "steps"),
    "comparing": (PAIRS + "{{ ns.v[0] == ns.v[1] }}", "steps"),
    "printing": (PAIRS + "{{ ns.v }}", "steps"),
    "json": (PAIRS + "{{ ns.v | tojson }}", "steps"),
    "searching": ("{{ 'a' * 500000 + 'b' in 'a' * 1000000 }}", "steps"),
    "repeating": ("{{ 'ab' * 9223372036854775807 }}", "256 MiB"),
    "doubling": (repeatedly(99, "'abc' * 9", "ns.v ~ ns.v"), "256 MiB"),
    "output": ("{% set s = 'x' * 99999 %}{% for _ in range(999) %}{{ s }}{% endfor %}", "32 MiB"),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_each_bound(engine, name):
    source, bound = TOO_LARGE[name]
    # A larger input allows more steps, so that memory runs out before they do.
    variables = {"padding": "x" * (0 if bound == "steps" else 50_000)}
    assert bound in engine.error("too_large", source, variables)


def test_a_long_chain_of_namespaces_is_freed_without_recursion(engine):
    engine.compare([(repeatedly(50_000, "none", "namespace(next=ns.v)", "done"), {})])


def test_bad_variables(engine):
    assert "not valid JSON" in engine.error("invalid_argument", "", '{"a": ')
    assert "not a JSON object" in engine.error("invalid_argument", "", "[]")
    assert "64 bits" in engine.error("unsupported", "", {"a": 2**63})
    assert "64 bits" in engine.error("unsupported", "", {"a": -(2**70)})
    assert "100 levels" in engine.error("too_large", "", '{"a": ' + "[" * 100_000)
    assert "16 MiB" in engine.error("too_large", "", {"a": "x" * (16 << 20)})
