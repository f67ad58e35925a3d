// A card with a title, a line of explanation and a drawing. It is drawn once its width is known, so
// that type has the same size on a phone as on a laptop.
/** @import {Child} from "viewer/dom.js" */
import { html, svg } from "viewer/dom.js";
import { download } from "viewer/export.js";

/** @typedef {(width: number) => SVGSVGElement} Draw */
/** @type {WeakMap<Element, Draw>} */
const drawers = new WeakMap();

/** @type {(width: number, height: number, ...children: (Child | Child[])[]) => SVGSVGElement} */
export const drawing = (width, height, ...children) => svg("svg", { width, height }, ...children);

/** A place for a drawing, with no card around it. @type {(name: string, draw: Draw) => HTMLElement} */
export function easel(name, draw) {
  const place = html("div", { class: "drawing", "data-key": `drawing-${name}` });
  drawers.set(place, draw);
  return place;
}

/** @type {(name: string, type: string, onclick: () => void) => HTMLElement} */
export function exporter(name, type, onclick) {
  const described = {
    "aria-label": `Save as ${type.toUpperCase()}`,
    "data-key": `${name}.${type}`,
  };
  return html("button", { class: "quiet", onclick, ...described }, type.toUpperCase());
}

/**
 * @param {string} name Of its files, and of the figure across renders.
 * @param {string} title
 * @param {string} note
 * @param {Draw} draw
 * @param {Child} [controls]
 */
export function figure(name, title, note, draw, controls) {
  const place = easel(name, draw);
  const exporters = ["svg", "png"].map((type) =>
    exporter(name, type, () =>
      download(/** @type {SVGSVGElement} */ (place.firstChild), title, `${name}.${type}`),
    ),
  );
  const heading = html("div", { class: "heading" }, html("h3", {}, title), exporters);
  return html(
    "figure",
    { id: name },
    html("figcaption", {}, heading, html("p", {}, note)),
    controls,
    place,
  );
}

/** Marks the figure that a link led to. Its region scrolls to it. @param {HTMLElement} card */
export function markWanted(card) {
  card.classList.add("wanted");
  card.tabIndex = -1;
}

/** @param {Element} root */
export function drawFigures(root) {
  const places = [...root.querySelectorAll(".drawing")];
  const widths = places.map((place) => Math.max(place.clientWidth, 200));
  places.forEach((place, i) => {
    place.replaceChildren(drawers.get(place)?.(widths[i]) ?? "");
  });
  for (const place of places)
    place.parentElement?.classList.toggle("overflows", place.scrollWidth > place.clientWidth + 1);
}
