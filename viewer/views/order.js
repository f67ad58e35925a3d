// How word order gets in: the same words in two orders, and each kind of position's pattern.
/** @import {PositionPattern} from "viewer/answers.js" */
/** @import {App} from "viewer/app.js" */
import { orMessage } from "viewer/app.js";
import { unpack, usualSize } from "viewer/arrays.js";
import { table } from "viewer/charts.js";
import { signedScale } from "viewer/colour.js";
import { controls, form, toggle } from "viewer/controls.js";
import { cards, html, introduction } from "viewer/dom.js";
import { figure } from "viewer/figure.js";
import { heatMap } from "viewer/heatmap.js";
import { exact, joinCharacters, quoted, rounded, shown } from "viewer/text.js";

/** A cosine above this shows as 1.0000. */
const ALIKE = 0.99995;
/** @type {Record<string, {title: string, note: string, row: string, col: string, value: string}>} */
const PATTERNS = {
  sinusoidal: {
    title: "Sinusoids",
    note: "The 2017 paper adds fixed sinusoids to each token’s vector: fast ones tell neighbours apart, and slow ones distant places.",
    row: "position",
    col: "dimension",
    value: "value",
  },
  learned: {
    title: "Learned",
    note: "A vector for each position is learned like any other weight. These are this model’s, in the dimensions that vary most.",
    row: "position",
    col: "dimension",
    value: "value",
  },
  rotary: {
    title: "Rotary",
    note: "Pairs of numbers in each query and key are rotated by an angle that grows with position (RoPE), so their dot product depends on distance alone.",
    row: "position",
    col: "pair",
    value: "cosine of the angle",
  },
  relative: {
    title: "A bias for each distance",
    note: "Each head adds a learned number to a score, by how far the key lies after the query. These are this model’s.",
    row: "distance",
    col: "head",
    value: "bias",
  },
};

/** @type {(name: string, pattern: PositionPattern, isOwn: boolean) => HTMLElement} */
function patternFigure(name, { rows, cols, values: packed }, isOwn) {
  const { title, note, row, col, value } = PATTERNS[name];
  const values = unpack(packed);
  const isWave = name === "sinusoidal" || name === "rotary";
  return figure(name, isOwn ? `${title}: this model’s way` : title, note, (width) =>
    heatMap(
      {
        name,
        rows: { title: row, labels: rows.map(String) },
        cols: { title: col, labels: cols.map(String) },
        values,
        scale: signedScale(value, isWave ? 1 : usualSize([values]), !isWave),
        describe: (i, j) =>
          `${row} ${rows[i]}, ${col} ${cols[j]}\n${exact(values[i * cols.length + j])}`,
        cellHeight: 256 / rows.length,
      },
      width,
    ),
  );
}

/** @param {App} app */
async function swapFigures(app) {
  const { state } = app;
  const order = await app.ask("order", { first: app.input("first"), second: app.input("second") });
  const hasMask = order.variants.some(({ mask }) => mask);
  const mask = hasMask && state.mask;
  const { pairs } = order.variants.filter(
    (variant) => variant.positions === state.positions && variant.mask === mask,
  )[0];
  const tokens = joinCharacters(order.first);
  const switches = controls(
    toggle(app, "Positions", "positions"),
    hasMask && toggle(app, "Causal mask", "mask"),
  );
  if (pairs.length === 0)
    return [
      switches,
      html("p", {}, "These sentences share no token, so there is nothing to compare."),
    ];

  const rows = pairs.map(({ first, second, cosine, distance, change }) => [
    {
      text: shown(tokens[first]),
      tip: `${quoted(tokens[first])}, at position ${first} and then ${second}`,
    },
    { text: `the change in ${quoted(tokens[first])}`, vector: unpack(change) },
    { text: rounded(distance, 3), tip: `distance: ${exact(distance)}`, style: "number" },
    { text: rounded(cosine, 4), tip: `cosine: ${exact(cosine)}`, style: "number" },
  ]);
  // One scale for all the variants, or rounding errors alone would fill it.
  const usual = usualSize(
    order.variants.flatMap((variant) => variant.pairs.map(({ change }) => unpack(change))),
  );
  const verdict = !order.same_tokens
    ? "The sentences do not have the same tokens, so their vectors would differ in any order."
    : pairs.every(({ cosine }) => cosine > ALIKE)
      ? `Each word ends with nearly the same vector in both sentences${state.positions || mask ? "" : ": attention alone sees a bag of words"}.`
      : state.positions
        ? `The model can tell who did what. Switch ${hasMask ? "both" : "positions"} off, and it no longer can.`
        : mask
          ? "The mask alone gives some order away, as each token sees only those before it. Switch it off too."
          : "Order can no longer get in, so the differences that are left come from rounding.";
  const title = `Each token’s final vector, with positions ${state.positions ? "on" : "off"}`;
  return [
    switches,
    figure("swap", title, verdict, (width) =>
      table(["", "first minus second", "distance", "cosine"], rows, width, 24, usual),
    ),
  ];
}

/** @param {App} app */
export async function orderView(app) {
  const patterns = await app.ask("positions");
  const own = app.about.model?.positions ?? [];
  const figures = Object.keys(PATTERNS).flatMap((name) => {
    const pattern = patterns[name];
    return pattern ? patternFigure(name, pattern, own.includes(name)) : [];
  });
  const elsewhere = patterns.learned
    ? ""
    : " GPT-2 and BERT learn a vector for each position instead: open one of them to see that.";
  const ways = [
    ...introduction(
      "Ways to mark a position",
      `Each gives every place in the text a signature of its own.${elsewhere}`,
    ),
    cards(figures),
  ];
  if (!app.offers("order")) return ways;
  return [
    ...introduction(
      "Who bit whom?",
      "A weighted sum does not care in what order its terms come, so a transformer must be told where each word stands. Here the model reads the same words in two orders, with and without that help.",
    ),
    form(app, [
      { name: "first", title: "First sentence", wide: true },
      { name: "second", title: "Second sentence", wide: true },
    ]),
    ...(await orMessage(() => swapFigures(app))),
    ...ways,
  ];
}
