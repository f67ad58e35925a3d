// The likeliest next tokens, with a column of bars for each stage of sampling.
/** @import {NextToken} from "viewer/answers.js" */
/** @import {Attributes} from "viewer/dom.js" */
import { clip, label, svg, widest } from "viewer/dom.js";
import { drawing } from "viewer/figure.js";
import { exact, percent, quoted, shown } from "viewer/text.js";

/** As the answer's `stages`. */
const STAGES = ["model", "temperature", "top-k", "top-p"];
const ROW = 24;
const TOP = 24;
const GAP = 4;

/**
 * @typedef {object} Columns
 * @property {number} left Where the first starts.
 * @property {number} size The width of each.
 * @property {number} largest The probability that fills one.
 */

/** @type {(name: string, probs: number[], y: number, columns: Columns) => SVGElement[]} */
function bars(name, probs, y, { left, size, largest }) {
  return probs.map((prob, stage) => {
    const box = { x: left + stage * size, y: y - ROW / 2 + 3, height: ROW - 6, rx: 2 };
    const when = stage === 0 ? "from the model" : `after ${STAGES[stage]}`;
    return svg(
      "g",
      { "data-column": STAGES[stage], "data-tip": `${name}, ${when}: ${exact(prob)}` },
      svg("rect", { ...box, width: size - GAP, fill: "none", "pointer-events": "all" }),
      svg("rect", { ...box, class: "bar", opacity: 0.32, width: ((size - GAP) * prob) / largest }),
      label(prob > 0 ? percent(prob) : "0", box.x + 4, y, "start", {
        class: prob > 0 ? "number" : "number soft",
      }),
    );
  });
}

/** What makes a row a button. @type {(name: string, rank: number, pick: () => void) => Attributes} */
const asButton = (name, rank, pick) => ({
  class: "row candidate pickable",
  role: "button",
  tabindex: 0,
  "aria-label": `Add ${name}`,
  "data-key": `candidate-${rank}`,
  onclick: pick,
  onkeydown: (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    pick();
  },
});

/**
 * @param {NextToken} next
 * @param {number} width
 * @param {(id: number) => void} [onPick]
 */
export function drawCandidates({ candidates, stages, vocab }, width, onPick) {
  const plain = candidates.map(({ token }) => shown(token));
  // A leading space shows only where it tells two candidates apart.
  const names = plain.map((name, rank) =>
    plain.indexOf(name) !== plain.lastIndexOf(name) && candidates[rank].token.startsWith(" ")
      ? `␣${name}`
      : name,
  );
  // Wide enough for most tokens, so that the columns stay in place from step to step.
  const left = Math.max(widest(names, width / 4), Math.min(width / 5, 80)) + 10;
  const largest = Math.max(...stages.flatMap(({ probs, rest }) => [...probs, rest]));
  const columns = { left, size: (width - left) / STAGES.length, largest };
  const middle = (/** @type {number} */ row) => TOP + (row + 0.5) * ROW;

  const rows = candidates.map(({ id, token }, rank) => {
    const probs = stages.map((stage) => stage.probs[rank]);
    const y = middle(rank);
    return svg(
      "g",
      onPick ? asButton(quoted(token), rank, () => onPick(id)) : { class: "row candidate" },
      svg("rect", { y: y - ROW / 2, width, height: ROW, rx: 4, fill: "none" }),
      label(clip(names[rank], left - 10), 4, y, "start", {
        class: probs.at(-1) ? undefined : "soft",
      }),
      bars(quoted(token), probs, y, columns),
    );
  });
  const [restY, keptY] = [middle(rows.length), middle(rows.length + 1) + 4];
  const rests = stages.map(({ rest }) => rest);
  /** @type {(texts: string[], y: number, style: string) => SVGElement[]} */
  const across = (texts, y, style) =>
    texts.map((text, i) => label(text, left + i * columns.size + 4, y, "start", { class: style }));
  const titles = columns.size < 80 ? STAGES.map((t) => t.replace("erature", ".")) : STAGES;
  const counts = stages.map(({ kept }) => kept.toLocaleString("en"));
  return drawing(
    width,
    keptY + ROW / 2,
    across(titles, 8, "soft small"),
    svg("path", { class: "rule", d: `M0 ${TOP - 3.5}H${width}M0 ${keptY - 13.5}H${width}` }),
    rows,
    label("all others", 4, restY, "start", { class: "soft" }),
    svg(
      "g",
      { class: "rest" },
      bars(`the other ${vocab - rows.length} tokens`, rests, restY, columns),
    ),
    label("tokens left", 4, keptY, "start", { class: "soft small" }),
    across(counts, keptY, "soft small number kept"),
  );
}
