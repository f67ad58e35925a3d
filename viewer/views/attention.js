// Where each token looks: as lines, as a grid, and in every head at once.
/** @import {App} from "viewer/app.js" */
/** @import {Focus} from "viewer/focus.js" */
import { unpackPattern } from "viewer/arrays.js";
import { shareScale } from "viewer/colour.js";
import { html, introduction } from "viewer/dom.js";
import { figure } from "viewer/figure.js";
import { cutNotice, findFocus, headControls, tokenPicker } from "viewer/focus.js";
import { heatMap } from "viewer/heatmap.js";
import { exact, named, quoted, shown, twoSidedMask } from "viewer/text.js";
import { drawLines } from "viewer/views/lines.js";
import { overviewFigure } from "viewer/views/overview.js";

/** @type {Record<string, string>} */
const EXPLANATIONS = {
  decoder:
    "Each token gathers meaning from itself and the tokens before it, sharing out weights that add up to 1. Pick a token, then try other heads: each has learned to look for something different, and many rest on the first token when they find nothing.",
  encoder:
    "Each token gathers meaning from the whole text, sharing out weights that add up to 1. Pick a token, then try other heads: each has learned to look for something different, and many rest on a special token when they find nothing.",
  cross:
    "To write its next token, the output looks back at the source, sharing out weights that add up to 1. Pick an output token to see which source words it reads as it chooses the one that follows.",
};

/** @type {(app: App, focus: Focus, weights: Float32Array) => HTMLElement} */
export function gridFigure(app, { stack, layer, head, query, key, queries, keys }, weights) {
  /** @type {(row: number, col: number) => string} */
  const describe = (row, col) => {
    const weight = weights[row * keys.length + col];
    const absent = stack.causal && col > row ? "masked: it comes later" : "not kept";
    return `${quoted(queries[row])} (${row}) → ${quoted(keys[col])} (${col})\n${Number.isNaN(weight) ? absent : `weight ${exact(weight)}`}`;
  };
  const window = app.about.model?.windows[layer];
  const beyond = window ? ` In this layer it sees only the latest ${window}.` : "";
  const note = `A row for each token that looks. ${stack.causal ? `The empty triangle is the mask: no token sees a later one.${beyond}` : twoSidedMask(window)}`;
  return figure("grid", `All of head ${layer}.${head}`, note, (width) =>
    heatMap(
      {
        name: "grid",
        rows: { title: "query", labels: queries.map(shown), tokens: true },
        cols: { title: "key", labels: keys.map(shown), tokens: true },
        values: weights,
        scale: shareScale("attention weight"),
        describe,
        marked: [query, key],
        onPick: (row, col) => app.set({ query: row, key: col }),
      },
      width,
    ),
  );
}

/** @type {(app: App, focus: Focus, weights: Float32Array) => HTMLElement} */
export function linesFigure(app, focus, weights) {
  const { query, queries, keys } = focus;
  const note = weights.subarray(query * keys.length, (query + 1) * keys.length).every(Number.isNaN)
    ? "The run did not keep this token’s weights in this head."
    : "The thicker the line, the more weight.";
  return figure("lines", `Where ${named(queries[query])} looks`, note, (width) =>
    drawLines(app, focus, weights, width),
  );
}

/** @param {App} app */
export async function attentionView(app) {
  const focus = await findFocus(app);
  const { kind, layer, head, query, key, queries, keys } = focus;
  const [pattern, overview] = await Promise.allSettled([
    app.askOfText("pattern", { kind, layer, head }),
    overviewFigure(app, focus),
  ]);
  if (overview.status === "rejected") throw overview.reason;
  if (pattern.status === "rejected" && app.source.live) throw pattern.reason;
  // A run may have kept different heads in different layers.
  const weights =
    pattern.status === "fulfilled"
      ? unpackPattern(pattern.value, focus.stack)
      : new Float32Array(queries.length * keys.length).fill(NaN);

  const row = weights.subarray(query * keys.length, (query + 1) * keys.length);
  const shading = { weights: row, scale: shareScale("") };
  const pickQuery = (/** @type {number} */ position) => app.set({ query: position });
  const pickers =
    kind === "cross"
      ? [
          tokenPicker("Output", queries, query, pickQuery),
          tokenPicker("Source", keys, key, (position) => app.set({ key: position }), shading),
        ]
      : [tokenPicker("Tokens", queries, query, pickQuery, shading)];
  return [
    ...introduction("Who looks at whom", EXPLANATIONS[kind]),
    cutNotice(focus),
    headControls(app, focus),
    ...pickers,
    html(
      "div",
      { class: "cards attention" },
      linesFigure(app, focus, weights),
      gridFigure(app, focus, weights),
      overview.value,
    ),
  ];
}
