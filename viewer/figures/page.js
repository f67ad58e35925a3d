// A page of figures, as a result's `show` makes. Only main.js may import this folder.
/** @import {App} from "viewer/app.js" */
/** @import {Child} from "viewer/dom.js" */
/** @import {Circuit} from "viewer/figures/circuit.js" */
/** @import {Bars, Heat, Tokens} from "viewer/figures/plots.js" */
/** @import {Training} from "viewer/figures/training.js" */
/** @import {Frame} from "viewer/frame.js" */
/** @import {Saved} from "viewer/source.js" */
import { cards, html, message } from "viewer/dom.js";
import { circuitView } from "viewer/figures/circuit.js";
import { barsFigure, heatFigure, tokensFigure } from "viewer/figures/plots.js";
import { trainingView } from "viewer/figures/training.js";
import { SavedSource } from "viewer/source.js";
import { spellOut } from "viewer/text.js";
import { attentionView } from "viewer/views/attention.js";

/**
 * @typedef {{kind: "attention", answers: Saved[], query: number}} Attention As a saved page has it.
 * @typedef {{kind: "notice" | "text", text: string}} Words
 * @typedef {Attention | Bars | Circuit | Heat | Tokens | Training | Words} Figure
 */

/** @type {(app: App, spec: Figure, name: string) => Promise<Child[]>} */
async function build(app, spec, name) {
  switch (spec.kind) {
    case "attention":
      return attentionView(app);
    case "bars":
      return [barsFigure(name, spec)];
    case "circuit":
      return circuitView(app, spec);
    case "heat":
      return [heatFigure(app, name, spec)];
    case "notice":
      return [message(spellOut(spec.text))];
    case "text": {
      const text = spec.text.split("\n").map(spellOut).join("\n");
      return [html("p", { class: "passage", dir: "auto" }, text)];
    }
    case "tokens":
      return [tokensFigure(name, spec)];
    case "training":
      return trainingView(app, spec);
  }
}

/** @type {(app: App, figures: Figure[]) => Promise<Child[]>} */
async function figuresView(app, figures) {
  const built = await Promise.all(figures.map((spec, i) => build(app, spec, `figure-${i + 1}`)));
  // Cards that follow each other share a row, unless one needs the whole width.
  /** @type {Child[]} */
  const parts = [];
  /** @type {HTMLElement | undefined} */
  let row;
  for (const part of built.flat()) {
    if (!(part instanceof Element && part.matches("figure:not(.whole)"))) {
      row = undefined;
      parts.push(part);
    } else if (row) {
      row.append(part);
    } else {
      row = cards(part);
      parts.push(row);
    }
  }
  return parts;
}

/** @type {(frame: Frame, figures: Figure[]) => void} */
export function showFigures(frame, figures) {
  const attention = figures.find((spec) => spec.kind === "attention");
  document.body.classList.add("figures");
  frame.show({ name: "" }, new SavedSource(attention?.answers ?? []), (app) => {
    if (attention && app.state.query < 0) app.state.query = attention.query;
    return figuresView(app, figures);
  });
}
