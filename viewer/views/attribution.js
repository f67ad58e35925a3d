// Which tokens of the text mattered to an answer, by the gradients at their vectors.
/** @import {Answers} from "viewer/answers.js" */
/** @import {App} from "viewer/app.js" */
import { orMessage } from "viewer/app.js";
import { clamp, range } from "viewer/arrays.js";
import { table } from "viewer/charts.js";
import { controls, form, menu } from "viewer/controls.js";
import { cards, html, introduction } from "viewer/dom.js";
import { figure } from "viewer/figure.js";
import { tokenPicker } from "viewer/focus.js";
import { SavedSource } from "viewer/source.js";
import { exact, joinCharacters, quoted, rounded, shown } from "viewer/text.js";

/** @type {[string, string][]} */
const METHODS = [
  ["gradient", "gradient × input"],
  ["integrated", "integrated gradients"],
];
const MOST_LISTED = 64;

/** @type {(name: string, title: string, note: string, pieces: string[], scores: number[], largest: number) => HTMLElement} */
function scoreFigure(name, title, note, pieces, scores, largest) {
  const tokens = joinCharacters(pieces);
  const listed = range(scores.length)
    .sort((a, b) => Math.abs(scores[b]) - Math.abs(scores[a]))
    .slice(0, MOST_LISTED)
    .sort((a, b) => a - b);
  // A confident answer's gradients are tiny.
  const places = clamp(1 - Math.floor(Math.log10(largest)), 3, 8);
  const rows = listed.map((i) => {
    const tip = `${quoted(tokens[i])}, position ${i}\nscore ${exact(scores[i])}`;
    const style = scores[i] < 0 ? "against" : "for";
    return [
      { text: String(i), style: "soft number" },
      { text: shown(tokens[i]) },
      { text: rounded(scores[i], places), share: Math.abs(scores[i]) / largest, style, tip },
    ];
  });
  const cut = listed.length < scores.length ? ` These are the ${MOST_LISTED} largest.` : "";
  return figure(name, title, note + cut, (width) => table(["", "token", "score"], rows, width));
}

/** @type {(result: Answers["attribution"], place: string, writes: boolean) => HTMLElement[]} */
function attributionFigures(result, place, writes) {
  const all = [...result.source_scores, ...result.scores];
  const largest = Math.max(...all.map(Math.abs), Number.MIN_VALUE);
  const sum = all.reduce((a, b) => a + b);
  const how =
    result.baseline === null
      ? "A score says how fast that would rise if the token’s vector grew. It is quick, but sees only small changes."
      : `With a neutral vector in each token’s place it is ${rounded(result.baseline)}. The scores share out the difference, ${rounded(result.metric - result.baseline)}, and add up to ${rounded(sum)}.`;
  const note = `Its ${result.measure} is ${rounded(result.metric)}. ${how}`;
  const title = `What leads to ${quoted(result.answer)}${place}`;
  if (result.source_scores.length === 0)
    return [scoreFigure("attribution", title, note, result.tokens, result.scores, largest)];
  const [second, own] = writes
    ? ["And in the output", "The output so far counts too. Later tokens cannot."]
    : ["And in the decoder", "The decoder reads the text too, one position later."];
  return [
    cards(
      scoreFigure("attribution", title, note, result.source_tokens, result.source_scores, largest),
      scoreFigure("output", second, own, result.tokens, result.scores, largest),
    ),
  ];
}

/** @param {App} app */
export async function attributionView(app) {
  const { source, state } = app;
  const tokens = joinCharacters((await app.askOfText("study")).tokens);
  const saved =
    source instanceof SavedSource && source.saved.find(({ name }) => name === "attribution");
  const { kind, output } = app.about.model ?? {};
  // A classifier that is sure has a flat output, where one gradient can point the wrong way.
  const integrates = output === "labels" && kind !== "encoder-decoder" && tokens.length <= 64;
  const wanted = state.method || (integrates ? "integrated" : "gradient");
  const method = !saved && wanted === "integrated" ? "integrated" : "gradient";
  const chosen = clamp(state.query < 0 ? Infinity : Math.floor(state.query), 0, tokens.length - 1);
  const query = saved ? saved.question.query : chosen;
  const writes = kind === "encoder-decoder" && output !== "labels";
  const tags = output === "token-labels";
  const place = tags ? ` at ${quoted(tokens[Number(query)])}` : "";
  const choices = [
    form(app, [{ name: "explained", title: "Answer to explain", hint: "the likeliest" }]),
    controls(menu("Method", METHODS, method, (name) => app.set({ method: name }))),
    (writes || tags) &&
      tokenPicker(tags ? "Label of" : "After", tokens, chosen, (position) =>
        app.set({ query: position }),
      ),
  ];
  const ask = () => app.askOfText("attribution", { method, query, answer: app.input("explained") });
  return [
    ...introduction(
      "Which tokens mattered?",
      "The backward pass gives the gradient: how the answer would change with every number that went in. Summed over a token’s vector, that is the token’s score: a bar to the right speaks for the answer, and one to the left against it.",
    ),
    ...(saved
      ? [
          html(
            "p",
            {},
            "This is gradient × input, a rough guide. The live viewer has integrated gradients too, and any answer.",
          ),
        ]
      : choices),
    ...(await orMessage(async () => attributionFigures(await ask(), place, writes))),
  ];
}
