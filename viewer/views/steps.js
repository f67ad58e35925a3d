// One token's way from its embedding to the model's guess, with the numbers at each stage.
/** @import {App} from "viewer/app.js" */
/** @import {Draw} from "viewer/figure.js" */
/** @import {Sublayer, TokenTrace} from "viewer/trace.js" */
import { cards, introduction } from "viewer/dom.js";
import { figure, markWanted } from "viewer/figure.js";
import { cutNotice, headControls } from "viewer/focus.js";
import { named } from "viewer/text.js";
import { followedTokenPicker, followToken } from "viewer/trace.js";
import { activationStep } from "viewer/views/step_activation.js";
import { joinStep, networkStep } from "viewer/views/step_block.js";
import { keysStep, softmaxStep, valuesStep } from "viewer/views/step_head.js";
import { normStep } from "viewer/views/step_norm.js";
import { projectionsStep } from "viewer/views/step_projections.js";
import { routerStep } from "viewer/views/step_router.js";
import { lookupStep, stackSteps } from "viewer/views/step_stack.js";

/**
 * @typedef {object} Step
 * @property {string} name The picture of the model leads here by it, through `state.step`.
 * @property {string} title
 * @property {string} note
 * @property {Draw} draw
 */

/** In the order in which the model takes them. @type {(trace: TokenTrace) => Step[]} */
function listSteps(trace) {
  /** @type {(sublayer: Sublayer, steps: Step[]) => Step[]} */
  const withNorm = (sublayer, steps) => {
    const norm = normStep(trace.model, sublayer);
    if (trace.model.norm_after) return [...steps, norm];
    return sublayer.normsInput ? [norm, ...steps] : steps;
  };
  const attention = [projectionsStep, keysStep, softmaxStep, valuesStep, joinStep];
  const mlp = [...(trace.block.experts ? [routerStep] : []), activationStep, networkStep];
  return [
    lookupStep(trace),
    ...withNorm(
      trace.attention,
      attention.map((step) => step(trace)),
    ),
    ...withNorm(
      trace.mlp,
      mlp.map((step) => step(trace)),
    ),
    ...stackSteps(trace),
  ];
}

/** @param {App} app */
export async function stepsView(app) {
  const trace = await followToken(app);
  const { focus } = trace;
  const figures = listSteps(trace).map(({ name, title, note, draw }, i) =>
    figure(name, `${i + 1}. ${title}`, note, draw),
  );
  const wanted = figures.find(({ id }) => id === app.state.step);
  if (wanted) markWanted(wanted);
  app.state.step = ""; // Or the page would scroll back there at each later change.
  return [
    ...introduction(
      `One token, step by step: ${named(focus.queries[focus.query])}`,
      "These are the numbers that the model computed for one token, in one head of one layer. A coloured strip is a vector; point at it, or at any number, for the exact value.",
    ),
    cutNotice(focus),
    headControls(app, focus),
    followedTokenPicker(app, focus),
    cards(figures),
  ];
}
