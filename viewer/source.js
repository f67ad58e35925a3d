// Where answers come from: the engine itself, or those that it put into a saved page.
/** @import {Answers, Stack} from "viewer/answers.js" */
import { shrink, unpackPattern } from "viewer/arrays.js";

/** @typedef {Record<string, unknown>} Question */
/** @typedef {{name: string, question: Question, answer: object}} Saved */

/** @typedef {LiveSource | SavedSource} Source */
/** @typedef {(name: string, question: string, signal: AbortSignal) => Promise<object>} Send */

/** What the engine refused, in words for the reader. */
export class Refusal extends Error {}

const REMEMBERED = 24;
const THUMBNAIL_CELLS = 40;

/** @param {object} answer */
export function unlessRefused(answer) {
  if ("error" in answer) throw new Refusal(String(answer.error));
  return answer;
}

/** Asks `clearhead view` about the model with that id. @type {(model: string) => Send} */
export const toServer = (model) => async (name, body, signal) => {
  const headers = { "Content-Type": "application/json", "X-Model": model };
  const response = await fetch(`page/${name}`, { method: "POST", headers, body, signal }).catch(
    () => {
      throw new Error("the engine does not answer; is `clearhead view` still running?");
    },
  );
  if (response.status === 413) throw new Error("the text is far too long; shorten it");
  const answer = await response.json();
  return response.ok ? answer : unlessRefused(answer);
};

export class LiveSource {
  live = true;
  /** @type {Map<string, Promise<object>>} The latest, oldest first. */
  #answers = new Map();
  /** @type {Map<string, AbortController>} By the question's name. */
  #running = new Map();

  /** @param {Send} send What it throws is not remembered as an answer. */
  constructor(send) {
    this.send = send;
  }

  /** Ends every question that is still open. */
  abandon() {
    for (const controller of this.#running.values()) controller.abort();
    this.#running.clear();
  }

  /** @type {(name: string, question: Question) => Promise<object>} */
  ask(name, question) {
    const body = JSON.stringify(question);
    const key = name + body;
    const answer =
      this.#answers.get(key) ?? this.#send(name, body, () => this.#answers.delete(key));
    this.#answers.delete(key);
    this.#answers.set(key, answer);
    for (const old of [...this.#answers.keys()].slice(0, -REMEMBERED)) this.#answers.delete(old);
    return answer.then(unlessRefused);
  }

  /**
   * A new question ends the last of its name, and the engine drops that work.
   * @param {string} name
   * @param {string} body
   * @param {() => void} forget
   */
  async #send(name, body, forget) {
    this.#running.get(name)?.abort();
    const controller = new AbortController();
    const { signal } = controller;
    signal.addEventListener("abort", forget);
    this.#running.set(name, controller);
    try {
      return await this.send(name, body, signal);
    } catch (error) {
      if (!signal.aborted) forget();
      return { error: /** @type {Error} */ (error).message };
    } finally {
      if (!signal.aborted) this.#running.delete(name);
    }
  }
}

export class SavedSource {
  live = false;
  lacking = "this saved page does not hold that; the live `clearhead view` has it all";
  /** @type {Map<unknown, object>} By kind. */
  #overviews = new Map();

  /** @param {Saved[]} saved */
  constructor(saved) {
    this.saved = saved;
  }

  abandon() {}

  /** @type {(name: string, question: Question) => Promise<object>} */
  async ask(name, question) {
    if (name === "blend")
      return blendExample(/** @type {Parameters<typeof blendExample>[0]} */ (question));
    if (name === "overview") return this.#overview(question.kind);
    if (name === "rows") {
      const query = Number(question.query);
      const row = (/** @type {Float32Array} */ weights, /** @type {Stack} */ { keys }) =>
        weights.subarray(query * keys.length, (query + 1) * keys.length);
      return { weights: this.#fromEachHead(question.kind, row) };
    }
    const answer = this.#find(name, question);
    if (answer) return unlessRefused(answer);
    throw new Refusal(this.lacking);
  }

  /** @type {(name: string, question: Question) => object | undefined} */
  #find(name, question) {
    const fits = (/** @type {Saved} */ entry) =>
      entry.name === name &&
      Object.entries(entry.question).every(([field, value]) => question[field] === value);
    return this.saved.find(fits)?.answer;
  }

  /** @param {unknown} kind */
  #stack(kind) {
    const { stacks } = /** @type {Answers["study"]} */ (this.#find("study", {}));
    return stacks.find((stack) => stack.kind === kind) ?? stacks[0];
  }

  /** @type {(kind: unknown, take: (weights: Float32Array, stack: Stack) => Float32Array) => Float32Array} */
  #fromEachHead(kind, take) {
    const stack = this.#stack(kind);
    const missing = new Float32Array(stack.queries.length * stack.keys.length).fill(NaN);
    const parts = stack.layers.flatMap((layer) =>
      stack.heads.map((head) => {
        const pattern = /** @type {Answers["pattern"] | undefined} */ (
          this.#find("pattern", { kind, layer, head })
        );
        return [...take(pattern ? unpackPattern(pattern, stack) : missing, stack)];
      }),
    );
    return Float32Array.from(parts.flat());
  }

  /** @param {unknown} kind */
  #overview(kind) {
    const { queries, keys } = this.#stack(kind);
    const [rows, cols] = [queries, keys].map(({ length }) => Math.min(length, THUMBNAIL_CELLS));
    const small = (/** @type {Float32Array} */ weights) =>
      shrink(weights, [queries.length, keys.length], [rows, cols]);
    const overview = this.#overviews.get(kind) ?? {
      rows,
      cols,
      cells: this.#fromEachHead(kind, small),
    };
    this.#overviews.set(kind, overview);
    return overview;
  }
}

/**
 * The one sum that a saved page does itself, so that the example's sliders work with no engine.
 * @param {{vectors: number[][], similarity: number[][]}} question
 */
function blendExample({ vectors, similarity }) {
  const sum = (/** @type {number[]} */ numbers) => numbers.reduce((a, b) => a + b);
  const weights = similarity.map((row) => row.map((value) => value / sum(row)));
  const blend = (/** @type {number[]} */ row) =>
    vectors[0].map((_, d) => sum(row.map((w, j) => w * vectors[j][d])));
  return { weights, vectors: weights.map(blend) };
}
