"""Special tokens in a served model's text, and empty prompts."""

END = "<|endoftext|>"
WRITES_END = {"logit_bias": {"0": 100}, "max_tokens": 2, "ignore_eos": True}


def test_they_are_kept_if_asked_for_and_stop_strings_see_them(llama):
    def choice(**fields):
        return llama.complete("a", logprobs=0, **WRITES_END, **fields)["choices"][0]

    assert (choice()["text"], choice()["finish_reason"]) == ("", "length")
    kept = choice(skip_special_tokens=False)
    assert (kept["text"], kept["logprobs"]["text_offset"]) == (END * 2, [1, 1 + len(END)])
    assert choice(stop=END)["finish_reason"] == "stop"

    messages = [{"role": "user", "content": "a"}]
    [reply] = llama.post(
        "chat/completions",
        messages=messages,
        logprobs=True,
        skip_special_tokens=False,
        **WRITES_END,
    )["choices"]
    assert reply["message"]["content"] == END * 2
    assert [token["token"] for token in reply["logprobs"]["content"]] == [END] * 2


def test_an_empty_prompt_starts_from_the_bos_token(llama):
    assert llama.complete("")["choices"] == llama.complete([0])["choices"]
