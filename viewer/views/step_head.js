// The steps inside one attention head: dot products, the softmax, and the sum of the values.
/** @import {Cell} from "viewer/charts.js" */
/** @import {Focus} from "viewer/focus.js" */
/** @import {TokenTrace} from "viewer/trace.js" */
/** @import {KeyStep} from "viewer/trace_answers.js" */
/** @import {Step} from "viewer/views/steps.js" */
import { unpack } from "viewer/arrays.js";
import { table } from "viewer/charts.js";
import { exact, quoted, rounded, shown, twoSidedMask } from "viewer/text.js";
import { capNote, numberCell } from "viewer/views/step_text.js";

/** @type {(name: string, value?: number | null) => Cell | null} */
const optionalCell = (name, value) => (typeof value === "number" ? numberCell(name, value) : null);

/** @type {(focus: Focus, step: KeyStep) => Cell} */
const tokenCell = ({ kind, keys, query }, { position, score }) => ({
  text: shown(keys[position]),
  tip: `${quoted(keys[position])}, position ${position}`,
  style: position === query && kind !== "cross" ? "chosen" : score === null ? "soft" : undefined,
});

/** @type {(step: KeyStep) => Cell} */
const weightCell = ({ weight }) => ({ text: rounded(weight, 3), tip: `weight: ${exact(weight)}` });

/** @type {(trace: TokenTrace) => Step} */
export function keysStep({ focus, head, facts }) {
  const rows = [
    [
      { text: "query", style: "chosen" },
      { text: `query of ${quoted(focus.queries[focus.query])}`, vector: unpack(head.query) },
      null,
    ],
    ...head.keys.map((step) => [
      tokenCell(focus, step),
      { text: `key of ${quoted(focus.keys[step.position])}`, vector: unpack(step.key) },
      numberCell("query · key", step.dot),
    ]),
  ];
  const rotated = head.rotary
    ? ` Both are shown after their ${facts.qk_norm ? "own norm and their " : ""}rotation by position (RoPE).`
    : "";
  return {
    name: "keys",
    title: "Compare its query with each key",
    note: `The query says what this token is looking for, and a key what each token offers. Their dot product, the sum of their numbers multiplied in pairs, is large when they agree.${rotated}`,
    draw: (width) => table(["", "vector", "q · k"], rows, width),
  };
}

/** @type {(trace: TokenTrace) => string} */
function softmaxNote({ focus: { layer, stack, keys }, head, model, facts }) {
  const isUsual = Math.abs(head.scale * Math.sqrt(facts.head_dim) - 1) < 1e-4;
  const scaling =
    head.scale === 1
      ? "This model does not scale the products."
      : `Scaling by ${Number(head.scale.toPrecision(3))}${isUsual ? `, which is 1/√${facts.head_dim},` : ""} keeps the products moderate.`;
  const bias = head.biased ? " A learned bias for the distance is added." : "";
  const beyond = model.windows[layer] ? `, and all but the latest ${model.windows[layer]}` : "";
  const mask = stack.causal
    ? ` The mask hides later tokens${beyond}.`
    : ` ${twoSidedMask(model.windows[layer])}`;
  const others = keys.length - head.keys.length;
  const rest = others
    ? ` The ${others} keys not shown share a weight of ${rounded(head.rest, 3)}.`
    : "";
  return `${scaling}${capNote("score", head.cap)}${bias}${mask} Softmax turns the scores into weights that add up to 1.${rest}`;
}

/** @type {(trace: TokenTrace) => Step} */
export function softmaxStep(trace) {
  const { focus, head } = trace;
  const titles = [
    "",
    "q · k",
    `× ${Number(head.scale.toPrecision(3))}`,
    ...(head.cap ? ["cap"] : []),
    ...(head.biased ? ["bias"] : []),
    focus.stack.causal ? "mask" : "score",
    "softmax",
  ];
  const rows = head.keys.map((step) => [
    tokenCell(focus, step),
    numberCell("query · key", step.dot),
    numberCell("scaled", step.scaled),
    ...(head.cap ? [optionalCell("capped", step.capped)] : []),
    ...(head.biased ? [optionalCell("bias for the distance", step.bias)] : []),
    step.score === null
      ? { text: "−∞", tip: "masked", style: "soft number" }
      : numberCell("score", step.score),
    { ...weightCell(step), share: step.weight },
  ]);
  return {
    name: "softmax",
    title: `Scale, ${head.cap ? "cap, " : ""}mask, softmax`,
    note: softmaxNote(trace),
    draw: (width) => table(titles, rows, width),
  };
}

/** @type {(trace: TokenTrace) => Step} */
export function valuesStep({ focus, head }) {
  const rows = [
    ...head.keys
      .filter((step) => step.score !== null)
      .map((step) => [
        tokenCell(focus, step),
        { ...weightCell(step), style: "number" },
        { text: `value of ${quoted(focus.keys[step.position])}`, vector: unpack(step.value) },
      ]),
    [
      { text: "sum", style: "chosen" },
      null,
      { text: "the weighted sum of the values", vector: unpack(head.blend) },
    ],
  ];
  return {
    name: "values",
    title: "Blend the values",
    note: "A token’s value is what it hands over. The head’s result is the sum of the values, each times its weight.",
    draw: (width) => table(["", "weight", "value"], rows, width),
  };
}
