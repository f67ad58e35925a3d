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

/** @type {(app: App, tokens: string[], page: number) => Promise<HTMLElement[]>} */
async function lensFigure(app, tokens, page) {
  const { positions, guesses } = await app.askOfText("lens", { page });
  const stages = range(guesses.length).map((stage) => (stage === 0 ? "lookup" : String(stage - 1)));
  /** @type {(row: number, stage: number) => string} */
  const describe = (row, stage) =>
    [
      `At ${quoted(tokens[positions[row]])} (${positions[row]}), after ${stage === 0 ? "the lookup" : `layer ${stage - 1}`}`,
      ...guesses[stage][row].map(({ token, prob }) => `${quoted(token)}: ${exact(prob)}`),
    ].join("\n");
  const guessed =
    { "masked-token": "the token in its own place", labels: "the text’s label" }[
      app.about.model?.output ?? ""
    ] ?? "the token after it";
  const note = `Each row is a token of the text, and each cell its best guess at ${guessed}. The last column is the model’s real answer.`;
  return [
    figure("lens", "The best guess after each layer", note, (width) =>
      heatMap(
        {
          name: "lens",
          rows: { title: "token", labels: positions.map((position) => shown(tokens[position])) },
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
  const all = app.about.model?.output === "labels" ? 1 : Math.ceil(tokens.length / PAGE);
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
