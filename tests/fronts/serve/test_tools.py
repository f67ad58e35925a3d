"""Tool calls, reasoning and structured answers in a chat, through the openai package."""

import json

import jsonschema
import openai
import pytest
from pydantic import BaseModel, Field
from reciting_model import TEMPLATES
from transformers import AutoTokenizer

PARAMETERS = {
    "type": "object",
    "properties": {
        "unit": {"enum": ["C", "F"]},
        "days": {"type": "integer", "minimum": 1, "maximum": 7},
    },
    "required": ["unit", "days"],
}
WEATHER = {
    "type": "function",
    "function": {"name": "weather", "parameters": PARAMETERS, "description": "é"},
}
TIME = {"type": "function", "function": {"name": "time"}}
TOOLS = [WEATHER, TIME]
USER = [{"role": "user", "content": "Rain?"}]
ARGUMENTS = '{"unit": "C", "days": 2}'
CALL = '{"name": "weather", "arguments": ' + ARGUMENTS + "}"
SECOND = '{"name": "time", "arguments": {}}'
ONE, TWO = [("weather", {"unit": "C", "days": 2})], [("time", {})]
REPLIES = {
    "qwen": (["<tool_call>", f"\n{CALL[:20]}", f"{CALL[20:]}\n", "</tool_call>"], ONE),
    "smollm3": (["<tool_call>", f"[{CALL}, ", f"{SECOND}]", "</tool_call>"], ONE + TWO),
    "granite": (["<|tool_call|>", f"[{CALL}, ", f"{SECOND}]"], ONE + TWO),
    "llama": (["<|python_tag|>", CALL.replace("arguments", "parameters")], ONE),
    "mistral": (["[TOOL_CALLS]", f'[{CALL[:-1]}, "id": "abcdefghi"}}]'], ONE),
    "mistral-3": (["[TOOL_CALLS]", "weather", "[ARGS]", ARGUMENTS], ONE),
}


def ask(server, messages=USER, **options):
    """The choice, which must be the same when it is streamed."""
    options = {"model": "m", "messages": messages, "seed": 1} | options
    choice = server.client.chat.completions.create(**options).choices[0]
    deltas = [
        chunk.choices[0] for chunk in server.client.chat.completions.create(stream=True, **options)
    ]
    for name in ("content", "reasoning_content"):
        streamed = "".join(getattr(each.delta, name, None) or "" for each in deltas)
        assert streamed == (getattr(choice.message, name, None) or "")
    calls = [call for each in deltas for call in each.delta.tool_calls or []]
    assert [(call.index, call.function.model_dump()) for call in calls] == [
        (index, call.function.model_dump())
        for index, call in enumerate(choice.message.tool_calls or [])
    ]
    assert deltas[-1].finish_reason == choice.finish_reason
    return choice


def calls_of(choice):
    return [
        (c.function.name, json.loads(c.function.arguments)) for c in choice.message.tool_calls or []
    ]


def prompt_of(server, **body):
    keep = [{"hook": "hook_embed", "indices": [0]}]
    answer = server.post("chat/completions", max_tokens=1, keep=keep, **body)
    return "".join(answer["choices"][0]["tokens"]).replace("\\xC3\\xA9", "é")


@pytest.mark.parametrize("family", REPLIES)
def test_each_family_calls_and_reads_the_result(reciter, family):
    pieces, expected = REPLIES[family]
    server = reciter(family, pieces)
    choice = ask(server, tools=TOOLS)
    assert (calls_of(choice), choice.message.content, choice.finish_reason) == (
        expected,
        None,
        "tool_calls",
    )
    assert choice.message.tool_calls[0].function.arguments == ARGUMENTS
    results = [
        {"role": "tool", "tool_call_id": c.id, "content": "dry"} for c in choice.message.tool_calls
    ]
    prompt = prompt_of(server, messages=[*USER, choice.message.model_dump(), *results], tools=TOOLS)
    assert json.dumps(TOOLS, ensure_ascii=False) in prompt
    assert '{"unit":"C","days":2}' in prompt.replace(" ", "")
    assert prompt.count("tool:dry") == len(expected)
    assert calls_of(ask(server, tools=TOOLS, tool_choice="none")) == []


def test_the_prompt_is_that_of_transformers(reciter):
    server = reciter("qwen", ["Dry."])

    def conversation(arguments):
        call = {
            "id": "1",
            "type": "function",
            "function": {"name": "weather", "arguments": arguments},
        }
        said = {"role": "assistant", "content": "", "tool_calls": [call]}
        return [*USER, said, {"role": "tool", "tool_call_id": "1", "content": "dry"}]

    tokenizer = AutoTokenizer.from_pretrained(server.folder)
    assert prompt_of(
        server, messages=conversation(ARGUMENTS), tools=TOOLS
    ) == tokenizer.apply_chat_template(
        conversation(json.loads(ARGUMENTS)), tools=TOOLS, add_generation_prompt=True, tokenize=False
    )
    begun = [*USER, {"role": "assistant", "content": "It is"}]
    options = {"continue_final_message": True, "add_generation_prompt": False}
    assert prompt_of(server, messages=begun, **options) == tokenizer.apply_chat_template(
        begun, tokenize=False, **options
    )
    assert ask(server, begun, extra_body=options).message.content == "Dry."


@pytest.mark.parametrize("family", TEMPLATES)
def test_a_required_call_fits_its_schema_on_a_model_that_would_rather_talk(reciter, family):
    server = reciter(family, ["<think>", "Hm.", "</think>", "No."])
    named = {"type": "function", "function": {"name": "weather"}}
    for seed in range(3):
        one = ask(server, tools=TOOLS, tool_choice=named, seed=seed)
        assert ([name for name, _ in calls_of(one)], one.finish_reason) == (
            ["weather"],
            "tool_calls",
        )
        single = ask(
            server, tools=TOOLS, tool_choice="required", parallel_tool_calls=False, seed=seed
        )
        assert len(calls_of(single)) == 1
        several = ask(server, tools=TOOLS, tool_choice="required", seed=seed)
        assert calls_of(several)
        assert several.message.content is None
        for name, arguments in calls_of(one) + calls_of(single) + calls_of(several):
            jsonschema.validate(arguments, PARAMETERS if name == "weather" else {"const": {}})


def test_a_strict_tool_is_enforced_once_the_model_calls_it(reciter):
    pieces = ["Let me look.", "<tool_call>", CALL[: CALL.index("2")], "99", "}}", "</tool_call>"]
    server = reciter("qwen", pieces)
    assert calls_of(ask(server, tools=TOOLS)) == [("weather", {"unit": "C", "days": 99})]
    strict = [WEATHER | {"function": WEATHER["function"] | {"strict": True}}]
    choice = ask(server, tools=strict, parallel_tool_calls=False)
    assert choice.message.content == "Let me look."
    jsonschema.validate(calls_of(choice)[0][1], PARAMETERS)
    assert ask(reciter("llama", ["Dry", " today."]), tools=strict).message.content == "Dry today."


def test_only_text_that_the_grammar_took_for_a_call_is_one(reciter):
    strict = [WEATHER | {"function": WEATHER["function"] | {"strict": True}}]
    wrong = '{"name": "weather", "parameters": {"days": 99}}'
    for text in (f"[{wrong}]", f";{wrong}"):
        assert ask(reciter("llama", [text]), tools=strict).message.content == text
    answer = ask(reciter("llama", [wrong]), tools=strict, response_format={"type": "json_object"})
    assert answer.message.content == wrong


def test_parallel_calls_can_be_turned_off(reciter):
    server = reciter("granite", ["<|tool_call|>", f"[{CALL}", f", {SECOND}]"])
    assert calls_of(ask(server, tools=TOOLS)) == ONE + TWO
    assert calls_of(ask(server, tools=TOOLS, parallel_tool_calls=False)) == ONE


def test_a_malformed_or_cut_call_comes_back_as_text(reciter):
    for pieces in (
        ["<tool_call>", '{"name": "weather", "arguments": {unit: C}}', "</tool_call>"],
        ["<tool_call>", '{"name": "rm", "arguments": {}}', "</tool_call>"],
    ):
        choice = ask(reciter("qwen", pieces), tools=TOOLS)
        assert (choice.message.content, calls_of(choice), choice.finish_reason) == (
            "".join(pieces),
            [],
            "stop",
        )
    pieces = REPLIES["qwen"][0]
    choice = ask(reciter("qwen", pieces), tools=TOOLS, max_tokens=2)
    assert (choice.message.content, choice.finish_reason) == ("".join(pieces[:2]), "length")


def test_a_template_without_tools(reciter):
    status, param, message = reciter("plain", ["Dry."]).refusal(
        "chat/completions", {"messages": USER, "tools": TOOLS}
    )
    assert (status, param, "--ignore-tools" in message) == (400, "tools", True)
    server = reciter("plain", ["Dry."], "--ignore-tools")
    assert ask(server, tools=TOOLS).message.content == "Dry."
    assert prompt_of(server, messages=USER, tools=TOOLS) == prompt_of(server, messages=USER)
    assert '"name":"time"' in prompt_of(server, messages=USER, tools=TOOLS, tool_choice="required")
    said = ask(server, tools=[TIME], tool_choice="required", parallel_tool_calls=False).message
    history = [*USER, said.model_dump(), {"role": "tool", "content": "noon"}, *USER]
    assert prompt_of(server, messages=history).split("<|endoftext|>")[1:3] == [
        f"a:{SECOND}",
        "u:The function returned: noon\nRain?",
    ]


class Forecast(BaseModel):
    wet: bool
    days: int = Field(ge=1, le=7)


def test_reasoning_comes_apart_from_the_answer(reciter):
    pieces = ["<think>", "\nClouds? ", "None.\n", "</think>", "\n\n", "Dry."]
    server = reciter("qwen", pieces)
    assert ask(server).message.content == "".join(pieces)
    for apart in (
        ask(server, extra_body={"separate_reasoning": True}),
        ask(server, tools=TOOLS),
        ask(reciter("qwen", pieces, "--separate-reasoning")),
        ask(reciter("always-thinks", pieces[1:], "--separate-reasoning")),
    ):
        assert (apart.message.reasoning_content, apart.message.content) == ("Clouds? None.", "Dry.")
    parsed = server.client.chat.completions.parse(
        model="m", messages=USER, response_format=Forecast
    )
    assert isinstance(parsed.choices[0].message.parsed, Forecast)
    assert parsed.choices[0].message.reasoning_content == "Clouds? None."
    assert prompt_of(server, messages=USER, reasoning_effort="none").endswith("<think></think>")
    body = {"messages": USER, "reasoning_effort": "none"}
    assert reciter("always-thinks", pieces).refusal("chat/completions", body)[:2] == (
        400,
        "reasoning_effort",
    )


def test_the_clients_helpers_parse_answers_and_calls(llama):
    completions = llama.client.chat.completions
    assert (
        completions.parse(model="m", messages=USER, response_format=Forecast)
        .choices[0]
        .message.parsed
    )
    with pytest.raises(openai.LengthFinishReasonError):
        completions.parse(model="m", messages=USER, response_format=Forecast, max_tokens=4)
    options = {"tools": [openai.pydantic_function_tool(Forecast)], "tool_choice": "required"}
    with completions.stream(
        model="m", messages=USER, parallel_tool_calls=False, **options
    ) as stream:
        message = stream.get_final_completion().choices[0].message
    assert isinstance(message.tool_calls[0].function.parsed_arguments, Forecast)
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "dry"}
    assert completions.create(model="m", messages=[*USER, message, result], max_tokens=1).choices
    text = ask(
        llama, response_format={"type": "json_object"}, logit_bias={93: 9, 2: 6}
    ).message.content
    assert isinstance(json.loads(text), dict)


def test_responses_with_text_reasoning_and_calls(reciter):
    server = reciter(
        "qwen", ["<think>", "Hm.", "</think>", "Let me ", "look.", *REPLIES["qwen"][0]]
    )
    tools = [{"type": "function"} | WEATHER["function"]]
    options = {"model": "m", "input": "Rain?", "instructions": "Be brief.", "tools": tools}
    whole = server.client.responses.create(**options)
    with server.client.responses.stream(**options) as stream:
        events = list(stream)
        streamed = stream.get_final_response()
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert (
        "".join(e.delta for e in events if e.type == "response.output_text.delta") == "Let me look."
    )
    for response in (whole, streamed):
        thought, _, call = response.output
        assert (response.status, thought.content[0].text, response.output_text) == (
            "completed",
            "Hm.",
            "Let me look.",
        )
        assert [(call.name, json.loads(call.arguments))] == ONE
        assert (
            response.usage.output_tokens,
            response.usage.output_tokens_details.reasoning_tokens,
        ) == (10, 1)

    result = {"type": "function_call_output", "call_id": whole.output[2].call_id, "output": "dry"}
    again = server.client.responses.create(**options | {"input": [*USER, *whole.output, result]})
    call = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": ARGUMENTS}}
    as_chat = [
        {"role": "system", "content": "Be brief."},
        *USER,
        {"role": "assistant", "content": "Let me look.", "tool_calls": [call]},
        {"role": "tool", "content": "dry"},
    ]
    usage = server.post("chat/completions", messages=as_chat, tools=[WEATHER])["usage"]
    assert again.usage.input_tokens == usage["prompt_tokens"]


def test_responses_are_parsed_cut_and_never_stored(llama):
    responses = llama.client.responses
    assert isinstance(
        responses.parse(model="m", input="Rain?", text_format=Forecast).output_parsed, Forecast
    )
    cut = responses.create(model="m", input=USER, max_output_tokens=3, temperature=0, store=True)
    assert (cut.status, cut.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert cut.output_text == ask(llama, max_tokens=3, temperature=0).message.content
    for fields, param in [
        ({"previous_response_id": cut.id}, "previous_response_id"),
        ({"tools": [{"type": "web_search"}]}, "tools[0].type"),
        ({"input": [{"type": "item_reference", "id": "a"}]}, "input[0].type"),
        (
            {"input": [{"role": "user", "content": [{"type": "input_file"}]}]},
            "input[0].content[0].type",
        ),
        ({"input": []}, "input"),
    ]:
        assert llama.refusal("responses", {"input": "a"} | fields)[:2] == (400, param)
