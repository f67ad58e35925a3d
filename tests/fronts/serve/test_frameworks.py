"""LangChain and LlamaIndex, at their defaults."""

import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import BaseModel, Field

CALL = ["<tool_call>", '{"name": "add", "arguments": {"a": 2, "b": 3}}', "</tool_call>"]
EXAMPLE = Path(__file__).parents[3] / "examples/answer_from_notes.py"


class Forecast(BaseModel):
    """The weather."""

    wet: bool
    days: int = Field(default=1, ge=1, le=7)


def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@pytest.mark.parametrize("use_responses_api", [False, True])
def test_langchain(llama, reciter, use_responses_api):
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    def connect(server):
        return ChatOpenAI(
            model="m", base_url=server.url, api_key="none", use_responses_api=use_responses_api
        )

    for method in ("json_schema", "function_calling"):
        assert isinstance(
            connect(llama).with_structured_output(Forecast, method=method).invoke("Rain?"), Forecast
        )
    model = connect(reciter("qwen", CALL)).bind_tools([add])
    first, *rest = model.stream("2 + 3?")
    for reply in (model.invoke("2 + 3?"), sum(rest, first)):
        assert [(call["name"], call["args"]) for call in reply.tool_calls] == [
            ("add", {"a": 2, "b": 3})
        ]
        result = tool(add).invoke(reply.tool_calls[0])
        assert model.invoke(["2 + 3?", reply, result]).tool_calls


def test_llamaindex(reciter, fixtures):
    from llama_index.core import Document, PromptTemplate, VectorStoreIndex
    from llama_index.core.tools import FunctionTool
    from llama_index.embeddings.openai_like import OpenAILikeEmbedding
    from llama_index.llms.openai_like import OpenAILike

    server = reciter("qwen", CALL, "-m", fixtures / "embedder", "--name", "e", "--truncate")
    address = {"api_base": server.url, "api_key": "none"}
    llm = OpenAILike(model="m", is_chat_model=True, is_function_calling_model=True, **address)
    assert llm.predict_and_call([FunctionTool.from_defaults(add)], "2 + 3?").response == "5"
    assert isinstance(llm.structured_predict(Forecast, PromptTemplate("Rain?")), Forecast)
    # Its chunks are far longer than this model's context.
    documents = [Document(text="the dog bit the man. " * 400), Document(text="the bank")]
    embedder = OpenAILikeEmbedding(model_name="e", **address)
    index = VectorStoreIndex.from_documents(documents, embed_model=embedder)
    answer = index.as_query_engine(llm=llm, similarity_top_k=1).query("the bank")
    assert (answer.source_nodes[0].text, answer.response) == ("the bank", "".join(CALL))


@pytest.mark.models
def test_the_example_retrieves_reranks_and_answers_through_one_server(serve):
    server = serve(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        *("-m", "sentence-transformers/all-MiniLM-L6-v2", "--name", "embedder"),
        *("-m", "cross-encoder/ms-marco-MiniLM-L6-v2", "--name", "reranker"),
    )
    command = [sys.executable, EXAMPLE, "--url", server.url, "--chat-model", "m"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    answer, source = printed.splitlines()
    assert "1932" in answer
    assert "Sydney Harbour Bridge" in source
