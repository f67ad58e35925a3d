// One word in several sentences, moving apart layer by layer.
/** @import {Answers} from "viewer/answers.js" */
/** @import {App} from "viewer/app.js" */
/** @import {Point} from "viewer/plane.js" */
import { orMessage } from "viewer/app.js";
import { range } from "viewer/arrays.js";
import { SERIES, spanScale } from "viewer/colour.js";
import { controls, form, slider } from "viewer/controls.js";
import { cards, clip, html, introduction, label, svg } from "viewer/dom.js";
import { drawing, figure } from "viewer/figure.js";
import { heatMap } from "viewer/heatmap.js";
import { layOut } from "viewer/plane.js";
import { exact, named, rounded, spellOut } from "viewer/text.js";
import { similaritySection } from "viewer/views/similarity.js";

const BOARD_HEIGHT = 300;

/** @param {number} stage */
const stageName = (stage) => (stage === 0 ? "lookup" : `layer ${stage - 1}`);

/** @type {(sentence: number, x: number, y: number, tip?: string) => SVGElement} */
const pin = (sentence, x, y, tip) =>
  svg(
    "g",
    { class: tip && "pin", transform: `translate(${x} ${y})`, "data-tip": tip },
    svg("circle", { r: 9, fill: SERIES[sentence] }),
    label(String(sentence + 1), 0, 0, "middle", {
      class: "small",
      style: `fill: ${[0, 2].includes(sentence) ? "#fff" : "#000"}`,
    }),
  );

/** Moves each pin just clear of those before it, so that none is hidden. @param {Point[]} spots */
function spreadOut(spots) {
  /** @type {Point[]} */
  const pins = [];
  for (const [x, y] of spots) {
    /** @type {Point[]} */
    const spiral = range(80).map((i) => [x + i * Math.cos(i), y + i * Math.sin(i)]);
    const isClear = (/** @type {Point} */ [a, b]) =>
      pins.every(([c, d]) => Math.hypot(a - c, b - d) > 18);
    pins.push(spiral.find(isClear) ?? [x, y]);
  }
  return pins;
}

/** @type {(layers: Point[][], stage: number, sentences: string[], width: number) => SVGSVGElement} */
function drawBoard(layers, stage, sentences, width) {
  const reach = [0, 1].map((axis) =>
    Math.max(1e-3, ...layers.flat().map((point) => Math.abs(point[axis]))),
  );
  const zoom = Math.min((width / 2 - 22) / reach[0], (BOARD_HEIGHT / 2 - 22) / reach[1]);
  /** @type {(point: Point) => Point} */
  const place = ([x, y]) => [width / 2 + zoom * x, BOARD_HEIGHT / 2 - zoom * y];
  const pins = spreadOut(layers[stage].map(place));
  const trails = sentences.map((_, i) => {
    const points = layers.slice(0, stage + 1).map((layer) => place(layer[i]));
    return svg(
      "g",
      { class: "trail", opacity: 0.7 },
      svg("path", {
        d: `M${points.join("L")}L${pins[i]}`,
        fill: "none",
        stroke: SERIES[i],
        "stroke-width": 1.5,
      }),
      points.map(([cx, cy]) => svg("circle", { cx, cy, r: 2.2, fill: SERIES[i] })),
    );
  });
  return drawing(
    width,
    BOARD_HEIGHT + 10 + 22 * sentences.length,
    svg("rect", { class: "rule", x: 0.5, y: 0.5, width: width - 1, height: BOARD_HEIGHT, rx: 8 }),
    trails,
    label("lookup", width / 2, BOARD_HEIGHT / 2 + 18, "middle", { class: "soft small" }),
    sentences.map((text, i) => pin(i, ...pins[i], `${text}\n${stageName(stage)}`)),
    sentences.flatMap((text, i) => [
      pin(i, 10, BOARD_HEIGHT + 21 + 22 * i),
      label(clip(text, width - 28), 26, BOARD_HEIGHT + 21 + 22 * i),
    ]),
  );
}

/**
 * Why a decoder gives the word one vector in two sentences, and what to try in its place.
 * @param {App} app
 * @param {Answers["corkboard"]} answer
 */
function causalMaskNotice(app, { same_prefix, encoder }) {
  if (!same_prefix) return null;
  const [first, second] = same_prefix.map((index) => index + 1);
  const word = named(app.state.word);
  const { picker } = app;
  const encoders = picker?.choices.filter(({ kind }) => kind === "encoder") ?? [];
  const offered = (encoders.find(({ name }) => name === encoder) ?? encoders.at(0))?.name;
  return html(
    "p",
    { class: "message", id: "causal-mask", role: "note" },
    `Sentences ${first} and ${second} have the same tokens up to ${word}. This model is a decoder: its causal mask hides every later token, so ${word} gets the same vector in both, whatever it means. `,
    `Put the word last, or try an encoder such as ${offered ?? encoder}, which sees the whole sentence. `,
    offered && html("button", { onclick: () => picker?.choose(offered) }, "Switch to it"),
  );
}

/** @param {App} app */
async function boardFigures(app) {
  const { state } = app;
  const unchanged = state.sentences === app.opening.sentences && app.about.opening?.sentences;
  const given = unchanged || state.sentences.split("\n").filter((line) => line.trim());
  const answer = await app.ask("corkboard", { word: state.word.trim(), sentences: given });
  const { cosines } = answer;
  const sentences = given.map(spellOut);
  const last = cosines.length - 1;
  // A decoder's last layers turn from the word itself to the one that follows it.
  const usual = app.about.model?.kind === "decoder" ? Math.ceil(0.75 * last) : last;
  const stage = state.stage < 0 ? usual : Math.min(Math.floor(state.stage), last);
  const numbers = range(sentences.length).map((i) => String(i + 1));
  const now = cosines[stage];
  const least = Math.min(0.9, Math.floor(10 * Math.min(...cosines.flat(2))) / 10);
  const word = named(state.word);
  return [
    causalMaskNotice(app, answer),
    controls(slider(app, "After", "stage", { value: stage, max: last, step: 1 }, stageName)),
    cards(
      figure(
        "board",
        `${word} after ${stageName(stage)}`,
        "Pins that are close have similar vectors. A plane can only approximate so many dimensions; the cosines are exact.",
        (width) => drawBoard(layOut(cosines), stage, sentences, width),
      ),
      figure(
        "cosines",
        `Cosines after ${stageName(stage)}`,
        `How alike ${word} is in each two sentences. At 1 the vectors point the same way.`,
        (width) =>
          heatMap(
            {
              name: "cosines",
              rows: { title: "sentence", labels: numbers },
              cols: { title: "sentence", labels: numbers },
              values: now.flat(),
              scale: spanScale("cosine", least, 1),
              describe: (a, b) => `${sentences[a]}\n${sentences[b]}\ncosine ${exact(now[a][b])}`,
              cellText: (a, b) => rounded(now[a][b]),
              cellWidths: [30, 72],
            },
            width,
          ),
      ),
    ),
  ];
}

/** @param {App} app */
export async function corkboardView(app) {
  const example = await similaritySection(app);
  if (!app.offers("corkboard")) return example;
  return [
    ...introduction(
      "One word, several meanings",
      "Think of each vector as a pin on a corkboard. A word starts at the same spot in every sentence, its row of the lookup table; then attention pulls it towards its neighbours, layer by layer.",
    ),
    form(app, [
      { name: "word", title: "Word" },
      {
        name: "sentences",
        title: "Sentences that hold it, one on each line",
        wide: true,
        lines: 4,
      },
    ]),
    ...(await orMessage(() => boardFigures(app))),
    ...example,
  ];
}
