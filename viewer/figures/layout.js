// Where a circuit's nodes go: a row for each layer's heads and for each MLP, and a slot in it.
/** @import {Edge} from "viewer/figures/circuit.js" */
import { range } from "viewer/arrays.js";

/**
 * @typedef {object} Part
 * @property {string} name
 * @property {"end" | "head" | "mlp"} kind The input and the logits are the ends.
 * @property {number} layer
 * @property {number} head
 * @property {number} row From the bottom.
 * @property {number} slot From the left.
 * @typedef {{from: Part, to: Part, weight: number}} Link
 */

/** Only the largest edges stand out, so only they steer the layout, which keeps it quick. */
const MOST_LINKS = 160;
const ROUNDS = 8;
/** Costs, beside a crossing's. An edge behind a node seems to end there, which is worse. */
const HIDDEN = 3;
const SLANT = 0.15;
const OFF_CENTRE = 0.02;

/** "a9.h6.q" is the q input of a9.h6. @type {(target: string) => [string, string]} */
export function splitTarget(target) {
  return /\.[qkv]$/.test(target) ? [target.slice(0, -2), target.slice(-1)] : [target, ""];
}

/** @type {(name: string) => Part} */
function partNamed(name) {
  const [layer = name === "input" ? -1 : Infinity, head] = name.match(/\d+/g)?.map(Number) ?? [];
  const kind = head !== undefined ? "head" : name.startsWith("m") ? "mlp" : "end";
  return { name, kind, layer, head: head ?? 0, row: 0, slot: 0 };
}

/** The nodes of these edges by row, with no empty row. @param {Edge[]} edges */
export function rowsOf(edges) {
  const ends = edges.flatMap(({ source, target }) => [source, splitTarget(target)[0]]);
  const parts = [...new Set(["input", "logits", ...ends])].map(partNamed);
  const depth = (/** @type {Part} */ part) => part.layer + (part.kind === "mlp" ? 0.5 : 0);
  const depths = [...new Set(parts.map(depth))].sort((a, b) => a - b);
  for (const part of parts) part.row = depths.indexOf(depth(part));
  parts.sort((a, b) => a.head - b.head);
  return depths.map((_, row) => parts.filter((part) => part.row === row));
}

/** @type {(link: Link, row: number) => number} */
const slotAt = ({ from, to }, row) =>
  from.slot + ((to.slot - from.slot) * (row - from.row)) / (to.row - from.row);

/** @type {(link: Link, part: Part) => boolean} */
const passesBehind = (link, { row, slot }) =>
  link.from.row < row && row < link.to.row && Math.abs(slotAt(link, row) - slot) < 0.6;

/** Edges that lie on each other count too, or one column would be the best layout. @type {(a: Link, b: Link) => boolean} */
function cross(a, b) {
  const low = Math.max(a.from.row, b.from.row);
  const high = Math.min(a.to.row, b.to.row);
  if (a === b || low >= high) return false;
  const below = slotAt(a, low) - slotAt(b, low);
  const above = slotAt(a, high) - slotAt(b, high);
  return below * above < -1e-9 || Math.abs(below) + Math.abs(above) < 0.3;
}

/** The largest edges, with those between the same two nodes as one. @type {(edges: Edge[], parts: Part[]) => Link[]} */
function linksOf(edges, parts) {
  const named = Object.fromEntries(parts.map((part) => [part.name, part]));
  /** @type {Map<string, Link>} */
  const links = new Map();
  for (const { source, target, score } of edges) {
    const [from, to] = [named[source], named[splitTarget(target)[0]]];
    const weight = Math.sqrt(Math.abs(Number(score) / Number(edges[0].score))) || 1;
    const key = `${from.name} ${to.name}`;
    if (!links.has(key)) links.set(key, { from, to, weight });
    if (links.size === MOST_LINKS) break;
  }
  return [...links.values()];
}

/**
 * Gives each node a slot. Each in turn takes the best in its row, by moving or by swapping.
 * @param {Part[][]} rows
 * @param {Edge[]} edges Largest first.
 * @param {number} slots No fewer than any row has nodes.
 */
export function arrange(rows, edges, slots) {
  const parts = rows.flat();
  for (const row of rows) {
    for (const [i, part] of row.entries()) part.slot = Math.floor(((i + 0.5) * slots) / row.length);
  }
  const links = linksOf(edges, parts);
  const own = new Map(
    parts.map((part) => [part, links.filter(({ from, to }) => from === part || to === part)]),
  );
  /** @param {Part | undefined} part */
  const costOf = (part) => {
    if (!part) return 0;
    let cost = OFF_CENTRE * Math.abs(part.slot - (slots - 1) / 2);
    for (const link of links) if (passesBehind(link, part)) cost += HIDDEN * link.weight;
    for (const link of own.get(part) ?? []) {
      const { from, to } = link;
      cost += (SLANT * link.weight * (to.slot - from.slot) ** 2) / (to.row - from.row);
      for (const other of links) if (cross(link, other)) cost += link.weight * other.weight;
      for (const other of parts) if (passesBehind(link, other)) cost += HIDDEN * link.weight;
    }
    return cost;
  };
  /** Whether it found a better slot. @param {Part} part */
  const improve = (part) => {
    const first = part.slot;
    let cost = costOf(part);
    for (const slot of range(slots)) {
      const [other, former] = [rows[part.row].find((each) => each.slot === slot), part.slot];
      if (other === part) continue;
      const before = cost + costOf(other);
      if (other) other.slot = former;
      part.slot = slot;
      const moved = costOf(part);
      if (moved < before && moved + costOf(other) < before - 1e-9) {
        cost = moved;
      } else {
        if (other) other.slot = slot;
        part.slot = former;
      }
    }
    return part.slot !== first;
  };
  // The ends stay in the middle.
  const movable = parts.filter((part) => part.kind !== "end");
  for (let round = 0; round < ROUNDS; round++) {
    if (movable.filter(improve).length === 0) break;
    movable.reverse();
  }
  for (const row of rows) row.sort((a, b) => a.slot - b.slot);
}
