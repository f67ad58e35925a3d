// One stack of the picture: tokens, their lookup, the blocks along the residual stream, the output.
/** @import {Guess} from "viewer/answers.js" */
/** @import {State} from "viewer/state.js" */
/** @import {StackFacts, StreamTrace} from "viewer/trace_answers.js" */
/** @import {Picture} from "viewer/views/model.js" */
/** @import {Part, Span, Vector} from "viewer/views/model_parts.js" */
import { clamp, range, unpack } from "viewer/arrays.js";
import { clip, label, svg } from "viewer/dom.js";
import { brief, exact, named, percent, quoted, rounded, shown } from "viewer/text.js";
import {
  CHIP_HEIGHT,
  chip,
  fitTokens,
  frame,
  line,
  middle,
  outline,
  Panel,
  PLUS_RADIUS,
  plus,
  radioGroup,
  split,
  tokenTip,
  wire,
} from "viewer/views/model_parts.js";

/**
 * @typedef {object} StackPlan What to draw of one stack.
 * @property {"stack" | "encoder" | "decoder"} name
 * @property {StackFacts} facts
 * @property {StreamTrace} stream
 * @property {string[]} tokens
 * @property {number[]} layers Those that can be opened.
 * @property {boolean} open Whether the opened block is one of its own.
 * @property {Partial<State>} state What turns the page to this stack.
 */

const BLOCK_WIDTH = 66;
const GUESS_WIDTH = 74;
const SHOWN_GUESSES = 4;
const GUESS_HEIGHT = 16;

export class StackPanel extends Panel {
  /** @type {number[]} The middle of each block's row. */
  rows = [];
  /** Where the wire from the followed token starts. */
  tokenX = 0;

  /**
   * @param {Picture} picture
   * @param {StackPlan} plan
   * @param {number} width
   * @param {number} pitch The height of each block's row.
   */
  constructor(picture, plan, width, pitch) {
    super(plan.name, width);
    this.picture = picture;
    this.plan = plan;
    this.pitch = pitch;
    this.whole = { x: 0, width };
    const left = BLOCK_WIDTH + 22;
    this.band = { x: left, width: width - left - (plan.stream.guesses ? GUESS_WIDTH : 0) };
    this.strip = { x: this.band.x + 12, width: this.band.width - 19 };
    this.centre = middle(this.band);
    this.token = named(plan.tokens[plan.stream.position] ?? "");
    this.drawTokens();
    this.drawEmbedding();
    this.drawBlocks();
    this.drawOutput();
  }

  /** @type {(name: string, title: string, tint: string, step: string, note: string, vector?: Vector) => Part} */
  part(name, title, tint, step, note, vector) {
    const onOpen = () => this.picture.app.set({ ...this.plan.state, view: "steps", step });
    return { name, title, tint, note, vector, onOpen };
  }

  /** Those nearest to the one that is followed, and a wire up from it. */
  drawTokens() {
    const { app } = this.picture;
    const { tokens, stream, state } = this.plan;
    const distance = (/** @type {number} */ position) => Math.abs(position - stream.position);
    const nearest = range(tokens.length).sort((a, b) => distance(a) - distance(b));
    const places = fitTokens(tokens, nearest, { x: 12, width: this.width - 24 });
    const top = this.rise(CHIP_HEIGHT);
    for (const place of places) {
      const { position } = place;
      const attributes = {
        class: app.source.live && "pickable",
        "data-tip": tokenTip(tokens, position),
        onclick: app.source.live && (() => app.set({ ...state, query: position })),
      };
      const framed = position === stream.position && frame(place, top, CHIP_HEIGHT);
      this.front.push(svg("g", attributes, chip(tokens[position], place, top), framed));
    }
    const [first, last] = [places.at(0), places.at(-1)];
    const y = top + CHIP_HEIGHT / 2;
    if (first && first.position > 0) this.front.push(label("…", first.x - 1, y, "end"));
    if (last && last.position < tokens.length - 1)
      this.front.push(label("…", last.x + last.width + 1, y));
    this.tokenX = middle(places.find(({ position }) => position === stream.position) ?? this.whole);
  }

  /** The vectors that are looked up, and their sum. */
  drawEmbedding() {
    const { model } = this.picture;
    const { stream } = this.plan;
    const scaled = model.embedding_scale === 1 ? "" : `, times ${brief(model.embedding_scale)}`;
    const table = `${this.token} is token ${stream.id}. Its embedding is that row of a learned table of ${model.vocab.toLocaleString("en")} rows${scaled}.`;
    const origin = model.positions.includes("sinusoidal") ? "made of sine waves" : "learned";
    const position = `A vector, ${origin}, that stands for position ${stream.position}.`;
    const type = "A learned vector that says which text of a pair the token is in.";
    const parts = [
      this.part("embedding", "Embedding", "embedding", "lookup", table),
      this.part("position", `Position ${stream.position}`, "embedding", "lookup", position),
      this.part("type", "Segment", "embedding", "lookup", type),
    ]
      .map((part, i) => {
        const values = unpack([stream.lookup, stream.place, stream.type][i]);
        return { ...part, vector: { values } };
      })
      .filter(({ vector }) => vector.values.length > 0);
    const spans = split(this.whole, parts.length);
    const xs = parts.length > 1 ? spans.map(middle) : [this.centre];
    const from = this.y;
    const fork = this.rise(8);
    const [left, right] = [Math.min(this.tokenX, ...xs), Math.max(this.tokenX, ...xs)];
    this.back.push(
      line([this.tokenX, from], [this.tokenX, fork]),
      line([left, fork], [right, fork]),
    );
    this.arrowsUp(...xs);
    this.boxes(parts, spans);
    if (parts.length > 1) this.drawSum(xs);
    if (model.embedding_norm) {
      const note = "Scales the vector to a standard size.";
      this.arrowsUp(this.centre);
      this.box(this.part("embedding-norm", model.norm, "norm", "lookup", note), this.whole);
    }
    this.arrowsUp(this.centre);
  }

  /** Wires from each of `xs` to an addition. @param {number[]} xs */
  drawSum(xs) {
    const from = this.y;
    const y = this.rise(PLUS_RADIUS + 6);
    for (const x of xs) {
      const side = Math.sign(x - this.centre) * PLUS_RADIUS;
      const isUnder = Math.abs(x - this.centre) < PLUS_RADIUS + 8;
      this.back.push(
        isUnder
          ? line([this.centre, from], [this.centre, y])
          : wire([x, from], [x, y], [this.centre + side, y]),
      );
    }
    const note = "Their sum starts the residual stream: the token’s running vector.";
    const part = this.part("sum", "Add", "plain", "lookup", note);
    this.front.push(this.link(part, plus(this.centre, y)));
    this.rise(PLUS_RADIUS);
  }

  /** A block, the stream as it leaves it, and the guess that could be read there. @param {number} layer */
  blockRow(layer) {
    const { model, focus } = this.picture;
    const { stream, open } = this.plan;
    const y = this.rows[layer];
    const height = Math.min(this.pitch - 4, 24);
    const box = { x: 0, width: BLOCK_WIDTH };
    const isOpen = open && layer === focus.layer;
    const radius = Math.min(height / 2, 7);
    const guess = stream.guesses?.[layer][0];
    const vector = { values: unpack(stream.streams[layer]), size: model.width };
    return [
      outline("plain", box, y - height / 2, height),
      label(`Block ${layer}`, BLOCK_WIDTH / 2, y, "middle", { class: isOpen && "chosen" }),
      isOpen && frame(box, y - height / 2, height),
      wire([BLOCK_WIDTH, y], [this.band.x - (model.residuals ? radius : 0), y]),
      model.residuals && plus(this.band.x, y, radius),
      this.cells(`after block ${layer}`, vector, this.strip, y, Math.min(height - 2, 12)),
      guess &&
        label(clip(shown(guess.token), GUESS_WIDTH - 6), this.width - GUESS_WIDTH + 8, y, "start", {
          class: "guess",
          "data-tip": `If the model stopped after block ${layer}, its best guess would be\n${quoted(guess.token)}: ${exact(guess.prob)}`,
        }),
    ];
  }

  /** The residual stream, with each block beside the vector that it leaves there. */
  drawBlocks() {
    const { app } = this.picture;
    const { facts, stream, layers, open, state } = this.plan;
    const bottom = this.y;
    const start = { values: unpack(stream.start) };
    this.front.push(this.cells("before block 0", start, this.strip, this.rise(22) + 11));
    this.rows = range(facts.layers).map(() => this.rise(this.pitch) + this.pitch / 2);
    const top = this.rise(20);
    this.back.push(outline("stream", this.band, top, bottom - top));
    const heading = { class: "soft small" };
    this.front.push(
      label("residual stream", this.centre, top + 11, "middle", { class: "small" }),
      stream.guesses &&
        label("best guess", this.width - GUESS_WIDTH + 8, top + 11, "start", heading),
      ...range(facts.layers)
        .filter((layer) => !layers.includes(layer))
        .map((layer) => svg("g", {}, ...this.blockRow(layer))),
      layers.length > 0 &&
        radioGroup(
          `${this.name}-blocks`,
          layers,
          open ? this.picture.focus.layer : -1,
          (layer) => app.set({ ...state, layer }),
          (layer) => ({ title: `Open block ${layer}`, children: this.blockRow(layer) }),
        ),
    );
  }

  /** From the last block to the model's result. */
  drawOutput() {
    const { model } = this.picture;
    const { facts, stream, name } = this.plan;
    const step = stream.guesses ? "guesses" : "stack";
    /** @type {(key: string, title: string, tint: string, note: string, vector?: Vector) => void} */
    const add = (key, title, tint, note, vector) => {
      this.arrowsUp(this.centre);
      this.box(this.part(key, title, tint, step, note, vector), this.whole);
    };
    if (facts.final_norm) {
      const title = model.norm === "none" ? "Gain" : model.norm;
      add("final-norm", title, "norm", "Scales the last vector to a standard size.");
    }
    if (name === "encoder") {
      const note = "Each block of the decoder reads these by cross-attention.";
      return add("output", "A vector for each source token", "stream", note);
    }
    if (model.output === "vectors") {
      const { outcome } = this.picture;
      const values = outcome?.kind === "vector" ? unpack(outcome.vector) : Float32Array.of();
      const note = "The tokens’ last vectors are pooled into one, which stands for the whole text.";
      return add("output", "The text’s vector", "output", note, { values });
    }
    const isSpan = model.output === "answer-span";
    const each = model.output.endsWith("labels") ? "label" : "token";
    const hidden = model.head_hidden_layer ? "A small network" : "One matrix";
    const capped = model.logit_cap ? ` Each is then squeezed to within ±${model.logit_cap}.` : "";
    const read = model.pooling === "mean" ? "the mean of the last vectors" : "the last vector";
    const scored = isSpan ? "being the answer’s start, and one for its end" : `each ${each}`;
    const title = isSpan
      ? "A start score and an end score"
      : `A score for each of ${model.outputs.toLocaleString("en")} ${each}s`;
    const note = `${hidden} turns ${read} into a score, or logit, for ${scored}.${capped}`;
    add("logits", title, "output", note);
    this.drawGuesses(step);
  }

  /** @returns {{title: string, guesses: Guess[]}} */
  result() {
    const { model, outcome } = this.picture;
    if (model.output === "labels") {
      const guesses = outcome && "rows" in outcome ? outcome.rows : [];
      const read = model.pooling === "mean" ? "mean of all tokens" : `${model.pooling} token`;
      return { title: `Labels, read from the ${read}`, guesses };
    }
    if (model.output === "answer-span") {
      const guesses = outcome && "spans" in outcome ? outcome.spans : [];
      return { title: "Softmax over the context: the answer", guesses };
    }
    const what =
      { "masked-token": "the token in place of", "token-labels": "the label of" }[model.output] ??
      "the token after";
    const guesses = this.plan.stream.guesses?.at(-1) ?? [];
    return { title: `Softmax: ${what} ${this.token}`, guesses };
  }

  /** @param {string} step */
  drawGuesses(step) {
    const { label_scores: scores, output } = this.picture.model;
    const { title, guesses } = this.result();
    const best = guesses.slice(0, SHOWN_GUESSES);
    const areRaw = output === "labels" && scores === "raw";
    this.arrowsUp(this.centre);
    const height = 28 + best.length * GUESS_HEIGHT;
    const top = this.rise(height);
    const barX = 0.3 * this.width + 52;
    const rows = best.map(({ token, prob }, i) => {
      const y = top + 31 + i * GUESS_HEIGHT;
      const width = areRaw ? 0 : clamp(prob, 0, 1) * (this.width - barX - 8);
      return svg(
        "g",
        { class: "result", "data-tip": `${quoted(token)}: ${exact(prob)}` },
        label(clip(shown(token), 0.3 * this.width), 8, y, "start", { class: !i && "strong" }),
        label((areRaw ? rounded : percent)(prob), barX - 6, y, "end", { class: "number" }),
        svg("rect", { class: "bar", x: barX, y: y - 5, width, height: 10, rx: 2 }),
      );
    });
    const note = areRaw
      ? "The scores are the result."
      : `A ${output === "labels" ? scores : "softmax"} turns the scores into probabilities.`;
    const part = this.part("output", title, "output", step, note);
    const { app, model, outcome } = this.picture;
    const query = outcome?.kind === "labels" ? outcome.position : undefined;
    if (query !== undefined && scores === "softmax" && model.pooling !== "mean" && app.source.live)
      part.onOpen = () => app.set({ view: "steps", step: "guesses", query });
    this.front.push(
      this.link(
        part,
        outline("output", this.whole, top, height),
        label(clip(title, this.width - 8), 8, top + 13),
        rows,
      ),
    );
  }
}
