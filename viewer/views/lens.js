// What the model would say if it stopped at each layer.
/** @import {App} from "viewer/app.js" */
import { orMessage } from "viewer/app.js";
import { clamp, range } from "viewer/arrays.js";
import { shareScale } from "viewer/colour.js";
import { controls, menu } from "viewer/controls.js";
import { introduction } from "viewer/dom.js";
import { figure } from "viewer/figure.js";
import { heatMap } from "viewer/heatmap.js";
import { SavedSource } from "viewer/source.js";
import { exact, joinCharacters, quoted, shown } from "viewer/text.js";

/** As kLensPage in src/fronts/view/experiments.h. */
const PAGE = 32;
const ENDS = ["start", "end"];
/** @type {Partial<Record<string, string>>} */
const GUESSED = {
  "masked-token": "the token in its own place",
  labels: "the text’s label",
  "token-labels": "its own label",
};

/** @type {(app: App, tokens: string[], page: number) => Promise<HTMLElement[]>} */
async function lensFigure(app, tokens, page) {
  const { positions, guesses } = await app.askOfText("lens", { page });
  const stages = range(guesses.length).map((stage) => (stage === 0 ? "lookup" : String(stage - 1)));
  const output = app.about.model?.output ?? "";
  const isSpan = output === "answer-span";
  /** @param {number} row */
  const place = (row) =>
    isSpan ? `The ${ENDS[row]}` : `At ${quoted(tokens[positions[row]])} (${positions[row]})`;
  /** @type {(row: number, stage: number) => string} */
  const describe = (row, stage) =>
    [
      `${place(row)}, after ${stage === 0 ? "the lookup" : `layer ${stage - 1}`}`,
      ...guesses[stage][row].map(({ token, prob }) => `${quoted(token)}: ${exact(prob)}`),
    ].join("\n");
  const cells = isSpan
    ? "Each cell is the token of the context at which the answer most likely starts, or ends."
    : `Each row is a token of the text, and each cell its best guess at ${GUESSED[output] ?? "the token after it"}.`;
  const note = `${cells} The last column is the model’s real answer.`;
  const rows = isSpan
    ? { title: "answer", labels: ENDS }
    : { title: "token", labels: positions.map((position) => shown(tokens[position])) };
  return [
    figure("lens", "The best guess after each layer", note, (width) =>
      heatMap(
        {
          name: "lens",
          rows,
          cols: { title: "layer", labels: stages },
          values: positions.flatMap((_, row) => guesses.map((stage) => stage[row][0].prob)),
          scale: shareScale("the guess’s probability"),
          describe,
          cellText: (row, stage) => shown(guesses[stage][row][0].token),
          cellWidths: [62, 120],
          cellHeight: 26,
        },
        width,
      ),
    ),
  ];
}

/** @param {App} app */
export async function lensView(app) {
  const { tokens } = await app.askOfText("study");
  const isOfText = ["labels", "answer-span"].includes(app.about.model?.output ?? "");
  const all = isOfText ? 1 : Math.ceil(tokens.length / PAGE);
  const saved = app.source instanceof SavedSource && app.source.saved;
  const pages = saved ? Math.min(all, saved.filter(({ name }) => name === "lens").length) : all;
  const page = clamp(Math.floor(app.state.page), 0, pages - 1);
  /** @type {[number, string][]} */
  const choices = range(pages).map((i) => [
    i,
    `${i * PAGE} to ${Math.min((i + 1) * PAGE, tokens.length) - 1}`,
  ]);
  return [
    ...introduction(
      "Watch a guess take shape",
      "The model turns only its last layer’s vectors into words. The logit lens does the same to every layer’s, to show when the model makes up its mind.",
    ),
    pages > 1 && controls(menu("Positions", choices, page, (chosen) => app.set({ page: chosen }))),
    ...(await orMessage(() => lensFigure(app, joinCharacters(tokens), page))),
  ];
}
