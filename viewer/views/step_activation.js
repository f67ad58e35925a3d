// The MLP's activation function as a curve, with one token's neurons on it.
/** @import {TokenTrace} from "viewer/trace.js" */
/** @import {Neurons} from "viewer/trace_answers.js" */
/** @import {Step} from "viewer/views/steps.js" */
import { clamp, unpack } from "viewer/arrays.js";
import { label, svg } from "viewer/dom.js";
import { drawing } from "viewer/figure.js";
import { brief, exact, percent } from "viewer/text.js";

const LEFT = 38;
const TOP = 24;
const CURVE_HEIGHT = 160;
const HISTOGRAM_HEIGHT = 48;
const BINS = 48;

/** How many neurons have each input, as bars that hang from `top`. @type {(inputs: Float32Array, reach: number, top: number, width: number) => SVGElement[]} */
function histogram(inputs, reach, top, width) {
  const counts = new Array(BINS).fill(0);
  for (const input of inputs.filter(Number.isFinite))
    counts[clamp(Math.floor(((input / reach + 1) / 2) * BINS), 0, BINS - 1)]++;
  const edge = (/** @type {number} */ bin) => brief(reach * ((2 * bin) / BINS - 1));
  return counts.map((count, bin) =>
    svg("rect", {
      class: bin < BINS / 2 ? "against" : "bar",
      x: LEFT + (bin * width) / BINS,
      y: top,
      width: width / BINS - 1,
      height: (count / Math.max(...counts, 1)) * HISTOGRAM_HEIGHT,
      "data-tip": `neurons with an input from ${edge(bin)} to ${edge(bin + 1)}: ${count}`,
    }),
  );
}

/** @type {(neurons: Neurons, total: number, name: string, width: number) => SVGSVGElement} */
function drawCurve({ reach, ...packed }, total, name, width) {
  const [curve, before, after] = [packed.curve, packed.before, packed.after].map(unpack);
  const [least, most] = [Math.min(...curve, -0.1 * reach), Math.max(...curve)];
  const across = width - LEFT - 14;
  const x = (/** @type {number} */ input) => LEFT + ((input / reach + 1) / 2) * across;
  const y = (/** @type {number} */ output) =>
    TOP + ((most - output) / (most - least)) * CURVE_HEIGHT;
  const points = [...curve].map(
    (output, i) => `${LEFT + (i / (curve.length - 1)) * across} ${y(output)}`,
  );
  const dots = [...before].map(
    (input, i) =>
      Number.isFinite(input) &&
      svg("circle", {
        class: input > 0 ? "bar" : "against",
        cx: x(input),
        cy: y(after[i]),
        r: 3,
        opacity: 0.5,
        "data-tip": `neuron ${i}\n${exact(input)} → ${exact(after[i])}`,
      }),
  );
  const bottom = TOP + CURVE_HEIGHT;
  const soft = { class: "soft small" };
  const caption = `each dot is a neuron: ${before.length} of the ${total}`;
  return drawing(
    width,
    bottom + HISTOGRAM_HEIGHT + 66,
    label(`after ${name}`, 0, 7, "start", soft),
    svg("path", { class: "rule", d: `M${LEFT} ${y(0)}H${x(reach)}M${x(0)} ${TOP}V${bottom}` }),
    [0, most].map((tick) => label(brief(tick), LEFT - 8, y(tick), "end", soft)),
    [-reach, 0, reach].map((tick) => label(brief(tick), x(tick), bottom + 9, "middle", soft)),
    svg("path", { class: "curve", d: `M${points.join("L")}` }),
    dots,
    histogram(before, reach, bottom + 22, across),
    label("how many neurons have each input", x(0), bottom + HISTOGRAM_HEIGHT + 34, "middle", soft),
    label(caption, 0, bottom + HISTOGRAM_HEIGHT + 56, "start", soft),
  );
}

/** @type {(trace: TokenTrace) => Step} */
export function activationStep({ focus, model, facts, block }) {
  const total = unpack(block.hidden).length;
  const order = model.parallel
    ? " In this model it reads the layer’s input, side by side with attention."
    : focus.kind === "decoder" && facts.mixers.includes("cross")
      ? " Cross-attention has run just before it."
      : "";
  const positive = percent(block.neurons.positive / total);
  return {
    name: "activation",
    title: model.gated ? "Activate the gate" : "Project up, and activate",
    note: `The feed-forward network, or MLP, works on each token alone.${order} ${block.experts ? "Together, its experts’ matrices project" : "A matrix projects"} the vector up to ${total} numbers, ${model.gated ? "the gates of its neurons" : "its neurons"}. Each goes through the activation function, ${facts.activation}, drawn here. For this token, ${positive} of them are above 0.`,
    draw: (width) => drawCurve(block.neurons, total, facts.activation, width),
  };
}
