// Cells and sentences that several steps use.
/** @import {Cell} from "viewer/charts.js" */
import { exact, rounded } from "viewer/text.js";

/** @type {(name: string, value: number) => Cell} */
export const numberCell = (name, value) => ({
  text: rounded(value, Math.abs(value) < 100 ? 2 : 0),
  tip: `${name}: ${exact(value)}`,
  style: "number",
});

/** @type {(what: string, cap: number) => string} */
export function capNote(what, cap) {
  if (!cap) return "";
  const limit = Number(cap.toPrecision(3));
  return ` A soft cap, ${limit} · tanh(x / ${limit}), keeps each ${what} between −${limit} and ${limit}.`;
}
