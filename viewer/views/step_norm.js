// A norm, drawn: the same numbers as bars before it, after its division, and after its gain.
/** @import {Sublayer} from "viewer/trace.js" */
/** @import {ModelFacts} from "viewer/trace_answers.js" */
/** @import {Step} from "viewer/views/steps.js" */
import { label, svg } from "viewer/dom.js";
import { drawing } from "viewer/figure.js";
import { brief, exact, rounded } from "viewer/text.js";
import { tipAt } from "viewer/tooltip.js";

const SHOWN_NUMBERS = 40;
const AXIS_WIDTH = 38;
const CHART_HEIGHT = 58;
const ROW_HEIGHT = CHART_HEIGHT + 52;
/** Rows whose sizes differ by more than this would be flat on a shared axis. */
const MOST_SHARED_RATIO = 12;

/** @param {Float32Array} vector */
const meanOf = (vector) => vector.reduce((sum, value) => sum + value, 0) / vector.length;

/** The root mean square of the distances from `centre`. @type {(vector: Float32Array, centre: number) => number} */
const spreadOf = (vector, centre) => Math.sqrt(meanOf(vector.map((x) => (x - centre) ** 2)));

/** @param {Float32Array} vector */
const largestShown = (vector) =>
  Math.max(...vector.subarray(0, SHOWN_NUMBERS).filter(Number.isFinite).map(Math.abs), 1e-6);

/** @type {(model: ModelFacts, vector: Float32Array) => string} */
function statistics(model, vector) {
  if (model.norm === "RMSNorm") return `root mean square ${rounded(spreadOf(vector, 0))}`;
  const mean = meanOf(vector);
  return `mean ${rounded(mean)}, standard deviation ${rounded(spreadOf(vector, mean))}`;
}

/** Bars about y = 0, out to ±limit. @type {(name: string, vector: Float32Array, limit: number, width: number) => SVGElement[]} */
function barChart(name, vector, limit, width) {
  const values = [...vector.subarray(0, SHOWN_NUMBERS)];
  const pitch = (width - AXIS_WIDTH) / values.length;
  const half = CHART_HEIGHT / 2;
  const bars = values.map((value, i) => {
    const height = Number.isFinite(value) ? (Math.abs(value) / limit) * half : 0;
    const place = { x: AXIS_WIDTH + i * pitch, y: value > 0 ? -height : 0 };
    const size = { width: pitch - 1.5, height };
    return svg("rect", { class: value > 0 ? "bar" : "against", ...place, ...size });
  });
  const area = { x: AXIS_WIDTH, y: -half, width: width - AXIS_WIDTH, height: CHART_HEIGHT };
  const surface = svg("rect", { class: "area", ...area, fill: "none", "pointer-events": "all" });
  return [
    ...[1, 0, -1].flatMap((side) => [
      svg("path", { class: "rule", d: `M${AXIS_WIDTH - 2} ${-side * half}H${width}` }),
      label(brief(side * limit), AXIS_WIDTH - 6, -side * half, "end", { class: "soft small" }),
    ]),
    ...bars,
    tipAt(surface, (across) => {
      const i = Math.floor(across * values.length);
      return `${name}\nnumber ${i} of ${vector.length}: ${exact(values[i])}`;
    }),
  ];
}

/** @type {(model: ModelFacts, rows: [string, Float32Array][], width: number) => SVGSVGElement} */
function drawNorm(model, rows, width) {
  const limits = rows.map(([, vector]) => largestShown(vector));
  const shared = Math.max(...limits) / Math.min(...limits) <= MOST_SHARED_RATIO;
  const bottom = rows.length * ROW_HEIGHT;
  const count = Math.min(SHOWN_NUMBERS, model.width);
  const caption = `${count} of the ${model.width} numbers${shared ? "" : "; the axes differ"}`;
  return drawing(
    width,
    bottom + 12,
    rows.map(([name, vector], i) =>
      svg(
        "g",
        { transform: `translate(0 ${i * ROW_HEIGHT + 36 + CHART_HEIGHT / 2})` },
        label(name, 0, -CHART_HEIGHT / 2 - 28),
        label(statistics(model, vector), width, -CHART_HEIGHT / 2 - 11, "end", {
          class: "soft small statistics",
        }),
        barChart(name, vector, shared ? Math.max(...limits) : limits[i], width),
      ),
    ),
    label(caption, AXIS_WIDTH, bottom + 4, "start", { class: "soft small" }),
  );
}

/** @type {(model: ModelFacts, sublayer: Sublayer) => Step} */
export function normStep(model, { mixer, norm }) {
  const reader = { attention: "attention", cross: "cross-attention", mlp: "the MLP" }[mixer];
  const scale = rounded(norm.scale);
  const { how, division, learned } = {
    LayerNorm: {
      how: "LayerNorm subtracts the mean of the vector’s numbers, and divides by their standard deviation.",
      division: `− the mean, ÷ ${scale}`,
      learned: "× a learned gain, + a learned bias",
    },
    RMSNorm: {
      how: "RMSNorm divides the vector by the root mean square of its numbers.",
      division: `÷ ${scale}`,
      learned: "× a learned gain",
    },
    none: { how: "", division: "", learned: "× a learned gain, + any bias" },
  }[model.norm];
  /** @type {[string, Float32Array][]} */
  const rows = [
    [model.norm_after ? "the sum" : "the residual stream", norm.before],
    [division, norm.normalized],
    [learned, norm.after],
  ];
  const why = model.norm_after
    ? "So the stream keeps one size from block to block."
    : `So ${reader} always reads numbers of one size, however large the stream has grown.`;
  const stages = rows.filter(([name]) => name);
  return {
    name: mixer === "mlp" ? "mlp-norm" : "norm",
    title: `${how ? "Normalise" : "Rescale"} ${model.norm_after ? "after" : "for"} ${reader}`,
    note: how
      ? `${how} ${why} A learned gain then rescales each number.`
      : "This model does not normalise. It only rescales each number by a learned gain.",
    draw: (width) => drawNorm(model, stages, width),
  };
}
