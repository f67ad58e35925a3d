// The shapes of what the engine sends. src/fronts/view/ writes them.
/** @import {ModelFacts, Trace} from "viewer/trace_answers.js" */

/** @typedef {{f32: string} | {roots: string, largest: number}} Packed */
/** @typedef {string | number[]} Input Text, or token ids. */
/** @typedef {{kind: string, layer: number, head: number}} Head */
/** @typedef {{token: string, prob: number}} Guess */
/** @typedef {{rows: number[], cols: number[], values: Packed}} PositionPattern */

/**
 * @typedef {Head & {view: string, query: number, key: number, edited: boolean, off: Head[], word: string,
 *   sentences: string[], given: string[]} & Record<OpeningName, Input> & {explained?: Input}} Opening
 * @typedef {"text" | "pair" | "target" | "first" | "second" | "clean" | "corrupt" | "shared" | "answer" | "foil"} OpeningName
 * @typedef {OpeningName | "explained"} InputName
 * @typedef {{name?: string, dtype?: string, model?: ModelFacts, opening?: Opening}} About
 */

/**
 * @typedef {object} Stack One kind of attention, and the part of it that was kept.
 * @property {string} kind
 * @property {string[]} queries
 * @property {string[]} keys
 * @property {boolean} causal
 * @property {number[]} layers
 * @property {number[]} heads
 */

/**
 * @typedef {object} NextToken
 * @property {string[]} tokens The prompt's, and then those that were generated.
 * @property {string[]} source_tokens
 * @property {number} prompt How many of `tokens` are the prompt's.
 * @property {number} limit The most that `tokens` may hold.
 * @property {boolean} ended The last token is the model's EOS.
 * @property {number} layers
 * @property {number} heads
 * @property {number} temperature
 * @property {number} top_k
 * @property {number} top_p
 * @property {number} sampled The id that the sampler draws with the question's seed.
 * @property {number} vocab
 * @property {{id: number, token: string}[]} candidates Likeliest first.
 * @property {{probs: number[], rest: number, kept: number}[]} stages The model's own distribution,
 *   then after temperature, top-k and top-p. `probs` follows `candidates`, and `rest` sums all others.
 */

/** @typedef {Guess & {label: string}} Span A part of the text. An answer's label is empty. */

/**
 * @typedef {object} Answers By the question's name.
 * @property {{stacks: Stack[], tokens: string[], dropped: number}} study
 * @property {{triangle: boolean, weights: Packed}} pattern
 * @property {{rows: number, cols: number, cells: Packed, sampled?: boolean}} overview
 * @property {{weights: Packed}} rows
 * @property {{kind: "next" | "mask" | "labels" | "scores", rows: (Guess & {unedited?: number})[], position?: number}
 *   | {kind: "tags" | "answers", spans: Span[], unedited?: Span[]}
 *   | {kind: "text", text: string, unedited?: string}
 *   | {kind: "vector", vector: Packed, cosine?: number, limit?: number}} outcome
 * @property {Trace["head"]} head
 * @property {Trace["block"]} block
 * @property {Trace["stack"]} stack
 * @property {{words: string[], vectors: number[][], similarity: number[][]}} example
 * @property {{weights: number[][], vectors: number[][]}} blend
 * @property {{cosines: number[][][], same_prefix?: [number, number], encoder?: string}} corkboard
 * @property {Partial<Record<string, PositionPattern>>} positions
 * @property {{first: string[], second: string[], same_tokens: boolean, variants: {positions: boolean,
 *   mask: boolean, pairs: {first: number, second: number, cosine: number, distance: number,
 *   change: Packed}[]}[]}} order
 * @property {{answer: string, measure: string, metric: number, baseline: number | null, tokens: string[],
 *   scores: number[], source_tokens: string[], source_scores: number[]}} attribution
 * @property {NextToken} next
 * @property {{layer: number, head: number, queries: number, self: Packed, cross?: Packed}} triangle
 * @property {{positions: number[], guesses: Guess[][][]}} lens
 * @property {{answer: string, foil: string | null, clean: number, corrupt: number, by: string, edited: boolean,
 *   position: number | null, same_answer: boolean, tokens: string[], effects: number[][], recovered: (number | null)[][]}} patch
 */

export {};
