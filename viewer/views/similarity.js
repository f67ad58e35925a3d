// Attention with no model: three words on a plane, and similarities that the reader sets.
/** @import {App} from "viewer/app.js" */
import { clamp, range } from "viewer/arrays.js";
import { table } from "viewer/charts.js";
import { SERIES, spanScale } from "viewer/colour.js";
import { controls, slider } from "viewer/controls.js";
import { cards, html, introduction, label, svg } from "viewer/dom.js";
import { drawing, figure } from "viewer/figure.js";
import { heatMap } from "viewer/heatmap.js";
import { exact, rounded } from "viewer/text.js";

/** @typedef {{text: string, words: string[], from: number[][], to: number[][], weights: number[][]}} Sentence */

const SENTENCES = /** @type {const} */ ([
  { other: "river", text: "The bank of the river" },
  { other: "money", text: "Money in the bank" },
]);
const COLOURS = [SERIES[0], SERIES[2]];
const [COLS, ROWS] = [9, 7];

/** @type {(vector: number[], write: (value: number) => string) => string} */
const written = (vector, write) => `[${vector.map((value) => write(value)).join(", ")}]`;

/** @type {(sentences: Sentence[], width: number) => SVGSVGElement} */
function drawPlane(sentences, width) {
  const unit = Math.min((width - 30) / COLS, 42);
  /** @type {(vector: number[]) => [number, number]} */
  const place = ([x, y]) => [22 + x * unit, 6 + (ROWS - y) * unit];
  const bottom = place([0, 0])[1];
  const grid = [
    ...range(COLS + 1).flatMap((x) => [
      svg("path", { class: "rule", d: `M${place([x, 0])}V6` }),
      label(String(x), place([x, 0])[0], bottom + 13, "middle", { class: "soft small" }),
    ]),
    ...range(ROWS + 1).flatMap((y) => [
      svg("path", { class: "rule", d: `M${place([0, y])}h${COLS * unit}` }),
      label(String(y), 12, place([0, y])[1], "end", { class: "soft small" }),
    ]),
  ];
  const moves = sentences.flatMap(({ text, words, from, to }, s) =>
    words.flatMap((word, i) => {
      const [cx, cy] = place(to[i]);
      return [
        svg("path", { d: `M${place(from[i])}L${cx} ${cy}`, stroke: COLOURS[s], "stroke-width": 2 }),
        svg("circle", {
          cx,
          cy,
          r: 6,
          fill: COLOURS[s],
          "data-tip": `${word} in “${text}”\n${written(to[i], exact)}`,
        }),
      ];
    }),
  );
  const starts = new Map(
    sentences.flatMap(({ words, from }) => words.map((word, i) => [word, from[i]])),
  );
  const lookups = [...starts].flatMap(([word, vector]) => {
    const [cx, cy] = place(vector);
    const side = vector[0] > COLS - 2 ? -1 : 1;
    return [
      svg("circle", {
        class: "ghost",
        cx,
        cy,
        r: 4,
        "data-tip": `${word}, as looked up\n${written(vector, String)}`,
      }),
      label(word, cx + side * 9, cy - 17, side > 0 ? "start" : "end", { "font-weight": 600 }),
    ];
  });
  const key = sentences.flatMap(({ text }, s) => [
    svg("circle", { cx: 22, cy: bottom + 36 + 20 * s, r: 6, fill: COLOURS[s] }),
    label(`in “${text}”`, 34, bottom + 36 + 20 * s),
  ]);
  return drawing(width, bottom + 68, grid, moves, lookups, key);
}

/** @type {(sentences: Sentence[], width: number) => SVGSVGElement} */
function drawSums(sentences, width) {
  const rows = sentences.flatMap(({ words, to, weights }) =>
    words.map((word, i) => [
      { text: word, style: "chosen" },
      ...words.map((part, j) => ({
        text: `${j ? "+" : "="} ${rounded(weights[i][j])} ${part}`,
        tip: `weight ${exact(weights[i][j])}`,
      })),
      { text: written(to[i], rounded), tip: written(to[i], exact), style: "number" },
    ]),
  );
  const half = rows.length / 2;
  return table([], [...rows.slice(0, half), [null], ...rows.slice(half)], Math.max(width, 330), 26);
}

/** A table with a row and a column for each word. @type {(name: string, measure: string, words: string[], values: number[][], width: number) => SVGSVGElement} */
const drawWordTable = (name, measure, words, values, width) =>
  heatMap(
    {
      name,
      rows: { title: "word", labels: words },
      cols: { title: measure === "weight" ? "takes from" : "compared with", labels: words },
      values: values.flat(),
      scale: spanScale(measure, 0, 1),
      describe: (i, j) => `${words[i]} → ${words[j]}\n${measure} ${exact(values[i][j])}`,
      cellText: (i, j) => rounded(values[i][j]),
      cellWidths: [48, 72],
      cellHeight: 108 / words.length,
    },
    width,
  );

/** The similarity of every word to every word, then the weights that each sentence takes from it. @type {(words: string[], similarity: number[][], sentences: Sentence[]) => HTMLElement[]} */
const tableFigures = (words, similarity, sentences) => [
  figure(
    "similarities",
    "The similarity table",
    "Every word with every word, from 0 (unrelated) to 1 (the word itself). The sliders set it.",
    (width) => drawWordTable("similarities", "similarity", words, similarity, width),
  ),
  ...sentences.map(({ text, words: own, weights }) => {
    const name = `weights-${own[1]}`;
    const note = `Take the table’s rows and columns for ${own.join(" and ")}. Divide each row by its sum, so that it adds up to 1.`;
    return figure(name, `Weights in “${text}”`, note, (width) =>
      drawWordTable(name, "weight", own, weights, width),
    );
  }),
];

/** @param {App} app */
export async function similaritySection(app) {
  const example = await app.ask("example");
  const bank = example.words.indexOf("bank");
  const similarity = example.similarity.map((row) => [...row]);
  const sliders = [];
  /** @type {Sentence[]} */
  const sentences = [];
  for (const { other, text } of SENTENCES) {
    const index = example.words.indexOf(other);
    const chosen = app.state[other];
    const value =
      chosen < 0 ? Number(example.similarity[bank][index].toFixed(2)) : clamp(chosen, 0, 1);
    sliders.push(
      slider(app, `bank is like ${other}`, other, { value, max: 1, step: 0.01 }, rounded),
    );
    similarity[bank][index] = value;
    similarity[index][bank] = value;
    const own = [bank, index];
    const from = own.map((word) => example.vectors[word]);
    const { weights, vectors } = await app.ask("blend", {
      vectors: from,
      similarity: own.map((row) => own.map((col) => similarity[row][col])),
    });
    sentences.push({ text, words: ["bank", other], from, to: vectors, weights });
  }
  return [
    ...introduction(
      "The idea, with no model",
      "Here a word has two numbers, and becomes the mean of its sentence’s words, weighted by how similar it is to each. Move the sliders. A transformer does the same, but learns its similarities, as queries and keys.",
    ),
    controls(sliders),
    html("div", { class: "cards similarity" }, tableFigures(example.words, similarity, sentences)),
    cards(
      figure(
        "plane",
        "Words pull on each other",
        "Grey dots are the lookup vectors. Coloured ones are where the words end up.",
        (width) => drawPlane(sentences, width),
      ),
      figure(
        "sums",
        "The arithmetic",
        "Each word’s new vector is the sum of the lookup vectors, each times its weight.",
        (width) => drawSums(sentences, width),
      ),
    ),
  ];
}
