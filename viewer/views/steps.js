// One token's way from its lookup vector to the model's guess, with the numbers at each stage.
/** @import {Answers} from "viewer/answers.js" */
/** @import {KeyStep, ModelFacts} from "viewer/trace_answers.js" */
/** @import {App} from "viewer/app.js" */
/** @import {Cell} from "viewer/charts.js" */
/** @import {Focus} from "viewer/focus.js" */
import { unpack } from "viewer/arrays.js";
import { strips, table } from "viewer/charts.js";
import { cards, html, introduction } from "viewer/dom.js";
import { figure } from "viewer/figure.js";
import { cutNotice, findFocus, headControls, tokenPicker } from "viewer/focus.js";
import { SavedSource } from "viewer/source.js";
import { exact, named, percent, quoted, rounded, shown } from "viewer/text.js";

/** @type {(name: string, value: number) => Cell} */
const numberCell = (name, value) => ({
  text: rounded(value, Math.abs(value) < 100 ? 2 : 0),
  tip: `${name}: ${exact(value)}`,
  style: "number",
});

/** @type {(name: string, value?: number | null) => Cell | null} */
const optionalCell = (name, value) => (typeof value === "number" ? numberCell(name, value) : null);

/** @type {(what: string, cap: number) => string} */
function capNote(what, cap) {
  if (!cap) return "";
  const limit = Number(cap.toPrecision(3));
  return ` A soft cap, ${limit} · tanh(x / ${limit}), keeps each ${what} between −${limit} and ${limit}.`;
}

/** @type {(focus: Focus, stack: Answers["stack"], model: ModelFacts) => HTMLElement} */
function lookupFigure({ queries, query }, stack, model) {
  const place = unpack(stack.place);
  const order = place.length
    ? "A vector for its position is added."
    : model.positions.includes("rotary")
      ? "Its position comes in later, when each head rotates its query and key (RoPE)."
      : "Nothing in it says where the token stands.";
  const type = model.token_types ? " So is one that says which text of a pair it is in." : "";
  const norm = model.embedding_norm ? " The sum is normalised: scaled to a standard size." : "";
  const note = `${named(queries[query])} is token ${stack.id}. Its row of the lookup table is the same in every text. ${order}${type}${norm}`;
  return figure("lookup", "1. Look it up", note, (width) =>
    strips(
      [
        ["token vector", unpack(stack.lookup)],
        [`+ vector for position ${query}`, place],
        ["→ what the first layer reads", unpack(stack.start)],
      ],
      width,
      2,
    ),
  );
}

/** @type {(focus: Focus, head: Answers["head"], model: ModelFacts) => HTMLElement[]} */
function headFigures({ kind, layer, stack, queries, keys, query }, head, model) {
  /** @type {(step: KeyStep) => Cell} */
  const token = ({ position, score }) => ({
    text: shown(keys[position]),
    tip: `${quoted(keys[position])}, position ${position}`,
    style: position === query && kind !== "cross" ? "chosen" : score === null ? "soft" : undefined,
  });
  /** @type {(step: KeyStep) => Cell} */
  const weight = (step) => ({
    text: rounded(step.weight, 3),
    tip: `weight: ${exact(step.weight)}`,
    share: step.weight,
  });
  const others = keys.length - head.keys.length;
  const rest = others
    ? ` The ${others} keys not shown share a weight of ${rounded(head.rest, 3)}.`
    : "";

  const compared = [
    [
      { text: "query", style: "chosen" },
      { text: `query of ${quoted(queries[query])}`, vector: unpack(head.query) },
      null,
    ],
    ...head.keys.map((step) => [
      token(step),
      { text: `key of ${quoted(keys[step.position])}`, vector: unpack(step.key) },
      numberCell("query · key", step.dot),
    ]),
  ];
  const scoreTitles = [
    "",
    "q · k",
    `× ${Number(head.scale.toPrecision(3))}`,
    ...(head.cap ? ["cap"] : []),
    ...(head.biased ? ["bias"] : []),
    stack.causal ? "mask" : "score",
    "softmax",
  ];
  const scored = head.keys.map((step) => [
    token(step),
    numberCell("query · key", step.dot),
    numberCell("scaled", step.scaled),
    ...(head.cap ? [optionalCell("capped", step.capped)] : []),
    ...(head.biased ? [optionalCell("bias for the distance", step.bias)] : []),
    step.score === null
      ? { text: "−∞", tip: "masked", style: "soft number" }
      : numberCell("score", step.score),
    weight(step),
  ]);
  const blended = [
    ...head.keys
      .filter((step) => step.score !== null)
      .map((step) => [
        token(step),
        { ...weight(step), share: undefined, style: "number" },
        { text: `value of ${quoted(keys[step.position])}`, vector: unpack(step.value) },
      ]),
    [
      { text: "sum", style: "chosen" },
      null,
      { text: "the weighted sum of the values", vector: unpack(head.blend) },
    ],
  ];

  const rotated = head.rotary ? " Both are shown after their rotation by position (RoPE)." : "";
  const dim = unpack(head.query).length;
  const isUsual = Math.abs(head.scale * Math.sqrt(dim) - 1) < 1e-4;
  const scaling =
    head.scale === 1
      ? "This model does not scale the products."
      : `Scaling by ${Number(head.scale.toPrecision(3))}${isUsual ? `, which is 1/√${dim},` : ""} keeps the products moderate.`;
  const bias = head.biased ? " A learned bias for the distance is added." : "";
  const beyond = model.windows[layer] ? `, and all but the latest ${model.windows[layer]}` : "";
  const read = model.norm_before ? "normalised vector" : "vector";
  const mask = stack.causal ? ` The mask hides later tokens${beyond}.` : " Nothing is masked.";
  return [
    figure(
      "keys",
      "2. Compare its query with each key",
      `Three learned matrices project each token’s ${read} into a query, a key and a value. The query says what this token is looking for, and a key what each token offers. Their dot product is large when they agree.${rotated}`,
      (width) => table(["", "vector", "q · k"], compared, width),
    ),
    figure(
      "softmax",
      `3. Scale, ${head.cap ? "cap, " : ""}mask, softmax`,
      `${scaling}${capNote("score", head.cap)}${bias}${mask} Softmax turns the scores into weights that add up to 1.${rest}`,
      (width) => table(scoreTitles, scored, width),
    ),
    figure(
      "values",
      "4. Blend the values",
      "A token’s value is what it hands over. The head’s result is the sum of the values, each times its weight.",
      (width) => table(["", "weight", "value"], blended, width),
    ),
  ];
}

/** @type {(focus: Focus, head: Answers["head"], block: Answers["block"], model: ModelFacts) => HTMLElement[]} */
function blockFigures(focus, head, block, model) {
  const joined = unpack(block.joined);
  const share = unpack(head.blend).length / joined.length;
  const normed = model.norm_after ? ", normalised" : "";
  const normedOutput = model.output_norm ? ", normalised" : "";
  const added = model.output_norm ? "normalised, and then added" : "added";
  const between =
    focus.kind === "decoder" && model.kind === "encoder-decoder"
      ? " Cross-attention runs between steps 5 and 6."
      : "";
  const beside = model.parallel
    ? " In this model it reads the layer’s input, side by side with attention."
    : "";
  return [
    figure(
      "joined",
      "5. Join the heads, and add",
      `All heads’ results are concatenated, and the output projection mixes them. The result is ${added} to the token’s running vector, the residual stream.`,
      (width) =>
        strips(
          [
            [
              `all heads, with head ${focus.head} framed`,
              joined,
              [focus.head * share, (focus.head + 1) * share],
            ],
            [`→ projected${normedOutput}`, unpack(block.written)],
            ["+ the residual stream so far", unpack(block.input)],
            [`= after attention${normed}`, unpack(block.attended)],
          ],
          width,
        ),
    ),
    figure(
      "network",
      "6. Feed forward, and add",
      `The MLP works on each token alone. It projects the ${model.norm_before ? "normalised " : ""}vector up to a hidden layer, applies the activation${model.gated ? ", multiplies by a second projection (gating)" : ""}, and projects back down. That too is ${added}.${between}${beside}`,
      (width) =>
        strips(
          [
            ["the hidden layer", unpack(block.hidden)],
            [`→ projected down${normedOutput}`, unpack(block.fed)],
            [`= the output of layer ${focus.layer}${normed}`, unpack(block.output)],
          ],
          width,
        ),
    ),
  ];
}

/** @type {(focus: Focus, stack: Answers["stack"], model: ModelFacts) => HTMLElement[]} */
function stackFigures(focus, { cosines, guesses }, model) {
  /** @type {(guess: {token: string, prob: number}) => Cell[]} */
  const guessCells = ({ token, prob }) => {
    const tip = `${quoted(token)}: ${exact(prob)}`;
    return [
      { text: shown(token), tip },
      { text: percent(prob), share: prob, tip },
    ];
  };
  const layers = cosines.map((cosine, layer) => [
    { text: String(layer), style: layer === focus.layer ? "chosen number" : "number" },
    guesses
      ? numberCell("cosine with the lookup vector", cosine)
      : { ...numberCell("cosine with the lookup vector", cosine), share: cosine },
    ...(guesses ? guessCells(guesses[layer][0]) : []),
  ]);
  const note = `Every layer repeats steps 2 to 6. The cosine says how like its lookup vector the token still is${guesses ? ", and the guess what the model would say if it stopped there" : ""}.`;
  const climb = figure("stack", "7. Up the stack", note, (width) =>
    table(
      ["layer", "cosine", ...(guesses ? ["guess", ""] : [])],
      layers,
      width,
      layers.length > 16 ? 17 : 22,
    ),
  );
  if (!guesses) return [climb];
  const token = named(focus.queries[focus.query]);
  const subject =
    { labels: "The text’s label", "masked-token": `What belongs in place of ${token}` }[
      model.output
    ] ?? `What comes after ${token}`;
  const last = guesses[guesses.length - 1].map(guessCells);
  const how = `The last vector gets a score, or logit, for every ${model.output === "labels" ? "label" : "token in the vocabulary"}.${capNote("logit", model.logit_cap)} One more softmax turns the logits into probabilities.`;
  return [climb, figure("guesses", `8. ${subject}`, how, (width) => table([], last, width))];
}

/** @param {App} app */
export async function stepsView(app) {
  const focus = await findFocus(app);
  const model = /** @type {ModelFacts} */ (app.about.model);
  const { kind, layer } = focus;
  if (app.source instanceof SavedSource) {
    const followed = app.source.saved.find(
      ({ name, question }) => name === "stack" && question.kind === kind,
    );
    focus.query = Number(followed?.question.query);
  }
  const { query } = focus;
  const [stack, block, head] = await Promise.all([
    app.askOfText("stack", { kind, query }),
    app.askOfText("block", { kind, query, layer }),
    app.askOfText("head", { kind, query, layer, head: focus.head }),
  ]);
  return [
    ...introduction(
      `One token, step by step: ${named(focus.queries[query])}`,
      "These are the numbers that the model computed for one token, in one head of one layer. A coloured strip is a vector; point at it, or at any number, for the exact value.",
    ),
    cutNotice(focus),
    headControls(app, focus),
    app.source.live
      ? tokenPicker("Tokens", focus.queries, query, (position) => app.set({ query: position }))
      : html(
          "p",
          {},
          `A saved page follows one token, here the one at position ${query}. The live viewer follows any.`,
        ),
    cards(
      lookupFigure(focus, stack, model),
      headFigures(focus, head, model),
      blockFigures(focus, head, block, model),
      stackFigures(focus, stack, model),
    ),
  ];
}
