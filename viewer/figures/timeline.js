// Curves over a training run's steps, with a line at the chosen one.
import { range } from "viewer/arrays.js";
import { label, svg, textWidth } from "viewer/dom.js";
import { drawing } from "viewer/figure.js";
import { brief } from "viewer/text.js";
import { placeIn, tipAt } from "viewer/tooltip.js";

/** @typedef {{name: string, colour: string, points: number[][], dots?: boolean}} Series Points are [step, value]. */

const [LEFT, TOP, HEIGHT] = [36, 28, 150];

/** 1, 2 or 5 times a power of ten, such that about `count` of them cover the span. @type {(span: number, count: number) => number} */
function tickStep(span, count) {
  const power = 10 ** Math.floor(Math.log10(span / count));
  return power * ([1, 2, 5].find((factor) => factor * power * count >= span) ?? 10);
}

/** @type {(points: number[][], step: number) => number[]} */
const nearest = (points, step) =>
  points.reduce((a, b) => (Math.abs(b[0] - step) < Math.abs(a[0] - step) ? b : a));

/**
 * @param {Series[]} all
 * @param {{last: number, chosen?: number, most?: number, choose: (step: number) => void}} steps
 * @param {number} width
 */
export function timeline(all, { last, chosen, most, choose }, width) {
  const series = all.filter(({ points }) => points.length > 0);
  const highest =
    most ?? Math.max(1e-6, ...series.flatMap(({ points }) => points.map((p) => p[1])));
  const [across, up] = [Math.max(tickStep(last, width / 70), 1), tickStep(highest, 5)];
  const top = up * Math.ceil(highest / up);
  const room = width - LEFT - 18;
  const x = (/** @type {number} */ step) => LEFT + (room * step) / last;
  const y = (/** @type {number} */ value) => TOP + HEIGHT * (1 - value / top);

  let legendEnd = LEFT;
  const legend = series.map(({ name, colour }) => {
    const start = legendEnd;
    legendEnd += textWidth(name) + 34;
    return [
      svg("rect", { x: start, y: 7, width: 14, height: 3, fill: colour }),
      label(name, start + 19, 9, "start", { class: "soft small" }),
    ];
  });
  const curves = series.map(({ colour, points, dots }) => [
    svg("polyline", {
      points: points.map(([step, value]) => `${x(step)},${y(value)}`).join(" "),
      fill: "none",
      stroke: colour,
      "stroke-width": 1.8,
    }),
    ...(dots ? points : []).map(([step, value]) =>
      svg("circle", { cx: x(step), cy: y(value), r: 2.2, fill: colour }),
    ),
  ]);
  /** @type {SVGRectElement} */
  const area = svg("rect", {
    x: LEFT,
    y: TOP,
    width: room,
    height: HEIGHT,
    fill: "transparent",
    onclick: (/** @type {MouseEvent} */ event) => choose(placeIn(area, event)[0] * last),
  });
  tipAt(area, (share) =>
    series
      .map(({ name, points }) => {
        const [step, value] = nearest(points, share * last);
        return `${name} at step ${step}: ${value.toPrecision(3)}`;
      })
      .join("\n"),
  );
  return drawing(
    width,
    TOP + HEIGHT + 38,
    legend.flat(),
    range(Math.round(top / up) + 1).flatMap((i) => [
      svg("path", { class: "rule", d: `M${LEFT} ${y(i * up)}h${room}` }),
      label(brief(i * up), LEFT - 6, y(i * up), "end", { class: "soft small" }),
    ]),
    range(Math.floor(last / across) + 1).map((i) =>
      label(String(i * across), x(i * across), y(0) + 12, "middle", { class: "soft small" }),
    ),
    label("step", LEFT + room / 2, y(0) + 29, "middle", { class: "soft small" }),
    curves.flat(),
    chosen !== undefined && svg("path", { class: "frame", d: `M${x(chosen)} ${TOP}v${HEIGHT}` }),
    area,
  );
}
