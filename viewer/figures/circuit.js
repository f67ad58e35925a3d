// A checked circuit: its graph, its curve of faithfulness, and a closer look at one node.
/** @import {Packed} from "viewer/answers.js" */
/** @import {App} from "viewer/app.js" */
/** @import {Child} from "viewer/dom.js" */
import { clamp, unpack } from "viewer/arrays.js";
import { controls, menu } from "viewer/controls.js";
import { html, introduction, message } from "viewer/dom.js";
import { save } from "viewer/export.js";
import { exporter, figure } from "viewer/figure.js";
import { counted, drawCurve } from "viewer/figures/curve.js";
import { drawGraph } from "viewer/figures/graph.js";
import { rowsOf, splitTarget } from "viewer/figures/layout.js";
import { drawRanking, withError } from "viewer/figures/plots.js";
import { joinCharacters, rounded } from "viewer/text.js";
import { gridFigure, linesFigure } from "viewer/views/attention.js";

/**
 * As in include/clearhead/circuits.hpp, with null for NaN.
 * @typedef {{source: string, target: string, score: number | null, error: number | null}} Edge
 * @typedef {{top: number, edges: number, kept: number | null, faithfulness: number | null,
 *   error: number | null}} Size
 * @typedef {Omit<Size, "edges"> & {kind: "circuit", edges: Edge[], clean: number, corrupt: number,
 *   ablation: string, method: string | null, all_edges: number, cases: number, curve: Size[],
 *   curve_edges: Edge[], tokens: string[], patterns: Record<string, Packed | (number | null)[][]>}} Circuit
 */

/** More would be too faint to see, and slow. */
const MOST_DRAWN = 4000;
const MOST_LISTED = 15;

/** @type {WeakMap<Size, {edges: Edge[], drawn: Edge[]}>} */
const known = new WeakMap();

/** Largest first. They are the same lists each time, so that a layout can be kept. @type {(circuit: Circuit, size: Size) => {edges: Edge[], drawn: Edge[]}} */
function edgesOf(circuit, size) {
  if (!known.has(size)) {
    const edges = circuit.curve_edges.slice(0, size.edges);
    edges.sort((a, b) => Math.abs(Number(b.score)) - Math.abs(Number(a.score)));
    known.set(size, { edges, drawn: edges.slice(0, MOST_DRAWN) });
  }
  return known.get(size) ?? { edges: [], drawn: [] };
}

/** @type {(circuit: Circuit, size: Size) => string} */
function summary({ clean, corrupt, cases, ablation }, { kept, faithfulness, error }) {
  const others =
    ablation === "corrupt"
      ? "carried its value on the corrupt prompt"
      : `was ablated (${ablation})`;
  return `On ${counted(cases, "prompt")}, the metric${cases > 1 ? "’s mean" : ""} is ${withError(clean)} clean and ${withError(corrupt)} corrupt. The circuit kept ${withError(kept)} while every other edge ${others}: a faithfulness of ${withError(faithfulness, error)}${error === null ? "" : " (standard error)"}.`;
}

/** @type {(app: App, circuit: Circuit, size: Size, chosen: string) => HTMLElement} */
function graphFigure(app, circuit, size, chosen) {
  const { clean, corrupt, ablation, method, all_edges, cases, curve } = circuit;
  const { edges, drawn } = edgesOf(circuit, size);
  const graph = {
    edges: drawn,
    helping: Math.sign(corrupt - clean),
    chosen,
    onChoose: (/** @type {string} */ node) => app.set({ node }),
  };
  const scored = edges.some(({ score }) => score !== null);
  const note = [
    edges.length === 0 && "No edge lies on a path from the input to the logits.",
    scored &&
      `An edge is wider the larger its ${method ? `${method.toUpperCase()} ` : ""}score, and coloured by the input that it feeds.`,
    edges.length > 0 && !scored && "These edges were given, and have no scores.",
    drawn.length < edges.length && `Only the largest ${counted(MOST_DRAWN, "edge")} are drawn.`,
    edges.length > 0 && "Choose a head to see its attention.",
  ];
  /** @type {[number, string][]} */
  const sizes = curve.map(({ top, edges }) => [
    top,
    counted(edges, "edge") + (top > edges ? ` (top ${top.toLocaleString("en")})` : ""),
  ]);
  const card = figure(
    "circuit",
    `${counted(edges.length, "edge")}, faithfulness ${withError(size.faithfulness, size.error, rounded)}`,
    note.filter(Boolean).join(" "),
    (width) => drawGraph(graph, width),
    curve.length > 1 && controls(menu("Size", sizes, size.top, (top) => app.set({ top }))),
  );
  const saveJson = () => {
    const nodes = edges.length ? rowsOf(edges).flatMap((row) => row.map(({ name }) => name)) : [];
    const shown = { clean, corrupt, ...size, ablation, method, all_edges, cases, nodes, edges };
    save(new Blob([JSON.stringify(shown, null, 1)], { type: "application/json" }), "circuit.json");
  };
  card.querySelector(".heading")?.append(exporter("circuit", "json", saveJson));
  return card;
}

/** @type {(edges: Edge[], chosen: string) => HTMLElement} */
function listFigure(edges, chosen) {
  const own = chosen
    ? edges.filter(({ source, target }) => source === chosen || splitTarget(target)[0] === chosen)
    : edges;
  const listed = own.slice(0, MOST_LISTED);
  const ranking = {
    columns: [
      { title: "from", labels: listed.map(({ source }) => source) },
      { title: "to", labels: listed.map(({ target }) => target) },
    ],
    measure: "score",
    values: listed.map(({ score }) => score),
    errors: listed.map(({ error }) => error),
  };
  const cut =
    listed.length < own.length
      ? ` These are ${MOST_LISTED} of ${own.length.toLocaleString("en")}.`
      : "";
  const note = `A score estimates the metric’s change if that edge alone carried its corrupt value.${cut}`;
  return figure("edges", chosen ? `Edges of ${chosen}` : "The largest edges", note, (width) =>
    drawRanking(ranking, width),
  );
}

/** @type {(app: App, circuit: Circuit, name: string) => Child[]} */
function patternFigures(app, { tokens, patterns }, name) {
  const [, layer, head] = name.match(/^a(\d+)\.h(\d+)$/)?.map(Number) ?? [];
  if (head === undefined) return [];
  const pattern = patterns[name];
  if (!pattern) return [message(`this page does not hold the attention pattern of ${name}`)];
  const count = tokens.length;
  let weights = Array.isArray(pattern)
    ? Float32Array.from(pattern.flat(), (weight) => weight ?? NaN)
    : unpack(pattern);
  const isLater = (/** @type {number} */ i) => i % count > Math.floor(i / count);
  const causal = weights.every((weight, i) => !isLater(i) || weight === 0);
  if (causal) weights = weights.map((weight, i) => (isLater(i) ? NaN : weight));
  const names = joinCharacters(tokens);
  /** @param {number} wanted */
  const among = (wanted) => clamp(wanted < 0 ? count : Math.floor(wanted), 0, count - 1);
  const [query, key] = [app.state.query, app.state.key].map(among);
  const texts = { kind: "", queries: names, keys: names };
  const stack = { ...texts, causal, layers: [layer], heads: [head] };
  const focus = { ...texts, stacks: [stack], stack, dropped: 0, layer, head, query, key };
  return [gridFigure(app, focus, weights), linesFigure(app, focus, weights)];
}

/** @type {(app: App, circuit: Circuit) => Child[]} */
export function circuitView(app, circuit) {
  const { curve, all_edges } = circuit;
  const sizeOf = (/** @type {number} */ wanted) => curve.find(({ top }) => top === wanted);
  const size = sizeOf(app.state.top) ?? sizeOf(circuit.top);
  if (!size) return [message("this circuit’s own size is not on its curve")];
  const { edges, drawn } = edgesOf(circuit, size);
  const chosen = rowsOf(drawn)
    .flat()
    .find(({ name }) => name === app.state.node);
  const name = chosen?.name ?? "";

  const close = () => {
    /** @type {SVGElement | null} */ (
      document.querySelector('.node[aria-pressed="true"]')
    )?.focus();
    app.set({ node: "" });
  };
  const closer = html(
    "div",
    { class: "heading" },
    html("h3", {}, chosen?.kind === "head" ? `${name}, on the first clean prompt` : name),
    html("button", { class: "quiet", "data-key": "close", onclick: close }, "Close"),
  );
  const details = html(
    "div",
    // A scrolled panel keeps its place while it shows the same node.
    { class: chosen ? "details open" : "details", "data-key": `details-${name}` },
    chosen && closer,
    patternFigures(app, circuit, name),
    edges.length > 0 && listFigure(edges, name),
  );
  const note = `At 1 the circuit does as the whole model; at 0, as on the corrupt prompt.${curve.length > 1 ? " Choose a point to draw it." : ""}`;
  const chart = figure("faithfulness", "Faithfulness by size", note, (width) =>
    drawCurve(curve, size, ({ top }) => app.set({ top }), width),
  );
  return [
    ...introduction(
      `A circuit of ${edges.length.toLocaleString("en")} of the model’s ${counted(all_edges, "edge")}`,
      summary(circuit, size),
    ),
    html(
      "div",
      { class: "circuit" },
      graphFigure(app, circuit, size, name),
      html("div", {}, chart, details),
    ),
  ];
}
