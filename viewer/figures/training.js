// A training run: its curves, and what every head does at the chosen snapshot.
// src/fronts/view/training_view.cpp writes the figure.
/** @import {Packed} from "viewer/answers.js" */
/** @import {App} from "viewer/app.js" */
/** @import {Child} from "viewer/dom.js" */
import { clamp, range, unpack } from "viewer/arrays.js";
import { image, LEGEND_HEIGHT, SERIES, shareScale } from "viewer/colour.js";
import { controls, slider } from "viewer/controls.js";
import { cards, html, introduction, label, message, svg } from "viewer/dom.js";
import { drawing, figure } from "viewer/figure.js";
import { timeline } from "viewer/figures/timeline.js";
import { toServer } from "viewer/source.js";
import { percent, quoted, rounded, shown, spellOut } from "viewer/text.js";
import { tipAt } from "viewer/tooltip.js";

/**
 * @typedef {{step: number, tokens: string[], previous: number[][], induction: number[][],
 *   patterns: Packed}} Snapshot Scores are [layer, head], and patterns [layer, head, query, key].
 * @typedef {{step: number, val_loss: number | null, sample: string, accuracy?: number}} Evaluation
 * @typedef {{kind: "training", name: string, repeats: boolean, losses: number[][],
 *   evaluations: Evaluation[], snapshots: Snapshot[], live: boolean, problem?: string}} Training
 */

const POLL_MS = 1000;
const [PREVIOUS, INDUCTION] = [SERIES[4], SERIES[5]];
/** @type {WeakSet<Training>} */
const followed = new WeakSet();

/** Keeps asking for what is new, and draws it. @type {(app: App, run: Training) => Promise<void>} */
async function follow(app, run) {
  followed.add(run);
  const ask = toServer("");
  const summary = () => JSON.stringify([run.losses.at(-1), run.snapshots.length, run.problem]);
  for (;;) {
    const before = summary();
    let news = 0;
    try {
      const body = JSON.stringify({ after: run.snapshots.at(-1)?.step ?? -1 });
      const fresh = /** @type {Training} */ (
        await ask("training", body, new AbortController().signal)
      );
      // A new run in the same folder has another start.
      const isOther = JSON.stringify(fresh.evaluations[0]) !== JSON.stringify(run.evaluations[0]);
      const isShorter = fresh.evaluations.length < run.evaluations.length;
      news = fresh.snapshots.length;
      const snapshots = isOther || isShorter ? [] : [...run.snapshots, ...fresh.snapshots];
      Object.assign(run, fresh, { snapshots, problem: undefined });
    } catch (error) {
      run.problem = /** @type {Error} */ (error).message;
    }
    // Redrawing the slider would take it out of the reader's hand.
    const isHeld = () => document.querySelector("input:active") !== null;
    while (isHeld()) await new Promise((resolve) => setTimeout(resolve, 100));
    if (summary() !== before) app.render(false);
    if (news === 0) await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

/** @type {(snapshot: Snapshot, width: number) => SVGSVGElement} */
function drawHeads({ tokens, previous, induction, patterns }, width) {
  const [layers, heads, size] = [previous.length, previous[0].length, tokens.length];
  const count = layers * heads;
  const perRow =
    count <= 8 && width / count >= 130 ? count : clamp(Math.floor(width / 100), 1, heads);
  const side = Math.min(Math.floor(width / perRow), 190) - 12;
  const weights = unpack(patterns);
  const scale = shareScale("attention weight");
  const tiles = range(count).map((i) => {
    const [layer, head] = [Math.floor(i / heads), i % heads];
    const own = weights.subarray(i * size * size, (i + 1) * size * size);
    const picture = tipAt(image(scale.picture(own, size), 0, 18, side, side), (across, down) => {
      const [query, key] = [Math.floor(down * size), Math.floor(across * size)];
      const link = `${quoted(tokens[query])} (${query}) → ${quoted(tokens[key])} (${key})`;
      return `head ${layer}.${head}\n${link}: ${rounded(own[query * size + key], 3)}`;
    });
    /** @type {(name: string, score: number, colour: string, y: number) => SVGElement} */
    const bar = (name, score, colour, y) =>
      svg(
        "g",
        { class: name },
        svg("rect", { y: y + 7, width: side * score, height: 3, fill: colour }),
        label(name, 0, y, "start", { class: "soft small" }),
        label(rounded(score), side, y, "end", { class: "number small" }),
      );
    const place = `translate(${(i % perRow) * (side + 12)} ${Math.floor(i / perRow) * (side + 70)})`;
    return svg(
      "g",
      { class: "head", transform: place },
      label(`${layer}.${head}`, 0, 8),
      picture,
      bar("previous", previous[layer][head], PREVIOUS, side + 28),
      bar("induction", induction[layer][head], INDUCTION, side + 47),
    );
  });
  const bottom = Math.ceil(count / perRow) * (side + 70);
  return drawing(width, bottom + LEGEND_HEIGHT, tiles, scale.legend(0, bottom - 4, width));
}

/** @type {(run: Training, snapshot: Snapshot) => HTMLElement} */
function headsFigure(run, snapshot) {
  const text = run.repeats ? "random tokens, twice over" : "your text";
  const note =
    `Each square is a head's pattern (1.0 is layer 1, head 0) on ${text}: ${snapshot.tokens.map(shown).join(" ")}. ` +
    "A row shows where one token looks. A previous-token head draws a line just under the diagonal. " +
    "An induction head draws one further down, where a repeated token looks at what followed it before.";
  const title = `Every head at step ${snapshot.step}`;
  const card = figure("heads", title, note, (width) => drawHeads(snapshot, width));
  card.classList.add("whole");
  return card;
}

/** @param {Evaluation} evaluation */
function sampleFigure({ step, sample, val_loss, accuracy }) {
  const facts = [
    val_loss === null ? "" : `Held-out loss ${rounded(val_loss, 3)}.`,
    accuracy === undefined ? "" : `Accuracy ${percent(accuracy)}.`,
  ];
  return html(
    "figure",
    { id: "sample", class: "whole" },
    html(
      "figcaption",
      {},
      html("h3", {}, `What it makes at step ${step}`),
      html("p", {}, facts.join(" ")),
    ),
    html("p", { class: "passage", dir: "auto" }, sample.split("\n").map(spellOut).join("\n")),
  );
}

/** @type {(app: App, run: Training) => Child[]} */
export function trainingView(app, run) {
  if (run.live && !followed.has(run)) follow(app, run);
  const { snapshots, evaluations, losses } = run;
  const newest = snapshots.length - 1;
  const index = app.state.stage < 0 ? newest : clamp(Math.floor(app.state.stage), 0, newest);
  /** @type {Snapshot | undefined} */
  const snapshot = snapshots[index];
  const evaluation = evaluations.find(({ step }) => step === snapshot?.step) ?? evaluations.at(-1);
  const steps = {
    last: Math.max(losses.at(-1)?.[0] ?? 0, 1),
    chosen: snapshot?.step,
    choose: (/** @type {number} */ wanted) => {
      const distances = snapshots.map(({ step }) => Math.abs(step - wanted));
      app.set({ stage: distances.indexOf(Math.min(...distances)) });
    },
  };
  const heldOut = evaluations.flatMap(({ step, val_loss }) =>
    val_loss === null ? [] : [[step, val_loss]],
  );
  const lossCurves = [
    { name: "training", colour: SERIES[0], points: losses },
    { name: "held out", colour: SERIES[3], points: heldOut, dots: true },
  ];
  /** @type {(name: "previous" | "induction") => number[][]} */
  const best = (name) => snapshots.map((each) => [each.step, Math.max(...each[name].flat())]);
  const scoreCurves = [
    { name: "previous token", colour: PREVIOUS, points: best("previous"), dots: true },
    { name: "induction", colour: INDUCTION, points: best("induction"), dots: true },
  ];
  const span = { value: index, max: newest, step: 1 };
  return [
    ...introduction(
      `How ${spellOut(run.name)} learned`,
      snapshot
        ? "Nobody writes a head's pattern. Training forms it. Move the slider, or click a curve, to see any step."
        : "This run has no snapshots yet. Train with --snapshots N to see its heads.",
    ),
    run.problem && message(spellOut(run.problem)),
    snapshot &&
      controls(slider(app, "Step", "stage", span, (value) => String(snapshots[value].step))),
    cards(
      figure(
        "loss",
        "Loss",
        "How surprised the model is by the right answer. Lower is better.",
        (width) => timeline(lossCurves, steps, width),
      ),
      snapshot &&
        figure(
          "scores",
          "The highest scores of any head",
          "The share of attention on the previous token, and on what followed an earlier copy.",
          (width) => timeline(scoreCurves, { ...steps, most: 1 }, width),
        ),
    ),
    evaluation && sampleFigure(evaluation),
    snapshot && headsFigure(run, snapshot),
  ];
}
