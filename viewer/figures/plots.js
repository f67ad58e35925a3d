// The general kinds of figure. python/clearhead/_plots.py writes them.
/** @import {Packed} from "viewer/answers.js" */
/** @import {App} from "viewer/app.js" */
/** @import {Cell} from "viewer/charts.js" */
/** @import {Scale} from "viewer/colour.js" */
/** @import {Axis} from "viewer/heatmap.js" */
import { clamp, unpack } from "viewer/arrays.js";
import { table } from "viewer/charts.js";
import { LEGEND_HEIGHT, shareScale, signedScale, spanScale } from "viewer/colour.js";
import { arrowStep, controls, menu } from "viewer/controls.js";
import { clip, label, svg, textWidth } from "viewer/dom.js";
import { drawing, figure } from "viewer/figure.js";
import { heatMap } from "viewer/heatmap.js";
import { exact, joinCharacters, quoted, rounded, shown, spellOut } from "viewer/text.js";

/**
 * @typedef {{title: string, note: string}} Card
 * @typedef {{kind: "share" | "signed" | "span", title: string, least: number, most: number}} Colours
 * @typedef {Card & {kind: "heat", rows: Axis, cols: Axis, pages?: Axis, page?: number,
 *   colours: Colours, values: Packed, errors?: Packed, texts?: string[], tips?: string[]}} Heat
 *   Its lists run [page, row, column], and a menu chooses the page.
 * @typedef {{label?: string, tokens: string[], values: (number | null)[], first?: number,
 *   marked?: number}} Passage `first` is the position of its first token.
 * @typedef {Card & {kind: "tokens", colours: Colours, rows: Passage[]}} Tokens
 * @typedef {{columns: Axis[], measure: string, values: (number | null)[],
 *   errors?: (number | null)[], limit?: number}} Ranking `limit` is the value of a whole bar.
 * @typedef {Card & Ranking & {kind: "bars"}} Bars
 */

const TOKEN_HEIGHT = 21;

/** @type {(value: number | null, error?: number | null, write?: (value: number) => string) => string} */
export function withError(value, error, write = exact) {
  if (value === null || Number.isNaN(value)) return "no value";
  return write(value) + (Number.isFinite(error) ? ` ± ${write(Number(error))}` : "");
}

/** @param {Colours} colours */
function scaleOf({ kind, title, least, most }) {
  if (kind === "share") return shareScale(title);
  return kind === "signed" ? signedScale(title, most) : spanScale(title, least, most);
}

/** Its labels as they are drawn, and as a tooltip names them. @param {Axis & {positions?: number[]}} axis */
function written(axis) {
  const labels = axis.tokens ? joinCharacters(axis.labels) : axis.labels;
  /** @param {number} i */
  const name = (i) =>
    `${axis.title} ${axis.tokens ? `${quoted(labels[i])} (${axis.positions?.[i] ?? i})` : labels[i]}`;
  return { ...axis, labels: labels.map(axis.tokens ? shown : spellOut), name };
}

/** @type {(app: App, name: string, spec: Heat) => HTMLElement} */
export function heatFigure(app, name, spec) {
  const [rows, cols] = [spec.rows, spec.cols].map(written);
  const pages = spec.pages && written(spec.pages);
  const wanted = app.state.stage < 0 ? (spec.page ?? 0) : Math.floor(app.state.stage);
  const page = pages ? clamp(wanted, 0, pages.labels.length - 1) : 0;
  /** @type {(row: number, col: number) => number} */
  const at = (row, col) => (page * rows.labels.length + row) * cols.labels.length + col;
  const [values, errors] = [unpack(spec.values), spec.errors && unpack(spec.errors)];
  const { texts, tips, colours } = spec;
  /** @type {(row: number, col: number) => string} */
  const describe = (row, col) => {
    const i = at(row, col);
    const lines = tips?.[i].split("\n").map(spellOut) ?? [
      `${colours.title}: ${withError(values[i], errors?.[i])}`,
    ];
    return [`${rows.name(row)}, ${cols.name(col)}`, ...lines].join("\n");
  };
  const choice =
    pages &&
    controls(
      menu(
        pages.title[0].toUpperCase() + pages.title.slice(1),
        pages.labels.map((text, i) => [i, pages.tokens ? `${i}: ${text}` : text]),
        page,
        (stage) => app.set({ stage }),
      ),
    );
  const textRoom = clamp(
    12 + 8 * (texts ?? []).reduce((most, text) => Math.max(most, text.length), 0),
    0,
    56,
  );
  /** @param {number} width */
  const draw = (width) =>
    heatMap(
      {
        ...{ name, rows, cols, describe },
        values: values.subarray(at(0, 0), at(rows.labels.length, 0)),
        scale: scaleOf(colours),
        cellText: texts && ((row, col) => shown(texts[at(row, col)])),
        cellWidths: texts ? [textRoom, 2 * textRoom] : [0, 44],
        // Rows that are not tokens cannot be numbered instead, so they keep room for their labels.
        cellHeight: !texts && rows.tokens ? undefined : !texts && rows.labels.length > 16 ? 15 : 26,
      },
      width,
    );
  const title = spellOut(spec.title) + (pages ? `: ${pages.name(page)}` : "");
  const card = figure(name, title, spellOut(spec.note), draw, choice);
  card.classList.toggle("whole", cols.labels.length * (texts ? textRoom : 11) > 400);
  return card;
}

/** @type {(ranking: Ranking, width: number) => SVGSVGElement} */
export function drawRanking({ columns, measure, values, errors, limit }, width) {
  const largest =
    values.reduce((/** @type {number} */ most, value) => Math.max(most, Math.abs(value ?? 0)), 0) ||
    1;
  const places = clamp(2 - Math.floor(Math.log10(largest)), 0, 7);
  const signed = values.some((value) => Number(value) < 0);
  const axes = columns.map(written);
  /** @type {Cell[][]} */
  const rows = values.map((value, i) => {
    const names = columns.map(({ labels, tokens }) => (tokens ? quoted : spellOut)(labels[i]));
    const tip = `${names.join(", ")}\n${measure}: ${withError(value, errors?.[i])}`;
    const bar = {
      text: withError(value, errors?.[i], (number) => rounded(number, places)),
      share: Math.abs(value ?? 0) / (limit ?? largest),
      style: signed ? (Number(value) < 0 ? "against" : "for") : undefined,
      tip,
    };
    return [...axes.map(({ labels }) => ({ text: labels[i], tip })), bar];
  });
  if (rows.length === 0) return drawing(width, 20, label("There are none.", 0, 10));
  return table([...columns.map(({ title }) => title), measure], rows, Math.min(width, 720));
}

/** @type {(name: string, spec: Bars) => HTMLElement} */
export const barsFigure = (name, spec) =>
  figure(name, spellOut(spec.title), spellOut(spec.note), (width) => drawRanking(spec, width));

/**
 * Tokens in lines, as text runs. It returns their shapes, and where the last line ends.
 * @type {(row: Passage, scale: Scale, top: number, width: number) => [SVGElement[], number]}
 */
function flow({ tokens, values, first = 0, marked }, scale, top, width) {
  let [x, y] = [1, top];
  const shapes = joinCharacters(tokens).map((token, i) => {
    const [text, value] = [clip(shown(token), width - 12), values[i]];
    const size = { width: textWidth(text) + 5, height: TOKEN_HEIGHT - 2, rx: 3 };
    if (x > 1) x += token.startsWith(" ") ? 5 : 1;
    if (x > 1 && x + size.width > width - 1) [x, y] = [1, y + TOKEN_HEIGHT];
    const tip = `${quoted(token)}, position ${first + i}\n${scale.title}: ${withError(value)}`;
    const place = `translate(${x} ${y})`;
    x += size.width;
    return svg(
      "g",
      { class: "shaded", transform: place, "data-tip": tip, tabindex: -1 },
      svg(
        "rect",
        value === null ? { ...size, class: "rule" } : { ...size, fill: scale.fill(value) },
      ),
      label(text, size.width / 2, size.height / 2, "middle", {
        style: value !== null && `fill: ${scale.ink(value)}`,
      }),
      i === marked && svg("rect", { ...size, class: "frame" }),
    );
  });
  return [shapes, y + TOKEN_HEIGHT];
}

/** @type {(spec: Tokens, width: number) => SVGSVGElement} */
function drawTokens(spec, width) {
  const scale = scaleOf({ ...spec.colours, title: spellOut(spec.colours.title) });
  /** @type {SVGElement[]} */
  const labels = [];
  let y = 1;
  const shapes = spec.rows.flatMap((row) => {
    const name = clip(spellOut(row.label ?? ""), width);
    if (name) labels.push(label(name, 0, y + 7, "start", { class: "soft small" }));
    const [own, end] = flow(row, scale, y + (name ? 16 : 0), width);
    y = end + 6;
    return own;
  });
  shapes[0]?.setAttribute("tabindex", "0");
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const step = arrowStep(event);
    const from = shapes.indexOf(/** @type {SVGElement} */ (event.target));
    if (step) shapes[clamp(from + step.across + step.down, 0, shapes.length - 1)].focus();
  };
  const described = { role: "application", "aria-label": "Tokens. The arrow keys read them." };
  return drawing(
    width,
    y + LEGEND_HEIGHT - 6,
    labels,
    svg("g", { ...described, onkeydown }, shapes),
    scale.legend(0, y - 6, width),
  );
}

/** @type {(name: string, spec: Tokens) => HTMLElement} */
export function tokensFigure(name, spec) {
  const draw = (/** @type {number} */ width) => drawTokens(spec, width);
  const card = figure(name, spellOut(spec.title), spellOut(spec.note), draw);
  card.classList.add("whole");
  return card;
}
