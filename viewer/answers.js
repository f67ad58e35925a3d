// The shapes of what the engine sends. src/fronts/view/ writes them.
/** @import {ModelFacts, Trace} from "viewer/trace_answers.js" */

/** @typedef {{f32: string} | {roots: string, largest: number}} Packed */
/** @typedef {string | number[]} Input Text, or token ids. */
/** @typedef {{kind: string, layer: number, head: number}} Head */
/** @typedef {{token: string, prob: number}} Guess */
/** @typedef {{rows: number[], cols: number[], values: Packed}} PositionPattern */

/**
 * @typedef {Head & {query: number, key: number, edited: boolean, off: Head[], word: string,
 *   sentences: string[]} & Record<OpeningName, Input> & {explained?: Input}} Opening
 * @typedef {"text" | "pair" | "target" | "first" | "second" | "clean" | "corrupt" | "answer" | "foil"} OpeningName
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
 * @typedef {object} Answers By the question's name.
 * @property {{stacks: Stack[], tokens: string[], dropped: number}} study
 * @property {{triangle: boolean, weights: Packed}} pattern
 * @property {{rows: number, cols: number, cells: Packed}} overview
 * @property {{weights: Packed}} rows
 * @property {{kind: "next" | "mask" | "labels" | "scores", rows: (Guess & {unedited?: number})[]}
 *   | {kind: "text", text: string, unedited?: string}
 *   | {kind: "vector", vector: Packed, cosine?: number, limit?: number}} outcome
 * @property {Trace["head"]} head
 * @property {Trace["block"]} block
 * @property {Trace["stack"]} stack
 * @property {{words: string[], vectors: number[][], similarity: number[][]}} example
 * @property {{weights: number[][], vectors: number[][]}} blend
 * @property {{cosines: number[][][]}} corkboard
 * @property {Partial<Record<string, PositionPattern>>} positions
 * @property {{first: string[], second: string[], same_tokens: boolean, variants: {positions: boolean,
 *   mask: boolean, pairs: {first: number, second: number, cosine: number, distance: number,
 *   change: Packed}[]}[]}} order
 * @property {{answer: string, measure: string, metric: number, baseline: number | null, tokens: string[],
 *   scores: number[], source_tokens: string[], source_scores: number[]}} attribution
 * @property {{positions: number[], guesses: Guess[][][]}} lens
 * @property {{answer: string, foil: string | null, clean: number, corrupt: number, by: string, edited: boolean,
 *   tokens: string[], effects: number[][], recovered: (number | null)[][]}} patch
 */

export {};
