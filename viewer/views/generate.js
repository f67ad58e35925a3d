// Generation a token at a time: the reader picks or samples each one, and attention gains a row.
/** @import {NextToken} from "viewer/answers.js" */
/** @import {App} from "viewer/app.js" */
/** @import {Child} from "viewer/dom.js" */
import { orMessage } from "viewer/app.js";
import { clamp, range, unpack } from "viewer/arrays.js";
import { shareScale } from "viewer/colour.js";
import { controls, menu, slider } from "viewer/controls.js";
import { html, introduction } from "viewer/dom.js";
import { figure } from "viewer/figure.js";
import { heatMap } from "viewer/heatmap.js";
import { SavedSource } from "viewer/source.js";
import { exact, joinCharacters, quoted, rounded, shown } from "viewer/text.js";
import { drawCandidates } from "viewer/views/candidates.js";

const randomSeed = () => Math.floor(Math.random() * 2 ** 31);
/** For the engine's next draw. Each choice renews it, so going back and sampling is a new draw. */
let seed = randomSeed();

/** Tells apart the models and texts that generated tokens may follow. @param {App} app */
function promptHash({ about, state }) {
  let hash = 0;
  for (const character of JSON.stringify([about.name, state.text, state.pair, state.target]))
    hash = (Math.imul(hash, 31) + (character.codePointAt(0) ?? 0)) >>> 0;
  return hash.toString(36);
}

/** The ids that were chosen after the present text. @param {App} app */
function generatedIds(app) {
  const { generated, generatedFor } = app.state;
  if (generatedFor && generatedFor !== promptHash(app)) return [];
  return (generated.match(/\d+/g) ?? []).map(Number);
}

/** @type {(app: App, ids: number[]) => void} */
function setGenerated(app, ids) {
  seed = randomSeed();
  app.set({ generated: ids.join(","), generatedFor: promptHash(app) });
}

/** How many tokens can be added in all, if the page is a saved one. @param {App} app */
const savedSteps = ({ source }) =>
  source instanceof SavedSource
    ? source.saved.filter(({ name }) => name === "next").length - 1
    : Infinity;

/** @type {(app: App, generated: number[]) => Promise<NextToken>} */
function askNext(app, generated) {
  if (!app.source.live) return app.ask("next", { step: generated.length });
  const { temperature, topK, topP } = app.state;
  const ifSet = (/** @type {number} */ value) => (value < 0 ? undefined : value);
  return app.askOfText("next", {
    generated,
    temperature: ifSet(temperature),
    top_k: ifSet(Math.floor(topK)),
    top_p: ifSet(topP),
    seed,
  });
}

/** @type {(next: NextToken) => HTMLElement} */
function textSoFar({ tokens, prompt }) {
  const items = joinCharacters(tokens).map((token, position) =>
    html(
      "span",
      {
        class: `token${token.startsWith(" ") ? " starts-word" : ""}${position < prompt ? "" : " generated"}`,
        "data-tip": `${quoted(token)}, position ${position}`,
      },
      shown(token),
    ),
  );
  return html("div", { class: "so-far", "aria-label": "The tokens so far" }, items);
}

/** Why no token can be added, or else nothing. @type {(app: App, next: NextToken, count: number) => string} */
function reasonToStop(app, next, count) {
  if (next.ended) return "That is the end token (EOS), so generation stops here.";
  if (next.tokens.length >= next.limit) return `There is room for only ${next.limit} tokens.`;
  return count >= savedSteps(app) ? "This saved page holds no more steps." : "";
}

/** @type {(app: App, next: NextToken, generated: number[]) => HTMLElement} */
function candidatesFigure(app, next, generated) {
  const { live } = app.source;
  const stop = reasonToStop(app, next, generated.length);
  const add = (/** @type {number} */ id) => setGenerated(app, [...generated, id]);
  /** @type {(text: string, enabled: boolean, onclick: () => void, style?: string) => HTMLElement} */
  const button = (text, enabled, onclick, style) =>
    html("button", { class: style, "data-key": text, disabled: !enabled, onclick }, text);
  const started = generated.length > 0;
  // They are inside the figure, so that a slider renews them along with it.
  const buttons = controls(
    live && button("Sample", !stop, () => add(next.sampled), "primary"),
    button("Likeliest", !stop, () => add(next.candidates[0].id), live ? undefined : "primary"),
    button("Back", started, () => setGenerated(app, generated.slice(0, -1))),
    button("Restart", started, () => setGenerated(app, [])),
  );
  const how = live
    ? "Sample draws from the last column. Or click any row to add its token."
    : "Likeliest adds the first row’s token.";
  return figure(
    "candidates",
    "The next token",
    stop || `Each column starts from the one before it, and adds up to 100%. ${how}`,
    (width) => drawCandidates(next, width, live && !stop ? add : undefined),
    buttons,
  );
}

/** @type {(app: App, next: NextToken) => HTMLElement} */
function samplingControls(app, { temperature, top_k, top_p }) {
  const orOff = (/** @type {boolean} */ off, /** @type {string} */ text) => (off ? "off" : text);
  const settings = [
    slider(app, "Temperature", "temperature", { value: temperature, max: 2, step: 0.05 }, rounded),
    slider(app, "Top-k", "topK", { value: top_k, max: 50, step: 1 }, (k) => orOff(!k, String(k))),
    slider(app, "Top-p", "topP", { value: top_p, max: 1, step: 0.01 }, (p) =>
      orOff(p === 1, rounded(p)),
    ),
  ];
  const notes = [
    "Divides the logits before the softmax. Below 1 it favours likely tokens; above 1 it evens them out.",
    "Keeps only the k likeliest tokens.",
    "Keeps the fewest likeliest tokens whose probabilities add up to p or more.",
  ];
  return html(
    "fieldset",
    { class: "sampling", disabled: !app.source.live, "aria-label": "Sampling" },
    settings.map((setting, i) => html("div", {}, setting, html("p", {}, notes[i]))),
  );
}

/**
 * @param {{name: string, title: string, note: string}} caption
 * @param {string[]} queries
 * @param {string[]} keys
 * @param {(query: number, key: number) => number} weightAt NaN where the mask is.
 * @param {HTMLElement | false} [menus]
 */
function patternFigure({ name, title, note }, queries, keys, weightAt, menus) {
  /** @type {(query: number, key: number) => string} */
  const describe = (query, key) => {
    const weight = weightAt(query, key);
    return `${quoted(queries[query])} (${query}) → ${quoted(keys[key])} (${key})\n${Number.isNaN(weight) ? "masked: it comes later" : `weight ${exact(weight)}`}`;
  };
  const draw = (/** @type {number} */ width) =>
    heatMap(
      {
        name,
        rows: { title: "query", labels: queries.map(shown), tokens: true },
        cols: { title: "key", labels: keys.map(shown), tokens: true },
        values: queries.flatMap((_, query) => keys.map((_, key) => weightAt(query, key))),
        scale: shareScale("attention weight"),
        describe,
        cellWidths: [0, 22], // Small enough that the triangle grows before its cells shrink.
        marked: [queries.length - 1, 0],
      },
      width,
    );
  return figure(name, title, note, draw, menus);
}

/** @type {(app: App, next: NextToken, generated: number[]) => Promise<HTMLElement[]>} */
async function patternFigures(app, next, generated) {
  /** @type {(wanted: number, count: number) => number} */
  const among = (wanted, count) => clamp(Math.floor(wanted), 0, count - 1);
  // A saved page has only its last step's weights, whose first rows are the earlier steps'.
  const pattern = await app.askOfText("triangle", {
    generated,
    layer: among(app.state.layer, next.layers),
    head: among(app.state.head, next.heads),
  });
  const { layer, head, queries } = pattern;
  /** @type {(count: number) => [number, string][]} */
  const numbered = (count) => range(count).map((number) => [number, String(number)]);
  const menus =
    app.source.live &&
    controls(
      menu("Layer", numbered(next.layers), layer, (chosen) => app.set({ layer: chosen })),
      menu("Head", numbered(next.heads), head, (chosen) => app.set({ head: chosen })),
    );
  const [tokens, source] = [next.tokens, next.source_tokens].map(joinCharacters);
  const self = unpack(pattern.self);
  const caption = {
    name: "triangle",
    title: `Attention in ${pattern.cross ? "the decoder’s " : ""}head ${layer}.${head}`,
    note: "Each new token adds one row. The causal mask keeps the rows above it from changing, so the model stores their keys and values (the KV cache) and computes only the new row.",
  };
  const triangle = patternFigure(caption, tokens, tokens, (q, k) => self[q * queries + k], menus);
  if (!pattern.cross) return [triangle];
  const cross = unpack(pattern.cross);
  const crossCaption = {
    name: "cross",
    title: `Cross-attention in head ${layer}.${head}`,
    note: `The output begins with a start token, ${quoted(tokens[0])}. Each of its tokens also looks at the whole source, which the encoder read once.`,
  };
  return [
    triangle,
    patternFigure(crossCaption, tokens, source, (q, k) => cross[q * source.length + k]),
  ];
}

/** @type {(app: App, generated: number[]) => Promise<Child[]>} */
async function stepFigures(app, generated) {
  const next = await askNext(app, generated);
  const patterns = await patternFigures(app, next, generated);
  return [
    samplingControls(app, next),
    textSoFar(next),
    html("div", { class: "cards generate" }, candidatesFigure(app, next, generated), patterns),
  ];
}

/** @param {App} app */
export async function generateView(app) {
  const generated = generatedIds(app).slice(0, savedSteps(app));
  const figures = await orMessage(() => stepFigures(app, generated));
  const refused = figures.length === 1;
  const restart = { "data-key": "Restart", onclick: () => setGenerated(app, []) };
  return [
    ...introduction(
      "One token at a time",
      "The model gives every token of its vocabulary a score (a logit), and the softmax turns those into probabilities of coming next. One token is chosen and added to the text, and the model runs again.",
    ),
    !app.source.live &&
      html(
        "p",
        {},
        "This saved page holds a few steps, each of which takes the likeliest token. To sample, pick tokens, move the sliders or change head, use the live viewer.",
      ),
    ...figures,
    refused && generated.length > 0 && html("button", restart, "Restart"),
  ];
}
