// Queries on the left, keys on the right, and a line for each weight.
/** @import {App} from "viewer/app.js" */
/** @import {Focus} from "viewer/focus.js" */
import { clamp, range } from "viewer/arrays.js";
import { clip, label, svg, widest } from "viewer/dom.js";
import { drawing } from "viewer/figure.js";
import { exact, quoted, rounded, shown } from "viewer/text.js";

const MOST_ROWS = 24;
const TOP = 24;
/** The other tokens' lines are drawn faintly, if they weigh this much. */
const FAINT_FROM = 0.1;

/** @type {(app: App, focus: Focus, weights: Float32Array, width: number) => SVGSVGElement} */
export function drawLines(app, { query, key, queries, keys }, weights, width) {
  /** @type {(from: number, to: number) => number} */
  const weight = (from, to) => weights[from * keys.length + to] || 0;
  // A long text shows the chosen token's neighbours, and the keys that it weighs most.
  const count = Math.min(queries.length, MOST_ROWS);
  const lefts = range(count).map(
    (i) => i + clamp(query - MOST_ROWS / 2, 0, queries.length - count),
  );
  const rights = range(keys.length)
    .sort((a, b) => weight(query, b) - weight(query, a))
    .slice(0, MOST_ROWS)
    .sort((a, b) => a - b);
  const isCut = rights.length < keys.length;

  const rows = Math.max(lefts.length, rights.length);
  const step = clamp(380 / rows, 17, 28);
  /** @type {(index: number, among: number[]) => number} */
  const y = (index, among) => TOP + (index + 0.5 + (rows - among.length) / 2) * step;
  const leftWidth = widest(
    lefts.map((i) => shown(queries[i])),
    width / 4,
  );
  const rightWidth = widest(
    rights.map((i) => shown(keys[i])),
    width / 4,
  );
  const [start, end] = [leftWidth + 8, width - rightWidth - (isCut ? 76 : 44)];
  const middle = (start + end) / 2;
  /** @type {(from: number, to: number) => string} */
  const describe = (from, to) =>
    `${quoted(queries[from])} (${from}) → ${quoted(keys[to])} (${to})\nweight ${exact(weight(from, to))}`;

  const links = lefts.flatMap((from, i) =>
    rights.flatMap((to, j) => {
      const [share, own] = [weight(from, to), from === query];
      if (share < (own ? 0.002 : FAINT_FROM)) return [];
      return svg("path", {
        class: own ? "link own" : "link",
        d: `M${start} ${y(i, lefts)}C${middle} ${y(i, lefts)} ${middle} ${y(j, rights)} ${end} ${y(j, rights)}`,
        "stroke-width": own ? 0.6 + 8 * Math.min(share, 1) : 1,
        opacity: own ? 0.3 + 0.7 * Math.sqrt(share) : 0.14 * share,
        "data-tip": own && describe(from, to),
      });
    }),
  );
  const leftLabels = lefts.map((position, i) =>
    label(clip(shown(queries[position]), leftWidth), leftWidth, y(i, lefts), "end", {
      class: position === query ? "chosen" : "pickable",
      onclick: () => app.set({ query: position }),
    }),
  );
  const rightLabels = rights.map((position, j) => {
    const seen = !Number.isNaN(weights[query * keys.length + position]);
    const at = y(j, rights);
    return svg(
      "g",
      {
        class: "pickable key",
        "data-tip": seen && describe(query, position),
        onclick: () => app.set({ key: position }),
      },
      label(clip(shown(keys[position]), rightWidth), end + 9, at, "start", {
        class: seen ? undefined : "soft",
        "font-weight": position === key && 650,
      }),
      isCut && label(String(position), width - 36, at, "end", { class: "soft small" }),
      seen && label(rounded(weight(query, position)), width, at, "end", { class: "soft number" }),
    );
  });
  return drawing(
    width,
    TOP + rows * step,
    label("query", 0, 7, "start", { class: "soft small" }),
    label(isCut ? `${MOST_ROWS} heaviest keys, position, weight` : "key, weight", width, 7, "end", {
      class: "soft small",
    }),
    links,
    leftLabels,
    rightLabels,
  );
}
