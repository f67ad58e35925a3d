// The steps outside a block: the lookup, the layers in turn, and the prediction.
/** @import {Guess} from "viewer/answers.js" */
/** @import {Cell} from "viewer/charts.js" */
/** @import {TokenTrace} from "viewer/trace.js" */
/** @import {Step} from "viewer/views/steps.js" */
import { unpack } from "viewer/arrays.js";
import { strips, table } from "viewer/charts.js";
import { brief, exact, named, percent, quoted, shown } from "viewer/text.js";
import { capNote, numberCell } from "viewer/views/step_text.js";

/** @type {(trace: TokenTrace) => Step} */
export function lookupStep({ focus: { queries, query }, stack, model }) {
  const place = unpack(stack.place);
  const scaled =
    model.embedding_scale === 1 ? "" : ` It is shown times ${brief(model.embedding_scale)}.`;
  const order = place.length
    ? "A vector for its position is added."
    : model.positions.includes("rotary")
      ? "Its position comes in later, when each head rotates its query and key (RoPE)."
      : "Nothing in it says where the token stands.";
  const type = model.token_types ? " So is one that says which text of a pair it is in." : "";
  const norm = model.embedding_norm ? " The sum is normalised: scaled to a standard size." : "";
  return {
    name: "lookup",
    title: "Look it up",
    note: `${named(queries[query])} is token ${stack.id}. Its row of the lookup table, its embedding, is the same in every text.${scaled} ${order}${type}${norm}`,
    draw: (width) =>
      strips(
        [
          ["token vector", unpack(stack.lookup)],
          [`+ vector for position ${query}`, place],
          ["+ vector for its text of a pair", unpack(stack.type)],
          ["→ what the first layer reads", unpack(stack.start)],
        ],
        width,
        2,
      ),
  };
}

/** @type {(guess: Guess) => Cell[]} */
function guessCells({ token, prob }) {
  const tip = `${quoted(token)}: ${exact(prob)}`;
  return [
    { text: shown(token), tip },
    { text: percent(prob), share: prob, tip },
  ];
}

/** @type {(trace: TokenTrace) => Step[]} */
export function stackSteps({ focus, stack: { cosines, guesses }, model, facts }) {
  const layers = cosines.map((cosine, layer) => [
    { text: String(layer), style: layer === focus.layer ? "chosen number" : "number" },
    { ...numberCell("cosine with the lookup vector", cosine), share: guesses ? undefined : cosine },
    ...(guesses ? guessCells(guesses[layer][0]) : []),
  ]);
  const titles = ["layer", "cosine", ...(guesses ? ["guess", ""] : [])];
  /** @type {Step} */
  const climb = {
    name: "stack",
    title: "Up the stack",
    note: `Every layer repeats the steps after the lookup, with its own matrices. The cosine says how like its lookup vector the token still is${guesses ? ", and the guess what the model would say if it stopped there" : ""}.`,
    draw: (width) => table(titles, layers, width, layers.length > 16 ? 17 : 22),
  };
  if (!guesses) return [climb];

  const token = named(focus.queries[focus.query]);
  const title =
    {
      labels: "The text’s label",
      "token-labels": `The label of ${token}`,
      "masked-token": `What belongs in place of ${token}`,
    }[model.output] ?? `What comes after ${token}`;
  const normed = facts.final_norm ? " is normalised, and" : "";
  const note = `The last vector${normed} gets a score, or logit, for every ${model.output.endsWith("labels") ? "label" : "token in the vocabulary"}.${capNote("logit", model.logit_cap)} One more softmax turns the logits into probabilities.`;
  const last = guesses[guesses.length - 1].map(guessCells);
  return [climb, { name: "guesses", title, note, draw: (width) => table([], last, width) }];
}
