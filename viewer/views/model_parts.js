// What the picture of the model is made of: boxes, wires, additions, vectors and tokens.
/** @import {Child} from "viewer/dom.js" */
import { clamp, usualSize } from "viewer/arrays.js";
import { signedScale } from "viewer/colour.js";
import { arrowStep } from "viewer/controls.js";
import { clip, label, svg, textWidth } from "viewer/dom.js";
import { exact, quoted, shown } from "viewer/text.js";
import { tipAt } from "viewer/tooltip.js";

/** @typedef {{x: number, width: number}} Span */

/**
 * @typedef {object} Vector
 * @property {Float32Array} values Its first numbers.
 * @property {number} [size] How many it has in all.
 * @property {Float32Array} [scaledLike] Another vector, whose colour scale it takes.
 */

/**
 * @typedef {object} Part A box in the picture.
 * @property {string} name Unique in its panel.
 * @property {string} title
 * @property {string} tint
 * @property {string} note One sentence on what it does.
 * @property {() => void} onOpen
 * @property {Vector} [vector] What it gives.
 */

export const BOX_HEIGHT = 26;
export const TALL_BOX_HEIGHT = 40;
export const WIRE_LENGTH = 13;
export const PLUS_RADIUS = 10;
export const CHIP_HEIGHT = 20;
const CELL_WIDTH = 7;
const CELL_HEIGHT = 12;
const PADDING = 8;
const CHIP_GAP = 3;

/** @param {Span} span */
export const middle = ({ x, width }) => x + width / 2;

/** @type {(span: Span, count: number, gap?: number) => Span[]} */
export function split({ x, width }, count, gap = 8) {
  const each = (width - gap * (count - 1)) / count;
  return Array.from({ length: count }, (_, i) => ({ x: x + i * (each + gap), width: each }));
}

/** Each vector has a scale of its own, as their sizes differ a thousandfold. */
export function relativeScale() {
  const scale = signedScale("a vector’s first numbers, on a scale of its own", 1);
  scale.ticks = [
    [-1, "negative"],
    [0, "0"],
    [1, "positive"],
  ];
  return scale;
}

/** A part of the picture. It is drawn upwards from y = 0, as the values flow. */
export class Panel {
  /** The height reached so far. It is negative. */
  y = 0;
  /** @type {Child[]} */
  back = [];
  /** @type {Child[]} */
  front = [];
  /** @type {{y: number, text: string}[]} For the margin, if there is one. */
  notes = [];
  scale = relativeScale();
  /** How far short of the right edge the narrowest boxes end. */
  inset = 0;

  /**
   * @param {string} name
   * @param {number} width
   */
  constructor(name, width) {
    this.name = name;
    this.width = width;
  }

  /** Takes the next `height` pixels, and gives their top. @param {number} height */
  rise(height) {
    this.y -= height;
    return this.y;
  }

  /** Arrows up to whatever comes next. @param {...number} xs */
  arrowsUp(...xs) {
    const from = this.y;
    this.rise(WIRE_LENGTH);
    for (const x of xs) this.back.push(wire([x, from], [x, this.y]));
  }

  /** As many of a vector's first numbers as fit, centred on `y`. @type {(name: string, vector: Vector, span: Span, y: number, height?: number) => SVGElement} */
  cells(name, vector, { x, width }, y, height = CELL_HEIGHT) {
    const { values, size = values.length, scaledLike = values } = vector;
    const first = [...values.subarray(0, Math.max(Math.floor(width / CELL_WIDTH), 1))];
    const limit = usualSize([scaledLike.subarray(0, first.length)], 0.95);
    const pitch = width / first.length;
    const top = y - height / 2;
    const cells = first.map((value, i) => {
      const fill = this.scale.fill(value / limit);
      return svg("rect", { x: x + i * pitch, y: top, width: pitch - 1, height, rx: 1, fill });
    });
    const area = svg("rect", { x, y: top, width, height, fill: "none", "pointer-events": "all" });
    return tipAt(svg("g", { class: "cells" }, cells, area), (across) => {
      const i = Math.floor(across * first.length);
      return `${name}\nnumber ${i} of ${size}: ${exact(first[i])}`;
    });
  }

  /** Makes `children` a link, for pointer and keyboard. @type {(part: Part, ...children: (Child | Child[])[]) => SVGElement} */
  link({ name, title, note, onOpen }, ...children) {
    const attributes = {
      class: "part",
      role: "link",
      tabindex: 0,
      "aria-label": `${title}. ${note}`,
      "data-tip": note,
      "data-key": `${this.name}-${name}`,
      onclick: onOpen,
      onkeydown: (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && onOpen(),
    };
    return svg("g", attributes, ...children);
  }

  /** A box whose vector is beside its title or, if it is tall, under it. @type {(part: Part, span: Span, top: number, height: number) => void} */
  boxAt(part, { x, width }, top, height) {
    const { title, vector } = part;
    const [left, right] = [x + PADDING, x + width - PADDING];
    const isTall = height > BOX_HEIGHT;
    const y = top + (isTall ? 12 : height / 2);
    /** @type {Child[]} */
    let content = [label(clip(title, width - 8), x + width / 2, top + height / 2, "middle")];
    if (vector?.values.length) {
      const size = String(vector.size ?? vector.values.length);
      // Strips of one width, so that each number keeps its column from box to box.
      const strip = isTall ? right - left : Math.min(0.85 * this.width - 175, 0.55 * this.width);
      const end = isTall ? right : this.width - this.inset - PADDING - 34;
      const hasRoom = !isTall || textWidth(title + size) < right - left;
      content = [
        label(clip(title, isTall ? width - PADDING : end - strip - left), left, y),
        this.cells(title, vector, { x: end - strip, width: strip }, isTall ? y + 16 : y),
        hasRoom && label(size, right, y, "end", { class: "soft small" }),
      ];
    }
    this.front.push(this.link(part, outline(part.tint, { x, width }, top, height), content));
  }

  /** The next box up. @type {(part: Part, span: Span) => void} */
  box(part, span) {
    this.boxAt(part, span, this.rise(BOX_HEIGHT), BOX_HEIGHT);
    this.notes.push({ y: this.y + BOX_HEIGHT / 2, text: part.note });
  }

  /** The next few, side by side. @type {(parts: Part[], spans: Span[], note?: string) => void} */
  boxes(parts, spans, note = "") {
    this.rise(TALL_BOX_HEIGHT);
    for (const [i, part] of parts.entries()) this.boxAt(part, spans[i], this.y, TALL_BOX_HEIGHT);
    this.notes.push({ y: this.y + TALL_BOX_HEIGHT / 2, text: note });
  }

  /** With its y = 0 at (x, y). @type {(x: number, y: number) => SVGElement} */
  placed(x, y) {
    const transform = `translate(${x} ${y})`;
    return svg("g", { id: `panel-${this.name}`, transform }, this.back, this.front);
  }
}

/** @type {(tint: string, span: Span, top: number, height: number) => SVGElement} */
export const outline = (tint, { x, width }, top, height) =>
  svg("rect", { class: `outline tint-${tint}`, x, y: top, width, height, rx: 6 });

/** Straight lines through the points, with an arrowhead at the last. @param {...[number, number]} points */
export function wire(...points) {
  const [[fromX, fromY], [x, y]] = points.slice(-2);
  const degrees = (Math.atan2(y - fromY, x - fromX) * 180) / Math.PI;
  const transform = `translate(${x} ${y}) rotate(${degrees})`;
  return svg(
    "g",
    {},
    line(...points),
    svg("path", { class: "arrowhead", d: "M0 0L-6 -3.5V3.5Z", transform }),
  );
}

/** @param {...[number, number]} points */
export const line = (...points) =>
  svg("path", { class: "wire", d: `M${points.join("L")}`, "stroke-linejoin": "round" });

/** The sign for adding two vectors. @type {(x: number, y: number, radius?: number) => SVGElement[]} */
export function plus(x, y, radius = PLUS_RADIUS) {
  const arm = radius * 0.55;
  return [
    svg("circle", { class: "outline tint-plain", cx: x, cy: y, r: radius }),
    svg("path", { class: "curve", d: `M${x - arm} ${y}h${2 * arm}M${x} ${y - arm}v${2 * arm}` }),
  ];
}

/**
 * Takes positions, the most wanted first, while their tokens fit, and centres them in reading order.
 * @param {string[]} tokens
 * @param {number[]} wanted
 * @param {Span} span
 * @returns {(Span & {position: number})[]}
 */
export function fitTokens(tokens, wanted, span) {
  const chips = [];
  let used = -CHIP_GAP;
  for (const position of wanted) {
    const width = clamp(textWidth(shown(tokens[position])) + 4, 24, 84);
    if (used + CHIP_GAP + width > span.width) break;
    used += CHIP_GAP + width;
    chips.push({ position, width, x: 0 });
  }
  let x = middle(span) - used / 2;
  for (const chip of chips.sort((a, b) => a.position - b.position)) {
    chip.x = x;
    x += chip.width + CHIP_GAP;
  }
  return chips;
}

/** @type {(token: string, span: Span, top: number, style?: {box?: string, text?: string}) => SVGElement[]} */
export const chip = (token, span, top, style = {}) => [
  svg("rect", {
    class: "tint-none",
    x: span.x,
    y: top,
    width: span.width,
    height: CHIP_HEIGHT,
    rx: 4,
    style: style.box,
  }),
  label(clip(shown(token), span.width), middle(span), top + CHIP_HEIGHT / 2, "middle", {
    class: "small",
    style: style.text,
  }),
];

/** @type {(tokens: string[], position: number) => string} */
export const tokenTip = (tokens, position) => `${quoted(tokens[position])}, position ${position}`;

/** @type {(span: Span, top: number, height: number) => SVGElement} */
export const frame = ({ x, width }, top, height) =>
  svg("rect", { class: "frame", x, y: top, width, height, rx: 4 });

/**
 * A group in which one of `choices` is chosen, by pointer or by arrow keys. Up and right go onward.
 * @param {string} name
 * @param {number[]} choices
 * @param {number} chosen One that is not among them leaves none chosen.
 * @param {(choice: number) => void} onChoose
 * @param {(choice: number) => {title: string, children: (Child | Child[])[]}} draw
 */
export function radioGroup(name, choices, chosen, onChoose, draw) {
  const current = Math.max(choices.indexOf(chosen), 0);
  let reached = current; // Keys may come faster than the page is drawn.
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const step = arrowStep(event);
    if (!step && event.key !== "Enter") return;
    reached = clamp(reached + (step ? step.across - step.down : 0), 0, choices.length - 1);
    onChoose(choices[reached]);
  };
  const items = choices.map((choice, i) => {
    const { title, children } = draw(choice);
    const attributes = {
      class: "part",
      role: "radio",
      "aria-checked": String(choice === chosen),
      "aria-label": title,
      "data-tip": title,
      tabindex: i === current && 0,
      "data-key": i === current && `chosen-${name}`,
      onclick: () => onChoose(choice),
    };
    return svg("g", attributes, ...children);
  });
  return svg("g", { class: name, role: "radiogroup", "aria-label": name, onkeydown }, items);
}
