// A table of numbers as colours, with labelled axes, a legend and a cursor for the keyboard.
/** @import {Scale} from "viewer/colour.js" */
import { clamp, range, shrink } from "viewer/arrays.js";
import { image, LEGEND_HEIGHT } from "viewer/colour.js";
import { arrowStep } from "viewer/controls.js";
import { clip, label, svg, widest } from "viewer/dom.js";
import { drawing } from "viewer/figure.js";
import { placeIn, showTip, tipAt } from "viewer/tooltip.js";

/**
 * @typedef {object} Axis
 * @property {string} title
 * @property {string[]} labels
 * @property {boolean} [tokens] If there is no room for every one, positions are shown instead.
 */

/**
 * @typedef {object} HeatMap
 * @property {string} name
 * @property {Axis} rows
 * @property {Axis} cols
 * @property {ArrayLike<number>} values NaN leaves a cell empty.
 * @property {Scale} scale
 * @property {(row: number, col: number) => string} describe
 * @property {(row: number, col: number) => string} [cellText]
 * @property {[number, number]} [cellWidths] The least and the most.
 * @property {number} [cellHeight] By default cells are square.
 * @property {[number, number]} [marked] A row to frame, and the column where the cursor starts.
 * @property {(row: number, col: number) => void} [onPick]
 */

/** Past this many, cells are one picture and not a shape each. */
const MOST_SHAPES = 2500;
const LINE = 11;
const TITLE = 18;

/** The labels that fit when each entry has `size` pixels. @type {(axis: Axis, size: number, least: number) => [number, string][]} */
function ticks(axis, size, least) {
  const roomy = axis.tokens ? 36 : 2 * least;
  const step =
    size >= least
      ? 1
      : ([2, 4, 8, 16, 32, 64, 128, 256, 512].find((n) => n * size >= roomy) ?? 1024);
  return range(Math.ceil(axis.labels.length / step)).map((i) => {
    const index = i * step;
    return [index, axis.tokens && step > 1 ? String(index) : axis.labels[index]];
  });
}

/** @type {(map: HeatMap, width: number) => {left: number, cellWidth: number, cellHeight: number}} */
function measure(map, width) {
  const [least, most] = map.cellWidths ?? [0, 34];
  const sized = (/** @type {number} */ labels) => {
    const left = TITLE + labels + 8;
    const cellWidth = clamp((width - left - 14) / map.cols.labels.length, least, most);
    return {
      left,
      cellWidth,
      cellHeight:
        map.cellHeight ?? Math.max(cellWidth, Math.min(LINE + 3, 160 / map.rows.labels.length)),
    };
  };
  const numbered = sized(30);
  if (numbered.cellHeight < LINE) return numbered;
  return sized(widest(map.rows.labels, Math.min(96, width / 4)));
}

/** @type {(map: HeatMap, width: number, height: number) => SVGElement[]} */
function cells(map, width, height) {
  const [rows, cols] = [map.rows.labels.length, map.cols.labels.length];
  if (rows * cols > MOST_SHAPES && !map.cellText) {
    /** @type {[number, number]} */
    const size = [
      Math.min(rows, Math.floor(height * rows)),
      Math.min(cols, Math.floor(width * cols)),
    ];
    const picture = map.scale.picture(shrink(map.values, [rows, cols], size), size[1]);
    return [image(picture, 0, 0, width * cols, height * rows)];
  }
  const gap = Math.min(width, height) >= 9 ? 1 : 0;
  const edges = gap ? undefined : "crispEdges";
  return range(rows * cols).flatMap((i) => {
    const value = map.values[i];
    if (Number.isNaN(value)) return [];
    const [row, col] = [Math.floor(i / cols), i % cols];
    const [x, y] = [col * width, row * height];
    const size = { width: width - gap, height: height - gap, "shape-rendering": edges };
    const cell = svg("rect", { x, y, ...size, rx: 2 * gap, fill: map.scale.fill(value) });
    if (!map.cellText) return [cell];
    const style = `fill: ${map.scale.ink(value)}`;
    const text = clip(map.cellText(row, col), width - 2);
    return [
      cell,
      label(text, x + width / 2, y + height / 2, "middle", { style, class: "small cell" }),
    ];
  });
}

/** The area that answers the pointer and the arrow keys. @type {(map: HeatMap, width: number, height: number) => SVGElement[]} */
function surface(map, width, height) {
  const [rows, cols] = [map.rows.labels.length, map.cols.labels.length];
  let [row, col] = map.marked ?? [0, 0];
  const cursor = svg("rect", { class: "frame", width, height, visibility: "hidden" });
  /** @type {(across: number, down: number) => [number, number]} */
  const cellAt = (across, down) => [Math.floor(down * rows), Math.floor(across * cols)];
  const moveCursor = () => {
    cursor.setAttribute("transform", `translate(${col * width} ${row * height})`);
    cursor.setAttribute("visibility", "visible");
    cursor.scrollIntoView({ block: "nearest", inline: "nearest" });
    const { right, bottom } = cursor.getBoundingClientRect();
    showTip(map.describe(row, col), right - 8, bottom - 12);
  };
  /** @type {SVGElement} */
  const area = svg("rect", {
    class: map.onPick ? "surface pickable" : "surface",
    width: width * cols,
    height: height * rows,
    fill: "none",
    "pointer-events": "all",
    tabindex: 0,
    role: "application",
    "aria-label": `${map.scale.title}, by ${map.rows.title} and ${map.cols.title}. The arrow keys read the cells.`,
    "data-key": `cells-${map.name}`,
    onblur: () => cursor.setAttribute("visibility", "hidden"),
    onclick: (/** @type {MouseEvent} */ event) => map.onPick?.(...cellAt(...placeIn(area, event))),
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Enter") map.onPick?.(row, col);
      const step = arrowStep(event);
      if (!step) return;
      [row, col] = [clamp(row + step.down, 0, rows - 1), clamp(col + step.across, 0, cols - 1)];
      moveCursor();
    },
  });
  return [tipAt(area, (across, down) => map.describe(...cellAt(across, down))), cursor];
}

/** @type {(map: HeatMap, width: number) => SVGSVGElement} */
export function heatMap(map, width) {
  const { left, cellWidth, cellHeight } = measure(map, width);
  const [across, down] = [cellWidth * map.cols.labels.length, cellHeight * map.rows.labels.length];
  const named = map.cols.tokens && cellWidth >= LINE;
  const colTicks = ticks(map.cols, cellWidth, map.cols.tokens ? LINE : 18);
  const longest = widest(
    colTicks.map(([, text]) => text),
    80,
  );
  const upright = named && longest > cellWidth;
  const top = TITLE + (upright ? longest + 6 : 18);
  const markedRow = map.marked?.[0];

  const rowLabels = ticks(map.rows, cellHeight, LINE).map(([row, text]) =>
    label(clip(text, left - TITLE - 8), -7, (row + 0.5) * cellHeight, "end", {
      class: row === markedRow && cellHeight >= LINE ? "chosen" : undefined,
    }),
  );
  const colLabels = colTicks.map(([col, text]) => {
    const x = (col + 0.5) * cellWidth;
    if (!upright) return label(text, x, -10, "middle");
    return label(clip(text, longest), 0, 0, "start", {
      transform: `translate(${x} -6) rotate(-90)`,
    });
  });
  return drawing(
    Math.max(width, Math.ceil(left + across + 14)),
    top + down + LEGEND_HEIGHT + 4,
    label(map.cols.title, left, 7, "start", { class: "soft small" }),
    label(map.rows.title, 0, 0, "end", {
      class: "soft small",
      transform: `translate(7 ${top}) rotate(-90)`,
    }),
    svg(
      "g",
      { transform: `translate(${left} ${top})` },
      rowLabels,
      colLabels,
      cells(map, cellWidth, cellHeight),
      markedRow !== undefined &&
        svg("rect", {
          class: "frame",
          x: -1,
          y: markedRow * cellHeight - 1,
          width: across + 1,
          height: cellHeight + 1,
          rx: 2,
        }),
      surface(map, cellWidth, cellHeight),
    ),
    map.scale.legend(left, top + down + 4, width - left),
  );
}
