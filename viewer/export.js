// Saving a drawing as a file that needs neither this page nor its styles.
import { clip, html, label, svg } from "viewer/dom.js";

const TEXT_STYLES = [
  "font-family",
  "font-size",
  "font-weight",
  "dominant-baseline",
  "unicode-bidi",
];
const SHAPE_STYLES = ["stroke", "stroke-width", "stroke-linecap"];
const MARGIN = 16;
const TITLE_HEIGHT = 28;
const PIXELS_PER_POINT = 3;

/** @type {(drawing: SVGSVGElement, title: string) => SVGSVGElement} */
function standAlone(drawing, title) {
  const copy = /** @type {SVGSVGElement} */ (drawing.cloneNode(true));
  const copies = copy.querySelectorAll("*");
  drawing.querySelectorAll("*").forEach((original, i) => {
    const style = getComputedStyle(original);
    const wanted = original.tagName === "text" ? TEXT_STYLES : SHAPE_STYLES;
    for (const name of copies[i].getAttributeNames()) {
      if (/^(data-|aria-|class|role|tabindex|style)/.test(name)) copies[i].removeAttribute(name);
    }
    if (original.tagName === "image") {
      copies[i].setAttribute("style", "image-rendering: optimizeSpeed; image-rendering: pixelated");
    } else if (original.tagName !== "g") {
      for (const name of ["fill", ...wanted])
        copies[i].setAttribute(name, style.getPropertyValue(name));
    }
  });

  const page = getComputedStyle(document.documentElement);
  const width = drawing.width.baseVal.value + 2 * MARGIN;
  const height = drawing.height.baseVal.value + 2 * MARGIN + TITLE_HEIGHT;
  return svg(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}` },
    svg("title", {}, title),
    svg("rect", { width, height, fill: page.getPropertyValue("--card") }),
    label(clip(title, width - 2 * MARGIN), MARGIN, MARGIN + 10, "start", {
      fill: page.getPropertyValue("--ink"),
      "font-family": page.fontFamily,
      "font-size": 12,
      "font-weight": 600,
    }),
    svg("g", { transform: `translate(${MARGIN} ${MARGIN + TITLE_HEIGHT})` }, [...copy.childNodes]),
  );
}

/** @param {Blob} vector */
async function rasterize(vector) {
  const picture = html("img", { src: URL.createObjectURL(vector) });
  await picture.decode();
  const [width, height] = [picture.width, picture.height].map((size) => size * PIXELS_PER_POINT);
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d")?.drawImage(picture, 0, 0, width, height);
  URL.revokeObjectURL(picture.src);
  return canvas.convertToBlob();
}

/**
 * @param {SVGSVGElement} drawing
 * @param {string} title
 * @param {string} filename It ends in .svg or .png.
 */
export async function download(drawing, title, filename) {
  const source = new XMLSerializer().serializeToString(standAlone(drawing, title));
  const vector = new Blob([source], { type: "image/svg+xml" });
  save(filename.endsWith(".png") ? await rasterize(vector) : vector, filename);
}

/** @type {(content: Blob, filename: string) => void} */
export function save(content, filename) {
  const href = URL.createObjectURL(content);
  html("a", { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
