// A circuit as a layered graph, from the input at the bottom to the logits at the top.
/** @import {Edge} from "viewer/figures/circuit.js" */
/** @import {Part} from "viewer/figures/layout.js" */
import { clamp, range } from "viewer/arrays.js";
import { arrowStep } from "viewer/controls.js";
import { label, svg, textWidth, widest } from "viewer/dom.js";
import { drawing } from "viewer/figure.js";
import { arrange, rowsOf, splitTarget } from "viewer/figures/layout.js";
import { withError } from "viewer/figures/plots.js";

/**
 * @typedef {object} Graph
 * @property {Edge[]} edges Largest first.
 * @property {number} helping The sign of a score that moves the metric towards the corrupt one.
 * @property {string} chosen
 * @property {(name: string) => void} onChoose
 * @typedef {Part & {x: number, y: number, width: number, text: string}} Box
 */

const NODE_HEIGHT = 20;
/** More room under the logits, where many wide edges meet. */
const FAN = 28;
/** Where each of a head's inputs lies along its lower side. @type {Record<string, number>} */
const PORTS = { q: -0.3, k: 0, v: 0.3, "": 0 };
/** Past so many edges the rest fade, or they would cover the large ones. */
const CLEAR_EDGES = 40;
const MOST_ROUTED = 300;
const DASHES = "5 3";

/** @type {{edges?: Edge[], slots?: number, rows: Part[][]}} It outlasts a change of node. */
let arranged = { rows: [] };

/** @type {(edges: Edge[], room: number) => {rows: Box[][], width: number, height: number}} */
function place(edges, room) {
  const unplaced = rowsOf(edges);
  const fullest = Math.max(...unplaced.map((row) => row.length));
  // Spare slots let edges pass between nodes. An odd number has a middle one, for the ends.
  const fitting = Math.min(Math.floor(room / (room < 500 ? 38 : 56)), 2 * fullest + 5);
  const slots = Math.max(fullest, fitting - 1 + (fitting % 2));
  if (arranged.edges !== edges || arranged.slots !== slots) {
    arrange(unplaced, edges, slots);
    arranged = { edges, slots, rows: unplaced };
  }
  const across = clamp(room / slots, 27, 110);
  const width = Math.max(room, Math.floor(across * slots));
  const count = unplaced.length;
  const down = clamp(700 / count, 38, 70);
  const full =
    widest(
      unplaced.flat().map(({ name }) => name),
      Infinity,
    ) +
      4 <=
    across;
  const rows = arranged.rows.map((row) =>
    row.map((part) => {
      const text = part.kind === "head" && !full ? `${part.layer}.${part.head}` : part.name;
      return {
        ...part,
        text,
        x: width / 2 + (part.kind === "end" ? 0 : (part.slot - (slots - 1) / 2) * across),
        y: NODE_HEIGHT / 2 + 3 + (count - 1 - part.row) * down + (part.name === "logits" ? 0 : FAN),
        width: part.kind === "end" ? 64 : clamp(textWidth(text) + 6, 0, across - 2),
      };
    }),
  );
  return { rows, width, height: (count - 1) * down + FAN + NODE_HEIGHT + 6 };
}

/**
 * A curve upwards between two points. It bows to one side if it then passes behind fewer nodes.
 * @type {(start: number[], end: number[], rows: Box[][], width: number) => string}
 */
function route([x1, y1], [x2, y2], rows, width) {
  const bend = Math.min((y1 - y2) / 2, 36 + (y1 - y2) / 10);
  /** @type {(t: number, a: number, b: number, c: number, d: number) => number} */
  const along = (t, a, b, c, d) =>
    (1 - t) ** 3 * a + 3 * t * (1 - t) * ((1 - t) * b + t * c) + t ** 3 * d;
  const between = rows.filter(([{ y }]) => y2 < y && y < y1);
  const steps = between.length && Math.ceil(Math.hypot(x2 - x1, y2 - y1) / 8);
  // A bow moves no point up or down, so the row that each lies in is found once.
  const points = range(steps).flatMap((step) => {
    const y = along(step / steps, y1, y1 - bend, y2 + bend, y2);
    const row = between.find(([box]) => Math.abs(box.y - y) < NODE_HEIGHT / 2 + 2);
    return row ? { t: step / steps, row } : [];
  });
  let best = { bow: 0, cost: Infinity };
  for (const bow of [0, 25, -25, 50, -50, 80, -80]) {
    let cost = Math.abs(bow) / 30;
    if (cost >= best.cost) break;
    for (const { t, row } of points) {
      const x = along(t, x1, x1 + bow, x2 + bow, x2);
      if (x < 8 || x > width - 8) cost += 10;
      if (row.some((box) => Math.abs(box.x - x) < box.width / 2 + 4)) cost++;
    }
    if (cost < best.cost) best = { bow, cost };
  }
  return `M${x1} ${y1}C${x1 + best.bow} ${y1 - bend} ${x2 + best.bow} ${y2 + bend} ${x2} ${y2}`;
}

/** @type {(graph: Graph, rows: Box[][], boxes: Record<string, Box>, width: number) => {ends: string[], path: SVGElement}[]} */
function drawEdges({ edges, helping }, rows, boxes, width) {
  const largest = Math.abs(Number(edges[0]?.score));
  return edges.map(({ source, target, score, error }, rank) => {
    const [name, port] = splitTarget(target);
    const [from, to] = [boxes[source], boxes[name]];
    // Edges that have no port of their own spread out, towards where they come from.
    const lean = clamp((from.x - to.x) / 600, -0.3, 0.3);
    const start = [from.x, from.y - NODE_HEIGHT / 2];
    const end = [to.x + to.width * (port ? PORTS[port] : lean), to.y + NODE_HEIGHT / 2];
    const share = score === null || !largest ? 0.05 : Math.abs(score) / largest;
    const faint = score === null ? edges.length : rank + 1;
    const path = svg("path", {
      class: `edge into-${port || "other"}`,
      d: route(start, end, rank < MOST_ROUTED ? rows : [], width),
      "stroke-width": (0.5 + 6 * Math.sqrt(share)).toFixed(2),
      "stroke-opacity": clamp((0.8 * CLEAR_EDGES) / faint, 0.05, 0.8).toFixed(2),
      "stroke-dasharray": Number(score) * helping < 0 && DASHES,
      "data-tip": `${source} → ${target}${score === null ? "" : `\nscore ${withError(score, error)}`}`,
    });
    return { ends: [source, name], path };
  });
}

/** @type {(box: Box, edges: Edge[], chosen: boolean) => SVGElement} */
function drawNode({ name, kind, text, x, y, width }, edges, chosen) {
  const ports = edges
    .filter(({ target }) => target.startsWith(name))
    .map(({ target }) => splitTarget(target))
    .filter(([to]) => to === name);
  const leaving = edges.filter(({ source }) => source === name).length;
  const shape = { x: -width / 2, y: -NODE_HEIGHT / 2, width, height: NODE_HEIGHT };
  const attributes = {
    class: `node pickable ${kind}`,
    transform: `translate(${x} ${y})`,
    role: "button",
    "aria-label": name,
    "aria-pressed": String(chosen),
    "data-key": `node-${name}`,
    "data-tip": `${name}\nedges: ${ports.length} in, ${leaving} out`,
  };
  return svg(
    "g",
    attributes,
    svg("rect", { ...shape, rx: kind === "head" ? 4 : NODE_HEIGHT / 2 }),
    label(text, 0, 0, "middle", { class: textWidth(text) > width + 4 ? "tiny" : "small" }),
    [...new Set(ports.map(([, port]) => port))].map(
      (port) =>
        port &&
        svg("circle", {
          class: `into-${port}`,
          cx: PORTS[port] * width,
          cy: NODE_HEIGHT / 2,
          r: 2,
        }),
    ),
  );
}

/** @type {(graph: Graph, width: number) => [SVGElement, number]} The legend and its height. */
function legend({ edges, helping }, width) {
  const entries = [
    ["q", "query"],
    ["k", "key"],
    ["v", "value"],
    ["other", "MLP or logits"],
  ];
  if (edges.some(({ score }) => Number(score) * helping < 0))
    entries.push(["other", `works against (score ${helping < 0 ? ">" : "<"} 0)`, DASHES]);
  let [x, y] = [0, 7];
  const drawn = entries.flatMap(([port, text, dashes]) => {
    const size = textWidth(text) + 30;
    if (x + size > width + 10) [x, y] = [0, y + 18];
    const line = { d: `M${x} ${y}h20`, "stroke-width": 3, "stroke-dasharray": dashes };
    const name = label(text, x + 24, y, "start", { class: "soft small" });
    x += size;
    return [svg("path", { class: `into-${port}`, ...line }), name];
  });
  return [svg("g", { class: "legend" }, drawn), y + 16];
}

/** The node that an arrow key leads to. @type {(rows: Box[][], box: Box, step: {across: number, down: number}) => Box} */
function neighbour(rows, box, { across, down }) {
  const row = rows[clamp(box.row - down, 0, rows.length - 1)];
  if (!down) return row[clamp(row.indexOf(box) + across, 0, row.length - 1)];
  return row.reduce((a, b) => (Math.abs(b.x - box.x) < Math.abs(a.x - box.x) ? b : a));
}

/** @type {(graph: Graph, room: number) => SVGSVGElement} */
export function drawGraph(graph, room) {
  const { edges, chosen, onChoose } = graph;
  const { rows, width, height } = place(edges, room);
  const boxes = Object.fromEntries(rows.flat().map((box) => [box.name, box]));
  const lines = drawEdges(graph, rows, boxes, width);
  const nodes = new Map(
    rows.flat().map((box) => [box.name, drawNode(box, edges, box.name === chosen)]),
  );
  const [key, top] = legend(graph, room);
  const group = svg(
    "g",
    {
      transform: `translate(0 ${top})`,
      role: "application",
      "aria-label": "The circuit. The arrow keys move between its nodes, and Enter opens one.",
    },
    lines.map(({ path }) => path).reverse(),
    [...nodes.values()],
  );

  /** @param {string} name Empty lights none. */
  const light = (name) => {
    const near = new Set([name]);
    for (const { ends, path } of lines) {
      if (path.classList.toggle("lit", ends.includes(name))) near.add(ends[0]).add(ends[1]);
    }
    for (const [each, node] of nodes) node.classList.toggle("lit", near.has(each));
    group.classList.toggle("dimmed", name !== "");
  };
  for (const [name, node] of nodes) {
    const toggle = () => onChoose(name === chosen ? "" : name);
    node.tabIndex = name === (chosen || "logits") ? 0 : -1;
    node.onpointerenter = () => light(name);
    node.onfocus = () => node.matches(":focus-visible") && light(name);
    node.onpointerleave = node.onblur = () => light(chosen);
    node.onclick = toggle;
    node.onkeydown = (event) => {
      const step = arrowStep(event);
      if (step) nodes.get(neighbour(rows, boxes[name], step).name)?.focus();
      if (event.key === "Escape" && chosen) onChoose("");
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      toggle();
    };
  }
  light(chosen);
  return drawing(width, top + height, key, group);
}
