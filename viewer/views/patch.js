// Which parts of the model carry an answer: one activation at a time, from one run into another.
/** @import {App} from "viewer/app.js" */
import { orMessage } from "viewer/app.js";
import { range, usualSize } from "viewer/arrays.js";
import { table } from "viewer/charts.js";
import { signedScale } from "viewer/colour.js";
import { controls, form, menu } from "viewer/controls.js";
import { cards, introduction } from "viewer/dom.js";
import { figure } from "viewer/figure.js";
import { heatMap } from "viewer/heatmap.js";
import { exact, joinCharacters, quoted, rounded, shown } from "viewer/text.js";

/** @type {Record<string, string>} */
const SITES = {
  head: "each head",
  resid: "the residual stream",
  mlp: "the feed-forward output",
  "cross.head": "each cross-attention head",
  "encoder.head": "each encoder head",
  "encoder.resid": "the encoder’s stream",
  "encoder.mlp": "the encoder’s feed-forward",
};
const LISTED = 10;

/** @type {(app: App, site: string) => Promise<HTMLElement[]>} */
async function patchFigures(app, site) {
  const [clean, corrupt, shared, answer, foil] = /** @type {const} */ ([
    "clean",
    "corrupt",
    "shared",
    "answer",
    "foil",
  ]).map((name) => app.input(name));
  const result = await app.ask("patch", { clean, corrupt, shared, answer, foil, site });
  const { effects, by } = result;
  const tokens = joinCharacters(result.tokens);
  const cols = effects[0].length;
  const recovered = result.recovered.flat().map((share) => share ?? NaN);
  const isWords =
    app.about.model?.output === "answer-span" && !["start", "end"].includes(result.answer);
  const metric = [
    `the ${isWords ? "start logit plus the end logit" : "logit"} of ${quoted(result.answer)}`,
    result.foil === null ? "" : ` minus that of ${quoted(result.foil)}`,
    result.position === null ? "" : `, at ${quoted(tokens[result.position])} (${result.position})`,
  ].join("");
  const doubt = result.same_answer
    ? " This model gives both texts the same likeliest answer, so the shares may mean little: name an answer and a wrong one."
    : "";
  const runs = `The measure is ${metric}: ${rounded(result.clean)} in the clean run, and ${rounded(result.corrupt)} in the corrupt one${result.edited ? ", both with your edits" : ""}.${doubt}`;
  const advice =
    result.clean === result.corrupt
      ? " As those are equal, there is nothing to recover: change a word that matters."
      : "";
  /** @type {(layer: number, col: number) => string} */
  const describe = (layer, col) =>
    [
      by === "head" ? `Head ${layer}.${col}` : `Layer ${layer}, at ${quoted(tokens[col])} (${col})`,
      `measure ${exact(effects[layer][col])}`,
      `recovered ${exact(recovered[layer * cols + col])}`,
    ].join("\n");

  const map = figure("patching", `Patching ${SITES[site]}`, runs + advice, (width) =>
    heatMap(
      {
        name: "patching",
        rows: { title: "layer", labels: range(effects.length).map(String) },
        cols:
          by === "head"
            ? { title: "head", labels: range(cols).map(String) }
            : { title: "token", labels: tokens.map(shown), tokens: true },
        values: recovered,
        scale: signedScale("share recovered", usualSize([recovered], 1)),
        describe,
        cellHeight: effects.length > 16 ? 15 : 28,
        cellWidths: [0, 44],
      },
      width,
    ),
  );
  if (advice) return [map];
  const strongest = range(recovered.length)
    .sort((a, b) => Math.abs(recovered[b]) - Math.abs(recovered[a]))
    .slice(0, LISTED)
    .map((i) => {
      const [layer, col] = [Math.floor(i / cols), i % cols];
      const tip = describe(layer, col);
      return [
        { text: String(layer), style: "number" },
        {
          text: by === "head" ? String(col) : shown(tokens[col]),
          style: by === "head" ? "number" : undefined,
        },
        {
          text: rounded(recovered[i]),
          share: Math.abs(recovered[i]) / Math.max(usualSize([recovered], 1), 1),
          style: recovered[i] < 0 ? "against" : undefined,
          tip,
        },
      ];
    });
  const note =
    "At 1, this patch alone brings the clean answer back. Below 0, it works against the answer.";
  return [
    cards(
      map,
      figure("strongest", "The largest effects", note, (width) =>
        table(["layer", by === "head" ? "head" : "token", "share recovered"], strongest, width),
      ),
    ),
  ];
}

/** @param {App} app */
export async function patchView(app) {
  const sites = app.about.model?.sites ?? [];
  const site = sites.includes(app.state.site) ? app.state.site : sites[0];
  const hasPair = Boolean(app.about.opening?.shared) || app.about.model?.output === "answer-span";
  const second = /** @type {const} */ ({
    name: "shared",
    title: "Second text, after each",
    wide: true,
  });
  return [
    ...introduction(
      "Which parts carry the answer?",
      "Two texts differ in one word, and get different answers. The model reads the corrupt one again and again, each time with one activation copied in from the clean one. Where that brings the clean answer back, that part was carrying it.",
    ),
    form(app, [
      { name: "clean", title: "Clean text", wide: true },
      { name: "corrupt", title: "Corrupt text, with as many tokens", wide: true },
      ...(hasPair ? [second] : []),
      { name: "answer", title: "Answer", hint: "the likeliest" },
      { name: "foil", title: "Wrong answer", hint: "the likeliest" },
    ]),
    controls(
      menu(
        "Patch",
        sites.map((name) => [name, SITES[name]]),
        site,
        (chosen) => app.set({ site: chosen }),
      ),
    ),
    ...(await orMessage(() => patchFigures(app, site))),
  ];
}
