// The shapes of what the engine says about the model's structure, and one token's way through it.
/** @import {Guess, Packed} from "viewer/answers.js" */

/**
 * @typedef {object} StackFacts
 * @property {number} layers
 * @property {number} heads
 * @property {number} kv_heads Fewer than `heads`, if groups of heads share their keys and values.
 * @property {number} head_dim
 * @property {("attention" | "cross" | "mlp")[]} mixers What each of a block's sublayers computes.
 * @property {boolean} qk_norm
 * @property {string} activation
 * @property {boolean} final_norm
 */

/**
 * @typedef {object} ModelFacts
 * @property {string} kind
 * @property {string} output
 * @property {boolean} tokenizer
 * @property {string} mask The mask token, if it fills in masks.
 * @property {number} width
 * @property {number} vocab
 * @property {number} outputs How many logits a token gets.
 * @property {boolean} head_hidden_layer
 * @property {"softmax" | "sigmoid" | "raw"} label_scores
 * @property {"first" | "mean" | "last"} pooling Which tokens' vectors a classifier reads.
 * @property {StackFacts[]} stacks An encoder-decoder has two, the encoder first.
 * @property {"none" | "LayerNorm" | "RMSNorm"} norm "none" is a gain and a bias alone.
 * @property {boolean} residuals
 * @property {number} embedding_scale
 * @property {string[]} positions
 * @property {boolean} token_types
 * @property {boolean} embedding_norm
 * @property {boolean} norm_after
 * @property {boolean} output_norm A sublayer's output is normalised before it is added.
 * @property {number} output_scale It is multiplied by this, too.
 * @property {number} logit_cap The soft cap on the logits; 0 is none.
 * @property {number[]} windows For each layer, a token sees only those less far away than this; 0 is no limit.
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
 * @property {Packed} value Empty if it is masked.
 */

/**
 * @typedef {object} Projection How one head makes a token's query, key or value.
 * @property {Packed} window The matrix's first few [inputs, columns].
 * @property {number} columns
 * @property {boolean} biased
 * @property {Packed} result Its first numbers, before any norm or rotation.
 */

/**
 * @typedef {object} SublayerTrace
 * @property {Packed} written What it adds to the residual stream.
 * @property {Packed} sum The stream with that added. Empty if the next sublayer runs beside it.
 * @property {number | null} scale What its norm divides by. Null if that is not finite.
 * @property {Packed} normalized Before the norm's gain and bias. Empty if it has no norm.
 * @property {Packed} normed After them.
 */

/**
 * @typedef {object} Neurons The first of the MLP's hidden layer.
 * @property {Packed} before The activation's inputs,
 * @property {Packed} after and its outputs.
 * @property {Packed} linear What a gated MLP multiplies those by.
 * @property {number} positive How many of all the inputs are above 0.
 * @property {Packed} curve The activation at even steps from −reach to reach.
 * @property {number} reach
 */

/**
 * @typedef {object} StreamTrace One token's vector on its way up a stack.
 * @property {number} position
 * @property {number} id
 * @property {Packed} lookup
 * @property {Packed} place Empty if the model adds no such vector, as is `type`.
 * @property {Packed} type
 * @property {Packed} start
 * @property {Packed[]} streams The first numbers after each block.
 * @property {number[]} cosines
 * @property {Guess[][]} [guesses]
 */

/**
 * @typedef {object} Trace By the question's name.
 * @property {{scale: number, rotary: boolean, cap: number, biased: boolean, query: Packed,
 *   projections: Projection[], keys: KeyStep[], rest: number, blend: Packed}} head
 * @property {{input: Packed, sublayers: SublayerTrace[], joined: Packed, hidden: Packed,
 *   neurons: Neurons, experts: number, routing: Packed}} block `routing` is [token, expert].
 * @property {StreamTrace & {other?: StreamTrace}} stack `other` is an encoder-decoder's other stack.
 */

export {};
