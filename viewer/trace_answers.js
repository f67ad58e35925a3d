// The shapes of what the engine says about the model's structure, and one token's way through it.
/** @import {Guess, Packed} from "viewer/answers.js" */

/**
 * @typedef {object} ModelFacts
 * @property {string} kind
 * @property {string} output
 * @property {boolean} tokenizer
 * @property {string} mask The mask token, if it fills in masks.
 * @property {string[]} positions
 * @property {boolean} token_types
 * @property {boolean} embedding_norm
 * @property {boolean} norm_before
 * @property {boolean} norm_after
 * @property {boolean} output_norm A sublayer's output is normalised before it is added.
 * @property {number} logit_cap The soft cap on the logits; 0 is none.
 * @property {number[]} windows For each layer, how far back a token sees; 0 is no limit.
 * @property {boolean} parallel
 * @property {boolean} gated
 * @property {string[]} sites
 */

/**
 * @typedef {object} KeyStep
 * @property {number} position
 * @property {number} dot
 * @property {number} scaled
 * @property {number | null} [capped] After the soft cap, if the head has one.
 * @property {number | null} [bias]
 * @property {number | null} score Null if it is masked.
 * @property {number} weight
 * @property {Packed} key
 * @property {Packed} value
 */

/**
 * @typedef {object} Trace By the question's name.
 * @property {{scale: number, rotary: boolean, cap: number, biased: boolean, query: Packed,
 *   keys: KeyStep[], rest: number, blend: Packed}} head
 * @property {Record<"joined" | "input" | "written" | "attended" | "hidden" | "fed" | "output", Packed>} block
 * @property {{id: number, lookup: Packed, place: Packed, start: Packed, cosines: number[],
 *   guesses?: Guess[][]}} stack
 */

export {};
