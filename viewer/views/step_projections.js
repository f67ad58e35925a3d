// The products that make a query, a key and a value: a corner of each matrix, beside its input.
/** @import {Scale} from "viewer/colour.js" */
/** @import {TokenTrace} from "viewer/trace.js" */
/** @import {Projection} from "viewer/trace_answers.js" */
/** @import {Step} from "viewer/views/steps.js" */
import { unpack, usualSize } from "viewer/arrays.js";
import { LEGEND_HEIGHT, signedScale } from "viewer/colour.js";
import { label, svg } from "viewer/dom.js";
import { drawing } from "viewer/figure.js";
import { brief, exact, rounded } from "viewer/text.js";

const NAMES = ["query", "key", "value"];
const TOP = 22;
const GAP = 14;
const LEFT = 36;

/**
 * Cells row after row, from (0, 0).
 * @param {Float32Array} values
 * @param {number} cols
 * @param {number} size Of a cell.
 * @param {Scale} scale
 * @param {(row: number, col: number) => string} name
 */
function grid(values, cols, size, scale, name) {
  return [...values].map((value, i) => {
    const [row, col] = [Math.floor(i / cols), i % cols];
    return svg("rect", {
      x: col * size,
      y: row * size,
      width: size - 1,
      height: size - 1,
      rx: 2,
      fill: scale.fill(value),
      "data-tip": `${name(row, col)}: ${exact(value)}`,
    });
  });
}

/** @type {(x: number, y: number, style: string, ...children: (SVGElement | SVGElement[])[]) => SVGElement} */
const at = (x, y, style, ...children) =>
  svg("g", { class: style, transform: `translate(${x} ${y})` }, ...children);

/** @type {(width: number, height: number) => SVGElement} */
const frame = (width, height) =>
  svg("rect", { class: "frame", x: -1, y: -1, width: width + 1, height: height + 1, rx: 2 });

/** The framed column's sum, written out. @type {(input: Float32Array, query: Projection) => string[]} */
function workedSum(input, { window, columns, biased, result }) {
  const weights = unpack(window);
  const terms = [0, 1].map((i) => `(${brief(input[i])} × ${brief(weights[i * columns])})`);
  const rest = `${input.length - terms.length} more products${biased ? " + a bias" : ""}`;
  return [terms.join(" + "), `+ ${rest} = ${brief(unpack(result)[0])}`];
}

/** @type {(input: Float32Array, projections: Projection[], width: number) => SVGSVGElement} */
function drawProducts(input, projections, width) {
  const { columns } = projections[0];
  const windows = projections.map(({ window }) => unpack(window));
  const results = projections.map(({ result }) => unpack(result).subarray(0, columns));
  const rows = windows[0].length / columns;
  const read = input.subarray(0, rows);
  const size = Math.min((width - LEFT - 3 * GAP - 2) / (projections.length * columns + 1), 18);
  const [across, down] = [columns * size, rows * size];
  const weightScale = signedScale("matrix entry", usualSize(windows), true);
  const resultScale = signedScale("result", usualSize(results), true);
  const inputScale = signedScale("", usualSize([read])); // Its numbers are written beside it.
  const resultTop = TOP + down + 30;
  const sumTop = resultTop + size + 34;

  const products = projections.flatMap((_, i) => {
    const [x, name] = [LEFT + size + GAP + i * (across + GAP), NAMES[i]];
    const weight = (/** @type {number} */ row, /** @type {number} */ col) =>
      `${name} matrix, row ${row}, column ${col}`;
    return [
      label(`${name} matrix`, x + across / 2, 9, "middle", { class: "small" }),
      at(x, TOP, `${name}-matrix`, grid(windows[i], columns, size, weightScale, weight)),
      label("⋮", x + across / 2, TOP + down + 8, "middle", { class: "soft" }),
      label("↓", x + size / 2, TOP + down + 18, "middle", { class: i ? "soft" : "chosen" }),
      at(
        x,
        resultTop,
        `${name}-result`,
        grid(results[i], columns, size, resultScale, (_, col) => `${name}, number ${col}`),
      ),
      label(name, x + across / 2, resultTop + size + 9, "middle"),
    ];
  });
  const inputs = grid(read, 1, size, inputScale, (row) => `input, number ${row}`);
  return drawing(
    width,
    sumTop + 26 + LEGEND_HEIGHT,
    label("input", LEFT + size, 9, "end", { class: "small" }),
    [...read].map((value, i) =>
      label(rounded(value, Math.abs(value) < 10 ? 2 : 0), LEFT - 4, TOP + (i + 0.5) * size, "end", {
        class: "soft small",
      }),
    ),
    at(LEFT, TOP, "input", inputs, frame(size, down)),
    label("⋮", LEFT + size / 2, TOP + down + 8, "middle", { class: "soft" }),
    label("×", LEFT + size + GAP / 2 - 0.5, TOP + down / 2, "middle"),
    products,
    at(LEFT + size + GAP, TOP, "", frame(size, down)),
    at(LEFT + size + GAP, resultTop, "", frame(size, size)),
    workedSum(input, projections[0]).map((line, i) =>
      label(line, 0, sumTop + 17 * i, "start", { class: "worked" }),
    ),
    weightScale.legend(0, sumTop + 26, width / 2 - 10),
    resultScale.legend(width / 2 + 10, sumTop + 26, width / 2 - 10),
  );
}

/** @type {(trace: TokenTrace) => Step} */
export function projectionsStep({ focus, model, facts, head, attention }) {
  const read = attention.normsInput ? "normalised vector" : "vector";
  const shape = `${model.width} × ${facts.head_dim}`;
  const group = facts.heads / facts.kv_heads;
  const crosses = focus.kind === "cross";
  const what = crosses
    ? `The token’s ${read} is multiplied by a learned ${shape} matrix, to give its query. Two more make the keys and values, from the encoder’s output.`
    : `The token’s ${read} is multiplied by three learned ${shape} matrices, to give its query, key and value.`;
  const shared = group > 1 ? ` Each ${group} heads share their key and value matrices.` : "";
  return {
    name: "projections",
    title: crosses ? "Make its query" : "Make its query, key and value",
    note: `${what}${shared} Each number of a result is the input times one column, summed. Only a corner is drawn.`,
    draw: (width) => drawProducts(attention.read, head.projections, width),
  };
}
