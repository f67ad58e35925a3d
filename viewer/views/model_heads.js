// The heads of one attention layer in the picture: each one's pattern, and one's weights as lines.
/** @import {Picture} from "viewer/views/model.js" */
/** @import {Panel, Span} from "viewer/views/model_parts.js" */
import { range, unpack } from "viewer/arrays.js";
import { image, shareScale } from "viewer/colour.js";
import { clip, label, svg, textWidth } from "viewer/dom.js";
import { headName, headsOff } from "viewer/state.js";
import { exact, named, rounded } from "viewer/text.js";
import {
  CHIP_HEIGHT,
  chip,
  fitTokens,
  frame,
  line,
  middle,
  outline,
  radioGroup,
  split,
  tokenTip,
} from "viewer/views/model_parts.js";
import { samplingNote } from "viewer/views/overview.js";

const LARGEST_TILE = 32;
const LINES_HEIGHT = 30;
const TITLE_HEIGHT = 25;
const WEIGHTS_HEIGHT = 14;
const FORMULA_HEIGHT = 20;
const PADDING = 8;

/** Each head's whole pattern, as a small square. @type {(picture: Picture, tiles: Span[], top: number) => SVGElement} */
function patternTiles({ app, focus, overview }, tiles, top) {
  const { kind, layer, stack } = focus;
  const [cells, size] = [unpack(overview.cells), overview.rows * overview.cols];
  const scale = shareScale("");
  /** @param {number} head */
  const draw = (head) => {
    const { x, width } = tiles[head];
    const index = stack.layers.indexOf(layer) * stack.heads.length + stack.heads.indexOf(head);
    const pattern = scale.picture(cells.subarray(index * size, (index + 1) * size), overview.cols);
    const isOff = headsOff(app.state).includes(headName({ kind, layer, head }));
    const cross = `M${x} ${top}l${width} ${width}m0 ${-width}l${-width} ${width}`;
    return {
      title: `Head ${layer}.${head}${isOff ? ", switched off" : ""}`,
      children: [
        svg("rect", { class: "outline tint-plain", x, y: top, width, height: width, rx: 1 }),
        image(pattern, x, top, width, width),
        isOff && svg("path", { class: "frame", d: cross }),
        head === focus.head && frame({ x: x - 1, width: width + 2 }, top - 1, width + 2),
      ],
    };
  };
  return radioGroup("heads", stack.heads, focus.head, (head) => app.set({ head }), draw);
}

/** The keys with most weight, each with a line up to `to`. @type {(picture: Picture, span: Span, top: number, to: [number, number]) => SVGElement[]} */
function weightedKeys({ focus, head }, span, top, [toX, toY]) {
  const scale = shareScale("");
  const heaviest = [...head.keys].sort((a, b) => b.weight - a.weight).map((key) => key.position);
  return fitTokens(focus.keys, heaviest, span).map((place) => {
    const { weight = 0, score } = head.keys.find((key) => key.position === place.position) ?? {};
    const [token, x] = [focus.keys[place.position], middle(place)];
    const tip = tokenTip(focus.keys, place.position);
    const under = top + CHIP_HEIGHT + 8;
    if (score === null) {
      const greyed = chip(token, place, top, { box: "fill: none", text: "fill: var(--soft)" });
      const strike = line([place.x + 1, top + 10], [place.x + place.width - 1, top + 10]);
      return svg("g", { class: "key", "data-tip": `${tip}\nmasked` }, greyed, strike);
    }
    const halfway = (top + toY) / 2;
    return svg(
      "g",
      { class: "key", "data-tip": `${tip}\nweight ${exact(weight)}` },
      svg("path", {
        class: "link",
        d: `M${x} ${top}C${x} ${halfway} ${toX} ${halfway} ${toX} ${toY}`,
        "stroke-width": 0.4 + 6 * weight,
        opacity: 0.3 + 0.7 * Math.sqrt(weight),
      }),
      chip(token, place, top, {
        box: `fill: ${scale.fill(weight)}`,
        text: `fill: ${scale.ink(weight)}`,
      }),
      weight >= 0.05 &&
        label(`${rounded(100 * weight, 0)}%`, x, under, "middle", { class: "soft small" }),
    );
  });
}

/** A bracket under each group of heads that share their keys and values. @type {(tiles: Span[], group: number, y: number) => SVGElement[]} */
function groupBrackets(tiles, group, y) {
  if (group === 1) return [];
  return range(tiles.length / group).map((i) => {
    const [first, last] = [tiles[i * group], tiles[(i + 1) * group - 1]];
    const [left, right] = [first.x + first.width / 4, last.x + (3 * last.width) / 4];
    return line([left, y - 4], [left, y], [right, y], [right, y - 4]);
  });
}

/** How this model turns a query and the keys into weights. @param {Picture} picture */
function formula({ focus, head }) {
  const scaled = head.scale === 1 ? "q·k" : `q·k × ${Number(head.scale.toPrecision(3))}`;
  const terms = [head.cap ? `cap(${scaled})` : scaled];
  if (head.biased) terms.push("distance bias");
  if (focus.stack.causal) terms.push("mask");
  return `softmax(${terms.join(" + ")})`;
}

/** @type {(picture: Picture) => {title: string, note: string}} */
function describeHeads({ focus, facts, overview }) {
  const [what, sources] =
    focus.kind === "cross"
      ? ["Cross-attention", "the source’s tokens"]
      : focus.stack.causal
        ? ["Masked attention", "itself and earlier tokens"]
        : ["Attention", "all tokens"];
  const grouped = facts.kv_heads < facts.heads;
  const groups = facts.kv_heads === 1 ? "1 group" : `${facts.kv_heads} groups`;
  const sharing = grouped ? " A group shares its keys and values." : "";
  return {
    title: `${what}: ${facts.heads} heads${grouped ? `, ${groups}` : ""}`,
    note: `In each head, ${named(focus.queries[focus.query])} weighs ${sources} by how well their keys match its query, and takes the weighted sum of their values. The lines are head ${focus.head}’s weights. Each square is one head’s weights for the whole text.${samplingNote(overview)}${sharing}`,
  };
}

/** @type {(panel: Panel, picture: Picture, span: Span) => void} */
export function drawHeads(panel, picture, span) {
  const { app, focus, facts } = picture;
  const inner = { x: span.x + PADDING, width: span.width - 2 * PADDING };
  const gap = facts.heads > 16 ? 2 : 4;
  const row = Math.min(inner.width, facts.heads * (LARGEST_TILE + gap) - gap);
  const tiles = split({ x: middle(inner) - row / 2, width: row }, facts.heads, gap);
  const keysHeight = LINES_HEIGHT + CHIP_HEIGHT + WEIGHTS_HEIGHT;
  const height = TITLE_HEIGHT + tiles[0].width + keysHeight + FORMULA_HEIGHT;
  const top = panel.rise(height);
  const underTiles = top + TITLE_HEIGHT + tiles[0].width;
  const keys = weightedKeys(picture, inner, underTiles + LINES_HEIGHT, [
    middle(tiles[focus.head]),
    underTiles + 3,
  ]);

  const { title, note } = describeHeads(picture);
  const how = clip(formula(picture), inner.width * 1.1);
  const count = `${keys.length} of ${focus.keys.length} keys`;
  const saysCount = keys.length < focus.keys.length && textWidth(how + count) < inner.width * 1.1;
  const [lastLine, soft] = [top + height - 11, { class: "soft small" }];
  const onOpen = () => app.set({ view: "steps", step: "softmax" });
  panel.front.push(
    panel.link(
      { name: "heads", title, tint: "attention", note, onOpen },
      outline("attention", span, top, height),
      label(clip(title, inner.width), inner.x, top + 12),
      groupBrackets(tiles, facts.heads / facts.kv_heads, underTiles + 6),
      keys,
      label(how, inner.x, lastLine, "start", soft),
      saysCount && label(count, inner.x + inner.width, lastLine, "end", soft),
    ),
    patternTiles(picture, tiles, top + TITLE_HEIGHT),
  );
  panel.notes.push({ y: top + height / 2, text: note });
}
