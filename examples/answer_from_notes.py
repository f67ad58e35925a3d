"""Answers a question from some notes: retrieval, reranking and chat, all through one server.

    clearhead serve -m HuggingFaceTB/SmolLM2-360M-Instruct --name chat \
        -m sentence-transformers/all-MiniLM-L6-v2 --name embedder \
        -m cross-encoder/ms-marco-MiniLM-L6-v2 --name reranker
    pip install openai numpy
    python answer_from_notes.py "When did the bridge in Sydney open?"
"""

import argparse

import numpy as np
from openai import OpenAI
from pydantic import BaseModel, Field

NOTES = [
    "The Golden Gate Bridge in San Francisco opened in 1937.",
    "The Sydney Opera House opened in 1973, after fourteen years of building.",
    "The Sydney Harbour Bridge opened in 1932.",
    "Tower Bridge crosses the Thames, and was finished in 1894.",
    "The Nile flows north, into the Mediterranean Sea.",
    "Honey bees tell each other where flowers are by dancing.",
]


class Reply(BaseModel):
    answer: str = Field(min_length=1, max_length=200)


def retrieve(client: OpenAI, question: str, count: int) -> list[str]:
    """The notes whose vectors are nearest to the question's."""
    data = client.embeddings.create(model="embedder", input=[question, *NOTES]).data
    vectors = np.array([item.embedding for item in data])
    return [NOTES[i] for i in np.argsort(-vectors[1:] @ vectors[0])[:count]]


def pick_best(client: OpenAI, question: str, notes: list[str]) -> str:
    """A reranker reads the question with each note, which is slower and more exact."""
    body = {"model": "reranker", "query": question, "documents": notes, "top_n": 1}
    results = client.post("/rerank", body=body, cast_to=dict[str, object])["results"]
    assert isinstance(results, list)
    return str(results[0]["document"]["text"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="?", default="When did the bridge in Sydney open?")
    parser.add_argument("--url", default="http://127.0.0.1:8000/v1")
    parser.add_argument("--chat-model", default="chat")
    args = parser.parse_args()

    client = OpenAI(base_url=args.url, api_key="none")
    note = pick_best(client, args.question, retrieve(client, args.question, 3))
    completion = client.chat.completions.parse(
        model=args.chat_model,
        messages=[{"role": "user", "content": f"{note}\n\n{args.question} Answer in JSON."}],
        response_format=Reply,
        temperature=0,
    )
    reply = completion.choices[0].message.parsed
    assert reply is not None
    print(reply.answer)
    print("Source:", note)


if __name__ == "__main__":
    main()
