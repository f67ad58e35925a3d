// All that the reader has chosen. What differs from the opening state is kept in the URL.
/** @import {Head, Input, Opening} from "viewer/answers.js" */

const BLANK = {
  view: "attention",
  theme: "", // Empty follows the system.
  text: "",
  pair: "",
  target: "",
  off: "", // Heads, as in "decoder.4.11,decoder.5.1".
  kind: "",
  layer: 0,
  head: 0,
  query: -1, // Negative takes the view's default, here and below.
  key: -1,
  step: "", // The part of the step-by-step view to open on.
  sorted: false,
  word: "",
  sentences: "",
  stage: -1,
  river: -1,
  money: -1,
  first: "",
  second: "",
  positions: true,
  mask: true,
  page: 0,
  clean: "",
  corrupt: "",
  shared: "", // The second text of both, if they are pairs.
  answer: "",
  foil: "",
  site: "",
  method: "",
  explained: "",
  generated: "", // Token ids, as in "464,3290".
  generatedFor: "", // A hash of the model and the text that they follow.
  temperature: -1,
  topK: -1,
  topP: -1,
  top: -1, // A circuit's size,
  node: "", // and its chosen part, as in "a9.h6".
};
/** @typedef {typeof BLANK} State */

const INPUTS = /** @type {const} */ ([
  "text",
  "pair",
  "target",
  "first",
  "second",
  "clean",
  "corrupt",
  "shared",
  "answer",
  "foil",
]);
/** A saved page cannot run anything else. */
const FIXED_WHEN_SAVED = new Set([...INPUTS, "off", "word", "sentences", "explained"]);

/** @param {Input} input */
export const inputText = (input) => (typeof input === "string" ? input : input.join(", "));
/** @param {Head} head */
export const headName = ({ kind, layer, head }) => `${kind}.${layer}.${head}`;
/** @param {State} state */
export const headsOff = (state) => state.off.split(",").filter(Boolean);

/** @type {(opening: Opening | undefined) => State} */
export function openingState(opening) {
  if (!opening) return { ...BLANK };
  const { view, kind, layer, head, query, key, word } = opening;
  return {
    ...BLANK,
    ...Object.fromEntries(INPUTS.map((name) => [name, inputText(opening[name])])),
    ...{ view, kind, layer, head, query, key, word },
    off: opening.off.map(headName).join(","),
    sentences: opening.sentences.join("\n"),
  };
}

/** @type {(opening: State, live: boolean) => State} */
export function stateFromUrl(opening, live) {
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(opening).map(([name, usual]) => {
    const text = given.get(name);
    if (text === null || (!live && FIXED_WHEN_SAVED.has(name))) return [name, usual];
    if (typeof usual === "number")
      return [name, Number.isFinite(Number(text)) ? Number(text) : usual];
    return [name, typeof usual === "boolean" ? text === "true" : text];
  });
  return Object.fromEntries(entries);
}

/** @type {(state: State, opening: State, live: boolean, newEntry: boolean) => void} */
export function stateToUrl(state, opening, live, newEntry) {
  // A link's text must outlast the example that is shown while its model loads.
  const waiting = [...new URLSearchParams(location.hash.slice(1))].filter(
    ([name]) => !live && FIXED_WHEN_SAVED.has(name),
  );
  const changed = Object.entries(state).filter(
    ([name, value]) => value !== opening[/** @type {keyof State} */ (name)],
  );
  const hash = `#${new URLSearchParams([...waiting, ...changed.map(([name, value]) => [name, String(value)])])}`;
  try {
    history[newEntry ? "pushState" : "replaceState"](null, "", hash);
  } catch {
    // A frame in a notebook has no URL of its own.
  }
}
