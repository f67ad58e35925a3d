// Vectors as strips of colour, and tables whose cells are text, strips or bars.
/** @import {Scale} from "viewer/colour.js" */
import { clamp, shrink, usualSize } from "viewer/arrays.js";
import { image, LEGEND_HEIGHT, signedScale } from "viewer/colour.js";
import { clip, label, svg, widest } from "viewer/dom.js";
import { drawing } from "viewer/figure.js";
import { exact } from "viewer/text.js";
import { tipAt } from "viewer/tooltip.js";

/**
 * @typedef {object} Cell It is a strip if it has a `vector`, a bar if it has a `share`, or else text.
 * @property {string} text A strip's name.
 * @property {string} [tip]
 * @property {string} [style] A bar's may be "for" or "against", to point right or left from an axis.
 * @property {Float32Array} [vector]
 * @property {number} [share] From 0 to 1.
 * @property {number} [formerShare] Drawn as a thin line under the bar.
 */

const GAP = 10;

/** @param {number} limit */
const vectorScale = (limit) => signedScale("each number in the vector", limit, true);

/** @type {(name: string, vector: Float32Array, scale: Scale, x: number, y: number, width: number) => SVGElement} */
function strip(name, vector, scale, x, y, width) {
  const count = clamp(Math.floor(width), 1, vector.length);
  const picture = scale.picture(shrink(vector, [1, vector.length], [1, count]), count);
  return tipAt(image(picture, x, y - 8, width, 16), (across) => {
    const index = Math.floor(across * vector.length);
    return `${name}\nnumber ${index} of ${vector.length}: ${exact(vector[index])}`;
  });
}

/**
 * Named vectors, one under another. An empty one is left out.
 * @param {[string, Float32Array, [number, number]?][]} entries Each may name a part of it to frame, from 0 to 1.
 * @param {number} width
 * @param {number} [leading] How many of the vectors set the scale.
 */
export function strips(entries, width, leading = Infinity) {
  const present = entries.filter(([, vector]) => vector.length > 0);
  const scale = vectorScale(usualSize(present.slice(0, leading).map(([, vector]) => vector)));
  const bottom = present.length * 44;
  const parts = present.flatMap(([name, vector, part], i) => [
    label(clip(name, width - 40), 0, 44 * i + 8),
    label(String(vector.length), width, 44 * i + 8, "end", { class: "soft small" }),
    strip(name, vector, scale, 1, 44 * i + 27, width - 2),
    part &&
      svg("rect", {
        class: "frame",
        x: 1 + part[0] * (width - 2),
        y: 44 * i + 18,
        width: (part[1] - part[0]) * (width - 2),
        height: 18,
      }),
  ]);
  return drawing(width, bottom + LEGEND_HEIGHT - 6, parts, scale.legend(0, bottom - 6, width));
}

/**
 * @param {Cell} cell
 * @param {{x: number, size: number, indent: number, signed: boolean}} column The text takes its
 *   `indent`. If it is signed, 0 is in the middle of the rest.
 * @param {number} y
 * @param {number} rowHeight
 */
function bar(cell, { x, size, indent, signed }, y, rowHeight) {
  const unit = Math.max(size - indent, 4) / (signed ? 2 : 1);
  const length = (share = 0) => clamp(share, 0, 1) * unit;
  const zero = x + indent + (signed ? unit : 0);
  const against = cell.style === "against";
  return [
    label(cell.text, x + indent - 6, y, "end", { class: "number" }),
    svg("rect", {
      class: against ? "against" : "bar",
      x: against ? zero - length(cell.share) : zero,
      y: y - 6,
      width: length(cell.share),
      height: cell.formerShare === undefined ? 12 : 8,
      rx: 2,
    }),
    svg("rect", { class: "ghost", x: zero, y: y + 4, width: length(cell.formerShare), height: 3 }),
    signed &&
      svg("rect", {
        class: "ghost",
        x: zero - 0.5,
        y: y - rowHeight / 2,
        width: 1,
        height: rowHeight,
      }),
  ];
}

/**
 * Text columns are as wide as they need; strips and bars share the rest.
 * @param {string[]} titles Empty for no heading.
 * @param {(Cell | null)[][]} rows
 * @param {number} width
 * @param {number} [rowHeight]
 * @param {number} [limit] Of the strips' scale, which otherwise suits them.
 */
export function table(titles, rows, width, rowHeight = 22, limit = undefined) {
  const columns = rows[0].map((_, col) => {
    const own = rows.flatMap((row) => row[col] ?? []);
    const drawn = own.some((cell) => cell.vector || cell.share !== undefined);
    const size = widest(
      [titles[col] ?? "", ...own.map((cell) => cell.text)],
      Math.max(width / 4, 96),
    );
    return {
      drawn,
      size,
      indent: Math.max(
        widest(
          own.map((cell) => (cell.vector ? "" : cell.text)),
          width / 2,
        ),
        44,
      ),
      right: !drawn && own.some((cell) => cell.style?.includes("number")),
      signed: own.some((cell) => cell.style === "for" || cell.style === "against"),
      x: 0,
    };
  });
  const drawnCount = columns.filter((column) => column.drawn).length;
  const taken = columns.reduce((sum, column) => sum + (column.drawn ? 0 : column.size) + GAP, -GAP);
  let end = 0;
  for (const column of columns) {
    if (column.drawn) column.size = Math.max((width - taken) / drawnCount, column.indent + 16);
    column.x = end;
    end += column.size + GAP;
  }

  const vectors = rows.flat().flatMap((cell) => (cell?.vector ? [cell.vector] : []));
  const scale = vectorScale(limit ?? usualSize(vectors));
  const top = titles.length ? 24 : 0;
  /** @type {(cell: Cell, col: number, y: number) => SVGElement} */
  const drawCell = (cell, col, y) => {
    const { x, size, right } = columns[col];
    if (cell.vector) return strip(cell.text, cell.vector, scale, x, y, size);
    const area = {
      x,
      y: y - rowHeight / 2,
      width: size,
      height: rowHeight,
      fill: "none",
      "pointer-events": "all",
    };
    const content =
      cell.share !== undefined
        ? bar(cell, columns[col], y, rowHeight)
        : label(clip(cell.text, size), right ? x + size : x, y, right ? "end" : "start", {
            class: cell.style,
          });
    return svg(
      "g",
      { "data-tip": cell.tip, "data-column": titles[col] },
      content,
      svg("rect", area),
    );
  };
  const bottom = top + rows.length * rowHeight;
  return drawing(
    Math.max(width, Math.floor(end - GAP)),
    bottom + (vectors.length ? LEGEND_HEIGHT : 0),
    titles.map((text, col) => drawCell({ text, style: "soft small heading" }, col, 8)),
    top > 0 && svg("path", { class: "rule", d: `M0 20.5H${end - GAP}` }),
    rows.map((row, i) =>
      svg(
        "g",
        { class: "row" },
        row.map((cell, col) => cell && drawCell(cell, col, top + (i + 0.5) * rowHeight)),
      ),
    ),
    vectors.length > 0 && scale.legend(0, bottom, width),
  );
}
