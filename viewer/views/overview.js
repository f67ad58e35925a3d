// Every head as a small picture: by layer, or sorted by its weight on one link.
/** @import {Answers} from "viewer/answers.js" */
/** @import {App} from "viewer/app.js" */
/** @import {Focus} from "viewer/focus.js" */
import { clamp, unpack } from "viewer/arrays.js";
import { image, LEGEND_HEIGHT, shareScale, theme } from "viewer/colour.js";
import { arrowStep, controls, menu, toggle } from "viewer/controls.js";
import { label, svg } from "viewer/dom.js";
import { drawing, figure } from "viewer/figure.js";
import { headName, headsOff } from "viewer/state.js";
import { exact, named, quoted, rounded, shown } from "viewer/text.js";

/** @typedef {{layer: number, head: number, picture: string, weight: number}} Tile */

const GAP = 3;
const MOST_SORTED = 30;
/** @type {{overview?: object, theme?: string, pictures: string[]}} They outlast a change of head. */
let painted = { pictures: [] };

/** @param {Answers["overview"]} overview */
export const samplingNote = ({ sampled, rows }) =>
  sampled ? ` The text is long, so each square shows only ${rows} evenly spaced queries.` : "";

/** @param {Answers["overview"]} overview */
function picturesOf(overview) {
  if (painted.overview !== overview || painted.theme !== theme()) {
    const [cells, size, scale] = [
      unpack(overview.cells),
      overview.rows * overview.cols,
      shareScale(""),
    ];
    const pictures = Array.from({ length: cells.length / size }, (_, i) =>
      scale.picture(cells.subarray(i * size, (i + 1) * size), overview.cols),
    );
    painted = { overview, theme: theme(), pictures };
  }
  return painted.pictures;
}

/** @type {(app: App, focus: Focus, tiles: Tile[], width: number) => SVGSVGElement} */
function drawTiles(app, focus, tiles, width) {
  const { stack, kind } = focus;
  const { sorted } = app.state;
  const [left, top] = sorted ? [2, 2] : [36, 34];
  const cols = sorted ? Math.floor(width / 68) : stack.heads.length;
  const across = clamp((width - left) / cols, 14, 84);
  const [size, down] = [across - (sorted ? 3 : 1) * GAP, across + (sorted ? 12 : 0)];
  const current = tiles.findIndex(
    ({ layer, head }) => layer === focus.layer && head === focus.head,
  );
  const pick = (/** @type {Tile} */ { layer, head }) => app.set({ layer, head });
  const link = `${quoted(focus.queries[focus.query])} → ${quoted(focus.keys[focus.key])}`;
  let reached = Math.max(current, 0); // Keys may come faster than the page is drawn.
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const step = arrowStep(event);
    if (!step) return;
    reached = clamp(reached + step.across + step.down * cols, 0, tiles.length - 1);
    pick(tiles[reached]);
  };

  const drawn = tiles.map((tile, i) => {
    const { layer, head, weight } = tile;
    const isOff = headsOff(app.state).includes(headName({ kind, layer, head }));
    const takesFocus = i === Math.max(current, 0);
    const attributes = {
      class: "tile pickable",
      transform: `translate(${left + (i % cols) * across} ${top + Math.floor(i / cols) * down})`,
      role: "radio",
      "aria-checked": String(i === current),
      "aria-label": `Head ${layer}.${head}`,
      "data-tip": `Head ${layer}.${head}${isOff ? " (off)" : ""}\n${link}: ${exact(weight)}`,
      "data-key": takesFocus && "tile",
      tabindex: takesFocus ? 0 : -1,
    };
    const onclick = (/** @type {MouseEvent} */ event) => {
      /** @type {Element} */ (event.currentTarget).setAttribute("data-key", "tile");
      pick(tile);
    };
    return svg(
      "g",
      { ...attributes, onclick, onkeydown },
      image(tile.picture, 0, 0, size, size),
      svg("rect", { class: i === current ? "frame" : "rule", width: size, height: size }),
      isOff && svg("path", { class: "frame", d: `M0 ${size}L${size} 0` }),
      sorted && label(`${layer}.${head}`, 0, size + 9, "start", { class: "small" }),
      sorted && label(rounded(weight), size, size + 9, "end", { class: "small soft number" }),
    );
  });
  const axes = [
    label("head", left, 7, "start", { class: "soft small" }),
    label("layer", 0, 0, "end", {
      class: "soft small",
      transform: `translate(7 ${top}) rotate(-90)`,
    }),
    ...stack.heads.map((head, i) =>
      label(String(head), left + i * across + size / 2, top - 9, "middle", { class: "small" }),
    ),
    ...stack.layers.map((layer, i) =>
      label(String(layer), left - 6, top + i * down + size / 2, "end", { class: "small" }),
    ),
  ];
  const bottom = top + Math.ceil(tiles.length / cols) * down;
  return drawing(
    Math.max(width, Math.floor(left + cols * across)),
    bottom + LEGEND_HEIGHT,
    !sorted && axes,
    svg("g", { role: "radiogroup", "aria-label": "Heads" }, drawn),
    shareScale("attention weight").legend(left, bottom, width - left),
  );
}

/** @type {(app: App, focus: Focus) => Promise<HTMLElement>} */
export async function overviewFigure(app, focus) {
  const { stack, kind, query, key, queries, keys } = focus;
  const [overview, rows] = await Promise.all([
    app.askOfText("overview", { kind }),
    app.askOfText("rows", { kind, query }),
  ]);
  const [pictures, weights] = [picturesOf(overview), unpack(rows.weights)];
  const tiles = stack.layers
    .flatMap((layer) => stack.heads.map((head) => ({ layer, head })))
    .map((place, i) => ({
      ...place,
      picture: pictures[i],
      weight: weights[i * keys.length + key] || 0,
    }));
  const { sorted } = app.state;
  const shownTiles = sorted
    ? [...tiles].sort((a, b) => b.weight - a.weight).slice(0, MOST_SORTED)
    : tiles;

  const choice = controls(
    toggle(app, `Sort by ${named(queries[query])}`, "sorted"),
    menu(
      "to",
      keys.map((token, i) => [i, `${i}: ${shown(token)}`]),
      key,
      (position) => app.set({ key: position, sorted: true }),
    ),
  );
  const title = sorted
    ? `Heads that link ${named(queries[query])} to ${named(keys[key])}`
    : "Every head";
  const note = sorted
    ? `The strongest ${shownTiles.length} of ${tiles.length}, each with its weight on that link.`
    : "Pick one to look closer.";
  return figure(
    "overview",
    title,
    note + samplingNote(overview),
    (width) => drawTiles(app, focus, shownTiles, width),
    choice,
  );
}
