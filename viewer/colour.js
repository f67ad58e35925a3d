// Colour scales. Each runs one way in lightness, or between blue and orange, so that it reads
// without telling red from green.
import { clamp, range } from "viewer/arrays.js";
import { html, label, svg } from "viewer/dom.js";
import { brief } from "viewer/text.js";

const STOPS = {
  light: {
    rising: ["#f1f5f7", "#bfe0e0", "#6db7c9", "#2f7db5", "#1f4890", "#14224f"],
    signed: ["#8c3a04", "#e08a3c", "#f2f2f0", "#5b9fd0", "#17457f"],
  },
  dark: {
    rising: ["#212a36", "#24476b", "#2a76a0", "#4cadb8", "#a5dcc4", "#f6f8d2"],
    signed: ["#ffc58a", "#c06a24", "#252c36", "#3a7fbd", "#a9d6ff"],
  },
};
/** Okabe and Ito's palette, with a grey for black. */
export const SERIES = [
  "#0072b2",
  "#56b4e9",
  "#d55e00",
  "#e69f00",
  "#009e73",
  "#cc79a7",
  "#b8ad1f",
  "#888888",
];
export const LEGEND_HEIGHT = 46;
const SHADES = 255;

export const theme = () => (document.documentElement.dataset.theme === "dark" ? "dark" : "light");

export class Scale {
  /**
   * @param {string} title
   * @param {"rising" | "signed"} kind
   * @param {(value: number) => number} place From 0 to 1.
   * @param {[number, string][]} ticks
   */
  constructor(title, kind, place, ticks) {
    this.title = title;
    this.place = place;
    this.ticks = ticks;
    const stops = STOPS[theme()][kind].map((hex) =>
      [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)),
    );
    this.shades = range(SHADES).map((shade) => {
      const along = (shade / (SHADES - 1)) * (stops.length - 1);
      const from = Math.min(Math.floor(along), stops.length - 2);
      return stops[from].map((part, i) =>
        Math.round(part + (stops[from + 1][i] - part) * (along - from)),
      );
    });
  }

  /** @param {number} value */
  shade(value) {
    return this.shades[Math.round(clamp(this.place(value) || 0, 0, 1) * (SHADES - 1))];
  }

  /** @param {number} value */
  fill(value) {
    return `rgb(${this.shade(value)})`;
  }

  /** A colour for text on `fill(value)`. @param {number} value */
  ink(value) {
    const [red, green, blue] = this.shade(value);
    return 0.3 * red + 0.59 * green + 0.11 * blue > 130 ? "#10151c" : "#ffffff";
  }

  /**
   * A PNG with a pixel for each number, as a URL.
   * @param {ArrayLike<number>} values
   * @param {number} cols
   */
  picture(values, cols) {
    return paint(values.length, cols, (i) =>
      Number.isNaN(values[i]) ? null : this.shade(values[i]),
    );
  }

  /**
   * @param {number} x
   * @param {number} y
   * @param {number} room
   */
  legend(x, y, room) {
    const width = Math.min(room - 4, 210);
    const last = this.ticks.length - 1;
    return svg(
      "g",
      { class: "legend", transform: `translate(${x} ${y})` },
      label(this.title, 0, 14, "start", { class: "soft small" }),
      image(
        paint(SHADES, SHADES, (i) => this.shades[i]),
        0,
        23,
        width,
        8,
      ),
      this.ticks.map(([value, text], i) => {
        const anchor = i === 0 ? "start" : i === last ? "end" : "middle";
        return label(text, this.place(value) * width, 39, anchor, { class: "soft small" });
      }),
    );
  }
}

const canvas = html("canvas");
const context = /** @type {CanvasRenderingContext2D} */ (
  canvas.getContext("2d", { willReadFrequently: true })
);

/** @type {(count: number, cols: number, colourOf: (index: number) => number[] | null) => string} */
function paint(count, cols, colourOf) {
  const pixels = new ImageData(cols, count / cols);
  const { data } = pixels;
  for (let i = 0; i < count; i++) {
    const colour = colourOf(i);
    if (!colour) continue;
    for (let part = 0; part < 3; part++) data[4 * i + part] = colour[part];
    data[4 * i + 3] = 255;
  }
  canvas.width = pixels.width;
  canvas.height = pixels.height;
  context.putImageData(pixels, 0, 0);
  return canvas.toDataURL();
}

/** @type {(href: string, x: number, y: number, width: number, height: number) => SVGElement} */
export const image = (href, x, y, width, height) =>
  svg("image", { href, x, y, width, height, preserveAspectRatio: "none" });

/** From 0 to 1 by the square root, as most weights are small. @param {string} title */
export const shareScale = (title) =>
  new Scale(
    title,
    "rising",
    Math.sqrt,
    [0, 0.1, 0.25, 0.5, 1].map((tick) => [tick, String(tick)]),
  );

/** @type {(title: string, least: number, most: number) => Scale} */
export const spanScale = (title, least, most) =>
  new Scale(
    title,
    "rising",
    (value) => (value - least) / (most - least),
    [least, most].map((tick) => [tick, brief(tick)]),
  );

/** `capped` says that some values lie beyond the limit. @type {(title: string, limit: number, capped?: boolean) => Scale} */
export const signedScale = (title, limit, capped = false) =>
  new Scale(title, "signed", (value) => 0.5 + value / limit / 2, [
    [-limit, (capped ? "≤ " : "") + brief(-limit)],
    [0, "0"],
    [limit, (capped ? "≥ " : "") + brief(limit)],
  ]);
