// A circuit's faithfulness against its size.
/** @import {Size} from "viewer/figures/circuit.js" */
import { clamp } from "viewer/arrays.js";
import { arrowStep } from "viewer/controls.js";
import { label, svg } from "viewer/dom.js";
import { drawing } from "viewer/figure.js";
import { withError } from "viewer/figures/plots.js";
import { brief } from "viewer/text.js";

const [LEFT, TOP, BOTTOM] = [34, 8, 128];

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** A logarithmic axis. It has no 0, so that gets a place apart. @type {(curve: Size[], chosen: Size, width: number) => [(edges: number) => number, number[]]} */
function sizeAxis(curve, chosen, width) {
  const sizes = curve.map(({ edges }) => edges).filter(Boolean);
  const hasZero = sizes.length < curve.length;
  const [start, end] = [LEFT + (hasZero ? 52 : 14), width - 20];
  const [least, most] = [sizes[0], sizes[sizes.length - 1]];
  /** @param {number} edges */
  const x = (edges) => {
    if (edges === 0) return LEFT + 14;
    return (
      start +
      (end - start) * (least < most ? Math.log(edges / least) / Math.log(most / least) : 0.5)
    );
  };
  const ticks = [chosen.edges];
  for (const { edges } of curve) {
    if (ticks.every((tick) => Math.abs(x(edges) - x(tick)) > 32)) ticks.push(edges);
  }
  return [x, ticks];
}

/** @type {(curve: Size[], chosen: Size, onChoose: (size: Size) => void, width: number) => SVGSVGElement} */
export function drawCurve(curve, chosen, onChoose, width) {
  const [x, ticks] = sizeAxis(curve, chosen, width);
  /** @type {(size: Size, side?: number) => number} */
  const level = ({ faithfulness, error }, side = 0) => Number(faithfulness) + side * Number(error);
  const low = Math.min(0, ...curve.map((size) => level(size, -1)));
  const high = Math.max(1, ...curve.map((size) => level(size, 1)));
  const y = (/** @type {number} */ value) =>
    BOTTOM - ((BOTTOM - TOP) * (value - low)) / (high - low);
  /** @type {number[]} */
  const levels = [];
  for (const value of [0, 1, 0.5, Math.ceil(2 * low) / 2, Math.floor(2 * high) / 2]) {
    if (levels.every((other) => Math.abs(y(value) - y(other)) > 14)) levels.push(value);
  }

  const points = curve.map((size, i) => {
    const at = x(size.edges);
    // Each answers the pointer up to halfway to the next.
    const from = i > 0 ? (x(curve[i - 1].edges) + at) / 2 : LEFT;
    const to = curve[i + 1] ? (x(curve[i + 1].edges) + at) / 2 : width;
    const tip = `${counted(size.edges, "edge")}\nfaithfulness ${withError(size.faithfulness, size.error)}`;
    const attributes = {
      class: "size pickable",
      role: "radio",
      "aria-checked": String(size === chosen),
      "aria-label": tip,
      "data-tip": tip,
      "data-key": size === chosen && "size",
      tabindex: size === chosen ? 0 : -1,
      onclick: (/** @type {MouseEvent} */ event) => {
        /** @type {Element} */ (event.currentTarget).setAttribute("data-key", "size");
        onChoose(size);
      },
    };
    return svg(
      "g",
      attributes,
      svg("rect", {
        x: from,
        width: to - from,
        height: BOTTOM + 6,
        fill: "none",
        "pointer-events": "all",
      }),
      size.error !== null &&
        svg("path", { class: "link", d: `M${at} ${y(level(size, -1))}V${y(level(size, 1))}` }),
      svg("circle", {
        class: size === chosen ? "chosen" : "bar",
        cx: at,
        cy: y(level(size)),
        r: size === chosen ? 5 : 3,
      }),
    );
  });
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const step = arrowStep(event);
    const next = curve.indexOf(chosen) + (step ? step.across - step.down : 0);
    if (step) onChoose(curve[clamp(next, 0, curve.length - 1)]);
  };
  const soft = { class: "soft small" };
  return drawing(
    width,
    BOTTOM + 38,
    levels.flatMap((value) => [
      svg("path", { class: "rule", d: `M${LEFT} ${y(value)}H${width}` }),
      label(brief(value), LEFT - 6, y(value), "end", soft),
    ]),
    ticks.map((edges) => label(String(edges), x(edges), BOTTOM + 15, "middle", soft)),
    label("edges (log scale)", (LEFT + width) / 2, BOTTOM + 31, "middle", soft),
    svg("polyline", {
      class: "link",
      points: curve.map((size) => `${x(size.edges)},${y(level(size))}`).join(" "),
    }),
    svg("g", { role: "radiogroup", "aria-label": "Checked sizes", onkeydown }, points),
  );
}
