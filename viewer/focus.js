// The head and the token that are being looked at, and the controls that choose them.
/** @import {Stack} from "viewer/answers.js" */
/** @import {App} from "viewer/app.js" */
/** @import {Scale} from "viewer/colour.js" */
import { clamp } from "viewer/arrays.js";
import { arrowStep, controls, menu } from "viewer/controls.js";
import { html, message } from "viewer/dom.js";
import { headName, headsOff } from "viewer/state.js";
import { exact, joinCharacters, quoted, shown } from "viewer/text.js";

/** @type {Record<string, string>} */
const KIND_TITLES = {
  encoder: "Encoder: source to source",
  decoder: "Decoder: output to output",
  cross: "Cross: output to source",
};

/**
 * @typedef {object} Focus The state, brought within what the model and the text have.
 * @property {Stack[]} stacks
 * @property {Stack} stack
 * @property {number} dropped
 * @property {string} kind
 * @property {number} layer
 * @property {number} head
 * @property {number} query
 * @property {number} key
 * @property {string[]} queries
 * @property {string[]} keys
 */

/** @type {(app: App) => Promise<Focus>} */
export async function findFocus(app) {
  const { state } = app;
  const { stacks, dropped } = await app.askOfText("study");
  const stack = stacks.find(({ kind }) => kind === state.kind) ?? stacks[stacks.length - 1];
  const [queries, keys] = [stack.queries, stack.keys].map(joinCharacters);
  /** @type {(wanted: number, tokens: string[], usual: number) => number} */
  const among = (wanted, tokens, usual) =>
    clamp(wanted < 0 ? usual : Math.floor(wanted), 0, tokens.length - 1);
  const query = among(state.query, queries, Infinity);
  const key = among(state.key, keys, stack.kind === "cross" ? 0 : query - 1);
  const layer = stack.layers.includes(state.layer) ? state.layer : stack.layers[0];
  const head = stack.heads.includes(state.head) ? state.head : stack.heads[0];
  return { stacks, stack, dropped, kind: stack.kind, layer, head, query, key, queries, keys };
}

/** @param {Focus} focus */
export const cutNotice = ({ dropped }) =>
  dropped > 0 && message(`${dropped} tokens were cut to fit the model`);

/** @type {(app: App, focus: Focus) => HTMLElement} */
export function headControls(app, focus) {
  const { stacks, stack } = focus;
  /** @type {(numbers: number[]) => [number, string][]} */
  const numbered = (numbers) => numbers.map((number) => [number, String(number)]);
  const name = headName(focus);
  const switcher = { "data-key": "switch", onclick: () => app.switchHead(name) };
  return controls(
    stacks.length > 1 &&
      menu(
        "Attention",
        stacks.map(({ kind }) => [kind, KIND_TITLES[kind]]),
        focus.kind,
        (kind) => app.set({ kind, query: -1, key: -1 }),
      ),
    menu("Layer", numbered(stack.layers), focus.layer, (layer) => app.set({ layer })),
    menu("Head", numbered(stack.heads), focus.head, (head) => app.set({ head })),
    app.source.live &&
      html(
        "button",
        switcher,
        `Switch this head ${headsOff(app.state).includes(name) ? "on" : "off"}`,
      ),
  );
}

/**
 * The text as tokens, of which one is chosen by pointer or arrow keys.
 * @param {string} title
 * @param {string[]} tokens
 * @param {number} chosen
 * @param {(position: number) => void} onChoose
 * @param {{weights: Float32Array, scale: Scale}} [shading]
 */
export function tokenPicker(title, tokens, chosen, onChoose, shading) {
  const items = tokens.map((token, position) => {
    const weight = shading?.weights[position] ?? NaN;
    const shaded = shading && !Number.isNaN(weight);
    const item = html(
      "span",
      {
        class: `token${token.startsWith(" ") ? " starts-word" : ""}${shading && !shaded ? " hidden-key" : ""}`,
        role: "radio",
        "aria-checked": String(position === chosen),
        "data-position": position,
        "data-tip": `${quoted(token)}, position ${position}${shaded ? `\nweight ${exact(weight)}` : ""}`,
        style:
          shaded &&
          `background: ${shading.scale.fill(weight)}; color: ${shading.scale.ink(weight)}`,
      },
      shown(token),
    );
    if (position === chosen) Object.assign(item, { tabIndex: 0 }).dataset.key = `chosen-${title}`;
    return item;
  });
  const onclick = (/** @type {MouseEvent} */ event) => {
    const position = items.indexOf(/** @type {HTMLElement} */ (event.target));
    if (position < 0) return;
    items[chosen].focus({ preventScroll: true });
    onChoose(position);
  };
  let reached = chosen; // Keys may come faster than the page is drawn.
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const step = arrowStep(event);
    if (!step) return;
    reached = clamp(reached + step.across + step.down, 0, tokens.length - 1);
    onChoose(reached);
  };
  const attributes = {
    class: "tokens",
    role: "radiogroup",
    "aria-label": title,
    "data-key": `tokens-${title}`,
  };
  return html(
    "div",
    { ...attributes, onclick, onkeydown },
    html("span", { class: "role" }, title),
    items,
  );
}
