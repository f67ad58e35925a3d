// Menus, sliders and forms, each tied to one entry of the page's state.
/** @import {App} from "viewer/app.js" */
/** @import {Child} from "viewer/dom.js" */
/** @import {State} from "viewer/state.js" */
import { html } from "viewer/dom.js";

/** @type {Record<string, {across: number, down: number} | undefined>} */
const ARROWS = {
  ArrowLeft: { across: -1, down: 0 },
  ArrowRight: { across: 1, down: 0 },
  ArrowUp: { across: 0, down: -1 },
  ArrowDown: { across: 0, down: 1 },
  Home: { across: -Infinity, down: 0 },
  End: { across: Infinity, down: 0 },
};

/** Takes the event if it is an arrow key, Home or End. @param {KeyboardEvent} event */
export function arrowStep(event) {
  const step = event.altKey || event.metaKey ? undefined : ARROWS[event.key];
  if (step) event.preventDefault();
  return step;
}

/** @param {...(Child | Child[])} children */
export const controls = (...children) => html("div", { class: "controls" }, ...children);

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
const titled = (title, ...children) =>
  html("label", { class: "control" }, html("span", {}, title), ...children);

/**
 * @template {string | number} Value
 * @param {string} title
 * @param {[Value, string][]} choices
 * @param {Value} chosen
 * @param {(value: Value) => void} onChoose
 */
export function menu(title, choices, chosen, onChoose) {
  const options = choices.map(([value, text]) =>
    html("option", { value, selected: value === chosen }, text),
  );
  /** @type {() => void} */
  const onchange = () => onChoose(choices[select.selectedIndex][0]);
  const select = html("select", { "data-key": title, "aria-label": title, onchange }, options);
  return titled(title, select);
}

/** @type {(app: App, title: string, name: "positions" | "mask" | "sorted") => HTMLElement} */
export function toggle(app, title, name) {
  /** @type {() => void} */
  const onchange = () => app.set({ [name]: box.checked });
  const box = html("input", {
    type: "checkbox",
    "data-key": name,
    checked: app.state[name],
    onchange,
  });
  return html("label", { class: "control" }, box, title);
}

/**
 * While it moves, only the figures are drawn again.
 * @param {App} app
 * @param {string} title
 * @param {"stage" | "river" | "money" | "temperature" | "topK" | "topP"} name
 * @param {{value: number, max: number, step: number}} span From 0.
 * @param {(value: number) => string} write
 */
export function slider(app, title, name, span, write) {
  const output = html("output", {}, write(span.value));
  const oninput = () => {
    output.textContent = write(input.valueAsNumber);
    app.adjust({ [name]: input.valueAsNumber });
  };
  const { value, max, step } = span;
  const input = html("input", {
    type: "range",
    "data-key": name,
    "aria-label": title,
    max,
    step,
    value,
    oninput,
  });
  return titled(title, input, output);
}

/**
 * Texts that take effect together. A saved page shows them, but cannot change them.
 * @param {App} app
 * @param {{name: keyof State, title: string, wide?: boolean, lines?: number, hint?: string}[]} fields
 */
export function form(app, fields) {
  const boxes = fields.map(({ name, lines, hint }) => {
    const attributes = {
      "data-key": name,
      rows: lines,
      placeholder: hint,
      readonly: !app.source.live,
      dir: "auto",
    };
    const box = html(lines ? "textarea" : "input", attributes);
    box.defaultValue = String(app.state[name]);
    return box;
  });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    app.set(Object.fromEntries(fields.map(({ name }, i) => [name, boxes[i].value])));
  };
  return html(
    "form",
    { onsubmit },
    fields.map(({ title, wide }, i) =>
      html("label", { class: wide ? "field wide" : "field" }, html("span", {}, title), boxes[i]),
    ),
    app.source.live && html("button", { class: "primary", "data-key": "run" }, "Run"),
  );
}
