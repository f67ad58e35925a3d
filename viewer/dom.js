// Making elements. Strings always become text nodes, so no token is ever read as markup.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: never) => unknown)>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes Functions are listeners, as in `onclick`.
 * @param {(Child | Child[])[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    } else if (value !== undefined && value !== false) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...(Child | Child[])} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...(Child | Child[])} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Text in a drawing, centred on `y`.
 * @type {(text: string, x: number, y: number, anchor?: string, attributes?: Attributes) => SVGElement}
 */
export const label = (text, x, y, anchor = "start", attributes = {}) =>
  svg("text", { x, y, "text-anchor": anchor, ...attributes }, text);

/** @type {(title: string, explanation: string) => Node[]} */
export const introduction = (title, explanation) => [
  html("h2", {}, title),
  html("p", {}, explanation),
];

/** @param {string} text */
export function message(text) {
  const sentence = text[0].toUpperCase() + text.slice(1) + (/[.?"]$/.test(text) ? "" : ".");
  return html("p", { class: "message", role: "alert" }, sentence);
}

/** @param {...(Child | Child[])} figures */
export const cards = (...figures) => html("div", { class: "cards" }, ...figures);

const ruler = /** @type {CanvasRenderingContext2D} */ (html("canvas").getContext("2d"));
ruler.font = `12px ${getComputedStyle(document.documentElement).fontFamily}`;

/** In a drawing's type, with a little to spare for bold. @param {string} text */
export const textWidth = (text) => Math.ceil(ruler.measureText(text).width * 1.06);

/** @type {(text: string, width: number) => string} */
export function clip(text, width) {
  if (textWidth(text) <= width) return text;
  const characters = [...text].slice(0, width / 2);
  while (characters.length > 1 && textWidth(`${characters.join("")}…`) > width) characters.pop();
  return `${characters.join("")}…`;
}

/** @type {(texts: string[], most: number) => number} */
export const widest = (texts, most) => Math.min(Math.max(0, ...texts.map(textWidth)), most);
