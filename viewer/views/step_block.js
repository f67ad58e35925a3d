// The two steps that add to the residual stream: after the heads, and after the MLP.
/** @import {TokenTrace} from "viewer/trace.js" */
/** @import {ModelFacts} from "viewer/trace_answers.js" */
/** @import {Step} from "viewer/views/steps.js" */
import { unpack } from "viewer/arrays.js";
import { strips } from "viewer/charts.js";

/** @type {(model: ModelFacts) => string} */
const fateOfOutput = (model) =>
  `${model.output_norm ? "normalised, and then " : ""}${model.residuals ? "added to" : "put in place of"}`;

/** @type {(model: ModelFacts, name: string) => string} */
const projected = (model, name) => `→ ${name}${model.output_norm ? ", normalised" : ""}`;

/** @type {(model: ModelFacts, name: string) => string} */
const summed = (model, name) => `= ${name}${model.norm_after ? ", once normalised" : ""}`;

/** @type {(trace: TokenTrace) => Step} */
export function joinStep({ focus, model, facts, block, attention }) {
  const share = 1 / facts.heads;
  return {
    name: "joined",
    title: model.residuals ? "Join the heads, and add" : "Join the heads",
    note: `All heads’ results are concatenated, and the output projection mixes them. The result is ${fateOfOutput(model)} the token’s running vector, the residual stream.`,
    draw: (width) =>
      strips(
        [
          [
            `all heads, with head ${focus.head} framed`,
            unpack(block.joined),
            [focus.head * share, (focus.head + 1) * share],
          ],
          [projected(model, "projected"), attention.written],
          [
            "+ the residual stream so far",
            model.residuals ? attention.incoming : Float32Array.of(),
          ],
          [summed(model, "after attention"), attention.outgoing],
        ],
        width,
      ),
  };
}

/** @type {(trace: TokenTrace) => Step} */
export function networkStep({ focus, model, block, mlp }) {
  const hidden = model.gated
    ? "Each neuron is multiplied by its partner in a second projection (gating). A third matrix"
    : "A second matrix";
  return {
    name: "network",
    title: model.residuals ? "Project down, and add" : "Project down",
    note: `${hidden} projects the MLP’s hidden layer back down to ${model.width} numbers. That too is ${fateOfOutput(model)} the residual stream.`,
    draw: (width) =>
      strips(
        [
          ["the hidden layer", unpack(block.hidden)],
          [projected(model, "projected down"), mlp.written],
          [summed(model, `the output of layer ${focus.layer}`), mlp.outgoing],
        ],
        width,
      ),
  };
}
