// One block of the picture, opened: the residual stream, and the sublayers that read and add to it.
/** @import {Sublayer} from "viewer/trace.js" */
/** @import {Neurons} from "viewer/trace_answers.js" */
/** @import {Picture} from "viewer/views/model.js" */
/** @import {Part, Span, Vector} from "viewer/views/model_parts.js" */
import { unpack } from "viewer/arrays.js";
import { label, svg, textWidth } from "viewer/dom.js";
import { named, rounded } from "viewer/text.js";
import { drawHeads } from "viewer/views/model_heads.js";
import {
  BOX_HEIGHT,
  line,
  middle,
  Panel,
  PLUS_RADIUS,
  plus,
  split,
  WIRE_LENGTH,
  wire,
} from "viewer/views/model_parts.js";
import { ownRouting } from "viewer/views/step_router.js";

const STREAM_X = 16;
const STREAM_WIDTH = 16;
const BRANCH_X = 42;
/** At the right, for the wire that takes a parallel block's input past attention. */
const BYPASS_WIDTH = 14;

/** The activation's shape, as an icon. @type {(neurons: Neurons, x: number, top: number) => SVGElement} */
function smallCurve({ curve, reach }, x, top) {
  const [width, height] = [28, 13];
  const outputs = [...unpack(curve)];
  const points = outputs.map((output, i) => [
    x + (width * i) / outputs.length,
    top + height * (1 - output / reach),
  ]);
  return svg("path", { class: "curve", d: `M${points.join("L")}`, "pointer-events": "none" });
}

class BlockPanel extends Panel {
  /**
   * @param {Picture} picture
   * @param {number} width
   */
  constructor(picture, width) {
    super("block", width);
    this.picture = picture;
    this.whole = { x: 0, width };
    this.inset = picture.model.parallel ? BYPASS_WIDTH : 0;
    this.branch = { x: BRANCH_X, width: width - BRANCH_X - this.inset };
    this.centre = middle(this.branch);
    /** Where the stream last left a box or an addition. */
    this.streamY = 0;
    /** Whether the sublayer now being drawn starts from a box, and not from a wire. */
    this.hasBoxBelow = false;
    /** The kind of attention whose steps the parts now being drawn lead to. */
    this.kind = picture.focus.kind;
  }

  /** @type {(name: string, title: string, tint: string, step: string, note: string, vector?: Vector) => Part} */
  part(name, title, tint, step, note, vector) {
    const { kind } = this;
    const onOpen = () => this.picture.app.set({ view: "steps", step, kind });
    return { name, title, tint, note, vector, onOpen };
  }

  /** Draws the residual stream up to here. @param {number} y */
  streamUpTo(y) {
    const shape = { x: STREAM_X - STREAM_WIDTH / 2, width: STREAM_WIDTH, height: this.streamY - y };
    this.back.unshift(svg("rect", { class: "tint-stream", y, ...shape }));
    this.streamY = y;
  }

  /** A box that the whole stream passes through. @param {Part} part */
  boxOnStream(part) {
    this.streamUpTo(this.y);
    this.box(part, this.whole);
    this.streamY = this.y;
  }

  /** @param {Sublayer} sublayer */
  normPart({ mixer, norm }) {
    const { model } = this.picture;
    const title = model.norm === "none" ? "Gain" : model.norm;
    const besideAttention = model.parallel && mixer === "mlp";
    const what = besideAttention ? "the block’s input, and not attention’s sum," : "the vector";
    const note =
      model.norm === "none"
        ? "Rescales each number. This model has no norms."
        : `Scales ${what} to a standard size.`;
    const step = mixer === "mlp" ? "mlp-norm" : "norm";
    return this.part(`${mixer}-norm`, title, "norm", step, note, { values: norm.after });
  }

  /** Off the stream, and through the norm if there is one before. @param {Sublayer} sublayer */
  enter(sublayer) {
    const { model } = this.picture;
    const from = this.y;
    if (model.parallel && sublayer.mixer === "mlp") {
      const x = this.width - BYPASS_WIDTH / 2 + 2;
      this.back.push(line([x, -BOX_HEIGHT], [x, from], [this.centre, from]));
    } else if (this.streamY !== from) {
      this.back.push(line([STREAM_X + STREAM_WIDTH / 2, from], [this.centre, from]));
    }
    if (!model.residuals) this.streamUpTo(from);
    this.hasBoxBelow = sublayer.normsInput;
    if (!sublayer.normsInput) return;
    this.arrowsUp(this.centre);
    this.box(this.normPart(sublayer), this.branch);
  }

  /** Arrows up to each of `spans`, from the box or the wire below. @param {Span[]} spans */
  fanOut(spans) {
    const xs = spans.map(middle);
    if (this.hasBoxBelow || this.streamY === this.y) return this.arrowsUp(...xs);
    this.back.push(line([this.centre, this.y], [Math.max(...xs), this.y]));
    this.arrowsUp(...xs);
  }

  /** The query, key and value, and what is done to them before the heads compare them. */
  drawProjections() {
    const { focus, facts, head } = this.picture;
    const spans = split(this.branch, 3);
    const notes = [
      "The query says what this token is looking for.",
      "The key says what this token offers to others’ queries.",
      "The value is what this token hands over.",
    ];
    const parts = head.projections.map(({ result }, i) => {
      const title = ["Query", "Key", "Value"][i];
      const vector = { values: unpack(result), size: facts.head_dim };
      return this.part(title.toLowerCase(), title, "attention", "projections", notes[i], vector);
    });
    const xs = spans.map(middle);
    if (focus.kind === "cross") {
      const note = "The keys and values are made from the encoder’s output, one for each token.";
      const rest = { x: spans[1].x, width: spans[2].x + spans[2].width - spans[1].x };
      const source = this.part("source", "Encoder’s keys, values", "stream", "keys", note);
      this.fanOut([spans[0]]);
      this.boxes([parts[0], source], [spans[0], rest], `${notes[0]} ${note}`);
      return this.arrowsUp(...xs);
    }
    this.fanOut(spans);
    this.boxes(
      parts,
      spans,
      "In each head, learned matrices make these three short vectors for every token.",
    );
    if (head.rotary || facts.qk_norm) {
      const from = this.y;
      const title = !facts.qk_norm ? "Rotate by position" : head.rotary ? "Norm, rotate" : "Norm";
      const note = head.rotary
        ? "RoPE rotates each query and key by angles that grow with its position."
        : "Scales each query and key to a standard size.";
      const both = { x: spans[0].x, width: spans[1].x + spans[1].width - spans[0].x };
      this.arrowsUp(xs[0], xs[1]);
      this.box(this.part("rotate", title, "embedding", "keys", note), both);
      this.back.push(line([xs[2], from], [xs[2], this.y]));
    }
    this.arrowsUp(...xs);
  }

  /** The sublayer's last matrix, and any norm on what it gives. @type {(sublayer: Sublayer, part: Part) => void} */
  drawOutput({ mixer, written }, part) {
    const { model } = this.picture;
    const vector = { values: written };
    this.arrowsUp(this.centre);
    this.box(model.output_norm ? part : { ...part, vector }, this.branch);
    if (!model.output_norm) return;
    const norm = { name: `${mixer}-output-norm`, title: model.norm, tint: "norm", vector };
    this.arrowsUp(this.centre);
    this.box({ ...part, ...norm, note: "Scales that to a standard size." }, this.branch);
  }

  /** @param {Sublayer} sublayer */
  drawAttention(sublayer) {
    this.drawProjections();
    const transform = `translate(${STREAM_X - 0.5} ${this.y}) rotate(-90)`;
    if (this.picture.model.residuals)
      this.front.push(label("residual stream →", 0, 0, "start", { class: "small", transform }));
    drawHeads(this, this.picture, this.branch);
    const note = "One matrix mixes all the heads’ results.";
    this.drawOutput(sublayer, this.part("join", "Join the heads", "attention", "joined", note));
  }

  /** A decoder's other kind of attention, as one box that opens. @param {Sublayer} sublayer */
  drawClosedAttention({ mixer, written }) {
    const { kind } = this;
    const crosses = mixer === "cross";
    const title = crosses ? "Cross-attention" : "Masked attention";
    const note = `Reads ${crosses ? "the encoder’s output" : "the output so far"}. Pick it to open it.`;
    const onOpen = () => this.picture.app.set({ kind, key: -1 });
    const vector = { values: written };
    this.arrowsUp(this.centre);
    this.box({ name: "closed", title, tint: "attention", note, onOpen, vector }, this.branch);
  }

  drawRouter() {
    const { weights, chosen } = ownRouting(this.picture);
    const note = `Sends this token to ${chosen.length} of the ${weights.length} experts: ${chosen.join(", ")}.`;
    this.arrowsUp(this.centre);
    this.box(
      this.part("router", "Router", "mlp", "router", note, { values: weights }),
      this.branch,
    );
    this.hasBoxBelow = true;
  }

  /** @param {Sublayer} sublayer */
  drawMlp(sublayer) {
    const { model, facts, block } = this.picture;
    const hidden = { values: unpack(block.hidden) };
    const size = hidden.values.length;
    const before = { values: unpack(block.neurons.before), size };
    const widens = block.experts
      ? `Those experts, each an MLP, widen the vector to ${size} neurons in all.`
      : `The feed-forward network (MLP) widens the vector to ${size} neurons.`;
    if (block.experts) this.drawRouter();
    const name = facts.activation;
    if (model.gated) {
      const spans = split(this.branch, 2);
      const linear = { values: unpack(block.neurons.linear), size };
      const gate = this.part("gate", "MLP: gate", "mlp", "activation", widens, before);
      const up = this.part("up", "MLP: up", "mlp", "network", widens, linear);
      const note = "The gate goes through the activation function, and scales each neuron.";
      this.fanOut(spans);
      this.boxes([gate, up], spans, widens);
      this.arrowsUp(...spans.map(middle));
      const title = `${name}(gate) × up`;
      this.box(this.part("activation", title, "mlp", "network", note, hidden), this.branch);
    } else {
      const share = rounded(100 * (1 - block.neurons.positive / size), 0);
      const note = `The activation function takes the negative neurons, here ${share}%, ${name === "tanh" ? "toward −1" : "to about 0"}.`;
      this.arrowsUp(this.centre);
      this.box(this.part("up", "MLP: up", "mlp", "activation", widens, before), this.branch);
      this.arrowsUp(this.centre);
      const after = { ...hidden, scaledLike: before.values };
      this.box(this.part("activation", name, "mlp", "activation", note, after), this.branch);
      this.front.push(smallCurve(block.neurons, this.branch.x + textWidth(name) + 16, this.y + 6));
    }
    const note = block.experts
      ? `Each expert goes back to ${model.width} numbers, which are summed by the router’s weights.`
      : `A matrix takes the neurons back to ${model.width} numbers.`;
    this.drawOutput(sublayer, this.part("down", "MLP: down", "mlp", "network", note));
  }

  /** Back to the stream, and through the norm if there is one after. @param {Sublayer} sublayer */
  leave(sublayer) {
    const { model } = this.picture;
    const { mixer } = sublayer;
    const from = this.y;
    const y = this.rise(WIRE_LENGTH);
    this.back.push(wire([this.centre, from], [this.centre, y], [STREAM_X + PLUS_RADIUS, y]));
    if (model.residuals) {
      const note = `Adds ${mixer === "mlp" ? "the MLP’s" : "attention’s"} result to the stream.`;
      const step = mixer === "mlp" ? "network" : "joined";
      const part = this.part(`${mixer}-add`, "Add", "plain", step, note);
      this.front.push(this.link(part, plus(STREAM_X, y)));
      this.notes.push({ y, text: note });
    } else {
      this.streamY = y + STREAM_WIDTH / 2;
    }
    this.rise(PLUS_RADIUS + 6);
    if (model.norm_after) this.boxOnStream(this.normPart(sublayer));
  }
}

/** @type {(picture: Picture, width: number) => Panel} */
export function drawBlock(picture, width) {
  const { focus, model, sublayers, attention, mlp } = picture;
  const panel = new BlockPanel(picture, width);
  const token = named(focus.queries[focus.query]);
  const [input, output] = [{ values: sublayers[0].incoming }, { values: mlp.outgoing }];
  const arrives = `The vector of ${token}, as ${focus.layer ? `block ${focus.layer - 1}` : "the lookup"} left it.`;
  panel.boxOnStream(
    panel.part("input", "Input", "stream", focus.layer ? "stack" : "lookup", arrives, input),
  );
  for (const sublayer of sublayers) {
    const open = sublayer === attention || sublayer === mlp;
    panel.kind = open ? focus.kind : sublayer.mixer === "cross" ? "cross" : "decoder";
    panel.enter(sublayer);
    if (sublayer === mlp) panel.drawMlp(sublayer);
    else if (open) panel.drawAttention(sublayer);
    else panel.drawClosedAttention(sublayer);
    panel.leave(sublayer);
  }
  if (!model.norm_after) {
    const note = `The vector of ${token}, with both results added.`;
    const leaves = sublayers.length === 2 && model.residuals ? note : "What this block passes on.";
    panel.boxOnStream(panel.part("output", "Output", "stream", "network", leaves, output));
  }
  return panel;
}
