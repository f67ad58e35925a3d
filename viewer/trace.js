// One token's numbers on its way through the model, for the picture and for the steps.
/** @import {Answers} from "viewer/answers.js" */
/** @import {App} from "viewer/app.js" */
/** @import {Focus} from "viewer/focus.js" */
/** @import {ModelFacts, StackFacts} from "viewer/trace_answers.js" */
import { unpack } from "viewer/arrays.js";
import { html } from "viewer/dom.js";
import { findFocus, tokenPicker } from "viewer/focus.js";
import { SavedSource } from "viewer/source.js";

/**
 * @typedef {object} Sublayer Its vectors, each as wide as the residual stream.
 * @property {StackFacts["mixers"][number]} mixer
 * @property {Float32Array} incoming The stream before it.
 * @property {Float32Array} read What its first matrix multiplies.
 * @property {Float32Array} written What it adds.
 * @property {Float32Array} outgoing The stream after it. Empty if the next runs beside it.
 * @property {boolean} normsInput
 * @property {{before: Float32Array, scale: number, normalized: Float32Array, after: Float32Array}} norm
 */

/**
 * @typedef {object} TokenTrace
 * @property {Focus} focus
 * @property {ModelFacts} model
 * @property {StackFacts} facts Of the token's own stack.
 * @property {Answers["stack"]} stack
 * @property {Answers["block"]} block
 * @property {Answers["head"]} head
 * @property {Sublayer[]} sublayers
 * @property {Sublayer} attention The sublayer that the head is in.
 * @property {Sublayer} mlp
 */

/** @type {(model: ModelFacts, facts: StackFacts, block: Answers["block"]) => Sublayer[]} */
function readSublayers(model, facts, block) {
  let stream = unpack(block.input);
  return block.sublayers.map(({ scale, ...packed }, i) => {
    const incoming = stream;
    const [sum, normed] = [unpack(packed.sum), unpack(packed.normed)];
    const outgoing = model.norm_after ? normed : sum;
    if (outgoing.length) stream = outgoing;
    const before = model.norm_after ? sum : incoming;
    return {
      mixer: facts.mixers[i],
      incoming,
      read: model.norm_after ? incoming : normed,
      written: unpack(packed.written),
      outgoing,
      normsInput: !model.norm_after && unpack(packed.normalized).length > 0,
      norm: { before, scale: scale ?? NaN, normalized: unpack(packed.normalized), after: normed },
    };
  });
}

/** @type {(app: App) => Promise<TokenTrace>} */
export async function followToken(app) {
  const focus = await findFocus(app);
  const model = /** @type {ModelFacts} */ (app.about.model);
  const { kind, layer } = focus;
  if (app.source instanceof SavedSource) {
    const followed = app.source.saved.find(
      ({ name, question }) => name === "stack" && question.kind === kind,
    );
    focus.query = Number(followed?.question.query);
  }
  const { query } = focus;
  const [stack, block, head] = await Promise.all([
    app.askOfText("stack", { kind, query }),
    app.askOfText("block", { kind, query, layer }),
    app.askOfText("head", { kind, query, layer, head: focus.head }),
  ]);
  const facts = model.stacks[kind === "encoder" ? 0 : model.stacks.length - 1];
  const sublayers = readSublayers(model, facts, block);
  const attention = sublayers[facts.mixers.indexOf(kind === "cross" ? "cross" : "attention")];
  const mlp = sublayers[facts.mixers.indexOf("mlp")];
  return { focus, model, facts, stack, block, head, sublayers, attention, mlp };
}

/** @type {(app: App, focus: Focus) => HTMLElement} */
export function followedTokenPicker(app, { queries, query }) {
  if (app.source.live)
    return tokenPicker("Tokens", queries, query, (position) => app.set({ query: position }));
  const note = `This follows the token at position ${query}. With a model running, you can pick any.`;
  return html("p", {}, note);
}
