// The two steps that add to the residual stream: after the heads, and after the MLP.
/** @import {TokenTrace} from "viewer/trace.js" */
/** @import {ModelFacts} from "viewer/trace_answers.js" */
/** @import {Step} from "viewer/views/steps.js" */
import { unpack } from "viewer/arrays.js";
import { strips } from "viewer/charts.js";
import { rounded } from "viewer/text.js";

const NONE = Float32Array.of();

/** @type {(model: ModelFacts) => string} */
const fateOfOutput = (model) =>
  `${model.output_norm ? "normalised, and then " : ""}${model.output_scale === 1 ? "" : `multiplied by ${rounded(model.output_scale)}, and then `}${model.residuals ? "added to" : "put in place of"}`;

/** @type {(model: ModelFacts, name: string) => string} */
const projected = (model, name) =>
  `→ ${name}${model.output_norm ? ", normalised" : ""}${model.output_scale === 1 ? "" : ", scaled"}`;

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
          ["+ the residual stream so far", model.residuals ? attention.incoming : NONE],
          [summed(model, "after attention"), attention.outgoing],
        ],
        width,
      ),
  };
}

/** @type {(trace: TokenTrace) => Step} */
export function networkStep({ focus, model, block, attention, mlp }) {
  const incoming = model.parallel
    ? mlp.incoming.map((value, i) => value + attention.written[i])
    : mlp.incoming;
  const hidden = model.gated
    ? "A second matrix also projects the vector up, and each of those numbers is multiplied by its gate. A third"
    : "A second matrix";
  const whole = unpack(block.hidden);
  /** @type {[string, Float32Array][]} */
  const gating = [
    ["the first gates, once activated", unpack(block.neurons.after)],
    ["× projected up", unpack(block.neurons.linear)],
    ["= the first neurons", whole.subarray(0, unpack(block.neurons.linear).length)],
  ];
  return {
    name: "network",
    title: model.residuals ? "Project down, and add" : "Project down",
    note: `${hidden} projects the MLP’s hidden layer back down to ${model.width} numbers. ${block.experts ? "Each expert does so, and their weighted sum" : "That too"} is ${fateOfOutput(model)} the residual stream.`,
    draw: (width) =>
      strips(
        [
          ...(model.gated ? gating : []),
          ["the hidden layer", whole],
          [projected(model, "projected down"), mlp.written],
          ["+ the residual stream so far", model.residuals ? incoming : NONE],
          [summed(model, `the output of layer ${focus.layer}`), mlp.outgoing],
        ],
        width,
      ),
  };
}
