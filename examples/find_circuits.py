"""Finds GPT-2's best-known heads from the model's own numbers.

The indirect-object circuit is from Wang et al. 2022, "Interpretability in the Wild".
"""

import itertools

import numpy as np
import numpy.typing as npt

import clearhead

NAMES = [(" John", " Mary"), (" Tom", " James"), (" Dan", " Sid"), (" Martin", " Amy")]
SENTENCES = [
    "When{0} and{1} went to the shops,{2} gave the bag to",
    "When{0} and{1} went to the park,{2} gave the ball to",
]


def top_heads(scores: npt.NDArray[np.floating], count: int) -> str:
    best = np.argsort(-scores, axis=None)[:count]
    return " ".join("{}.{}".format(*divmod(int(i), scores.shape[1])) for i in best)


def main() -> None:
    model = clearhead.load("openai-community/gpt2", bos=True)

    text = "After John and Mary went to the store, John gave a bottle of milk to"
    guesses = model.predict(text, top=3).predictions[0].candidates
    print("next token:", ", ".join(f"{guess.token.strip()} {guess.prob:.2%}" for guess in guesses))

    # In each corrupt prompt the other person gives, so the right answer flips.
    cases = [
        (sentence.format(*pair, giver), sentence.format(*pair, taker), taker, giver)
        for sentence, pair in itertools.product(SENTENCES, NAMES)
        for giver, taker in (pair, pair[::-1])
    ]
    clean, corrupt, answers, foils = zip(*cases, strict=True)
    patched = model.patch(clean, corrupt, answer=answers, foil=foils, site="head")
    recovered = patched.mean().recovered
    assert recovered is not None
    print(f"logit difference: {np.asarray(patched.clean)[0]:.3f}")

    # Name movers write the answer straight into the logits.
    shares = [model.lens(c, answer=a, foil=f).direct for c, _, a, f in cases]
    direct = np.mean([share.heads for share in shares if share], axis=0)
    print("name movers:", top_heads(direct, 3))
    print("negative name movers:", top_heads(-recovered, 2))

    # S-inhibition heads matter without writing the answer: from the end they look at the giver.
    on_giver = []
    for prompt, _, _, giver in cases:
        attention = model.attend(prompt)
        assert attention.weights is not None
        second = max(i for i, token in enumerate(attention.tokens) if token == giver)
        on_giver.append(attention.weights[:, :, -1, second])
    print("S-inhibition:", top_heads(recovered * np.mean(on_giver, axis=0), 4))

    scores = model.heads()
    print("induction:", top_heads(scores.induction, 5))
    print("duplicate token:", top_heads(scores.duplicate_token, 3))
    print("previous token:", top_heads(model.heads(clean[0]).previous_token, 2))


if __name__ == "__main__":
    main()
