// One picture of the whole model, with one token's numbers in it. This file arranges its panels.
/** @import {Answers} from "viewer/answers.js" */
/** @import {App} from "viewer/app.js" */
/** @import {Child} from "viewer/dom.js" */
/** @import {TokenTrace} from "viewer/trace.js" */
/** @import {Panel} from "viewer/views/model_parts.js" */
/** @import {StackPlan} from "viewer/views/model_stack.js" */
import { clamp } from "viewer/arrays.js";
import { LEGEND_HEIGHT } from "viewer/colour.js";
import { html, label, svg, textWidth } from "viewer/dom.js";
import { drawing, figure } from "viewer/figure.js";
import { cutNotice, headControls } from "viewer/focus.js";
import { joinCharacters, named } from "viewer/text.js";
import { followedTokenPicker, followToken } from "viewer/trace.js";
import { drawBlock } from "viewer/views/model_block.js";
import { line, relativeScale, wire } from "viewer/views/model_parts.js";
import { StackPanel } from "viewer/views/model_stack.js";

/** @typedef {TokenTrace & {app: App, overview: Answers["overview"], outcome?: Answers["outcome"]}} Picture */
/** @typedef {{panel: Panel, x: number, y: number}} Placed `y` is the panel's bottom. */

const HEADING_HEIGHT = 28;
const MARGIN = 3; // For the frames around what is chosen.
const PADDING = 10; // Around the opened block.
const ZOOM_WIDTH = 44;
const CROSS_WIDTH = 36;
const NOTES_WIDTH = 330;
const NOTE_LINE = 14;
const [LEAST_PITCH, MOST_PITCH] = [18, 44];

/** @type {(picture: Picture) => StackPlan[]} */
function planStacks({ focus, model, stack }) {
  const own = { stream: stack, tokens: focus.queries, layers: focus.stack.layers, open: true };
  if (!stack.other) return [{ name: "stack", facts: model.stacks[0], state: {}, ...own }];

  const inEncoder = focus.kind === "encoder";
  const kept = focus.stacks.filter(({ kind }) => (kind === "encoder") !== inEncoder).pop();
  const source = focus.stacks.find(({ kind }) => kind === "cross")?.keys;
  const other = {
    stream: stack.other,
    tokens: joinCharacters(kept?.queries ?? source ?? []),
    layers: kept?.layers ?? [],
    open: false,
    state: { kind: kept?.kind ?? focus.kind, query: -1, key: -1 },
  };
  const [encoder, decoder] = inEncoder ? [own, other] : [other, own];
  return [
    { name: "encoder", facts: model.stacks[0], state: {}, ...encoder },
    { name: "decoder", facts: model.stacks[1], state: {}, ...decoder },
  ];
}

/** Its blocks are spread out to fill `height`. @type {(picture: Picture, plan: StackPlan, width: number, height: number) => StackPanel} */
function fittedStack(picture, plan, width, height) {
  const tight = new StackPanel(picture, plan, width, LEAST_PITCH);
  const pitch = LEAST_PITCH + (height + tight.y) / plan.facts.layers;
  if (pitch <= LEAST_PITCH) return tight;
  return new StackPanel(picture, plan, width, Math.min(pitch, MOST_PITCH));
}

/** @type {(text: string, width: number) => string[]} */
function wrap(text, width) {
  const lines = [""];
  for (const word of text.split(" ")) {
    const longer = `${lines.at(-1)} ${word}`.trim();
    if (textWidth(longer) <= width) lines[lines.length - 1] = longer;
    else lines.push(word);
  }
  return lines;
}

/** What each part of a panel does, in a column from `x`. @type {(placed: Placed, x: number, width: number) => SVGElement[]} */
function marginNotes({ panel, y }, x, width) {
  return panel.notes.flatMap((note) => {
    const lines = wrap(note.text, width);
    const top = y + note.y - ((lines.length - 1) * NOTE_LINE) / 2;
    return lines.map((text, i) => label(text, x, top + i * NOTE_LINE, "start", { class: "soft" }));
  });
}

/** @type {(picture: Picture, placed: Placed) => Child[]} */
function titled({ focus, model }, { panel, x, y }) {
  const side =
    model.stacks.length === 1 ? "Block" : `${focus.kind === "encoder" ? "En" : "De"}coder block`;
  const title = {
    stack: `The whole model, ${model.kind === "encoder" ? "an" : "a"} ${model.kind}`,
    encoder: "The encoder reads the source",
    decoder: "The decoder writes the output",
    block: `${side} ${focus.layer}, opened`,
  }[panel.name];
  const above = panel.name === "block" ? PADDING : 0;
  const heading = label(title ?? "", x, y + panel.y - above - 13, "start", { class: "strong" });
  return [heading, panel.placed(x, y)];
}

/** The background of the opened block. @param {Placed} block */
const backdrop = ({ panel, x, y }) =>
  svg("rect", {
    class: "opened",
    x: x - PADDING,
    y: y + panel.y - PADDING,
    width: panel.width + 2 * PADDING,
    height: 2 * PADDING - panel.y,
    rx: 10,
  });

/** Widens from a block's row to the same block, opened. @type {(stack: Placed, row: number, block: Placed) => SVGElement} */
function zoom(stack, row, block) {
  const { rows, pitch, width } = /** @type {StackPanel} */ (stack.panel);
  const [y, half] = [stack.y + rows[row], Math.min(pitch, 28) / 2];
  const rightwards = block.x > stack.x;
  const [far, near] = rightwards ? [stack.x, stack.x + width] : [stack.x + width, stack.x];
  const edge = rightwards ? block.x - PADDING + 1 : block.x + block.panel.width + PADDING - 1;
  const corners = [
    [far, y - half],
    [near, y - half],
    [edge, block.y + block.panel.y],
    [edge, block.y],
    [near, y + half],
    [far, y + half],
  ];
  return svg("path", { class: "opened", d: `M${corners.join("L")}Z` });
}

/** From the encoder's output into each of the decoder's blocks. @type {(encoder: Placed, decoder: Placed) => SVGElement[]} */
function crossWires(encoder, decoder) {
  const ys = /** @type {StackPanel} */ (decoder.panel).rows.map((row) => decoder.y + row);
  const [x, y] = [decoder.x - 15, encoder.y + encoder.panel.y + 13];
  const start = encoder.x < decoder.x ? encoder.x + encoder.panel.width : encoder.x;
  return [
    line([start, y], [x, y]),
    line([x, Math.min(y, ...ys)], [x, Math.max(y, ...ys)]),
    ...ys.map((row) => wire([x, row], [decoder.x, row])),
  ];
}

/** The panels side by side, with the opened block next to its stack. @type {(picture: Picture, plans: StackPlan[], width: number) => [Child[], number]} */
function inRow(picture, plans, width) {
  const room = width - 2 * MARGIN - ZOOM_WIDTH - 2 * PADDING - (plans.length - 1) * CROSS_WIDTH;
  const stackWidth = clamp(room * (plans.length > 1 ? 0.29 : 0.33), 290, 400);
  const rest = room - plans.length * stackWidth;
  const hasNotes = rest >= 400 + NOTES_WIDTH;
  const opened = drawBlock(picture, Math.min(hasNotes ? rest - NOTES_WIDTH : rest, 560));
  const panels = plans.map((plan) => fittedStack(picture, plan, stackWidth, PADDING - opened.y));
  const y = HEADING_HEIGHT + Math.max(2 * PADDING - opened.y, ...panels.map((panel) => -panel.y));

  const leads = plans.length > 1 && plans[0].open;
  const blockRoom = opened.width + 2 * PADDING + ZOOM_WIDTH;
  const stacks = panels.map((panel, i) => {
    return { panel, x: MARGIN + (leads ? blockRoom : 0) + i * (stackWidth + CROSS_WIDTH), y };
  });
  const own = stacks[plans.findIndex(({ open }) => open)];
  const x = PADDING + (leads ? MARGIN : own.x + stackWidth + ZOOM_WIDTH);
  const block = { panel: opened, x, y: y - PADDING };
  const notesX = x + opened.width + PADDING + 12;
  const parts = [
    zoom(own, picture.focus.layer, block),
    backdrop(block),
    ...(stacks.length > 1 ? crossWires(stacks[0], stacks[1]) : []),
    ...[...stacks, block].flatMap((placed) => titled(picture, placed)),
    ...(hasNotes && !leads ? marginNotes(block, notesX, width - notesX) : []),
  ];
  return [parts, y];
}

/** One under another, with a decoder above its encoder. @type {(picture: Picture, plans: StackPlan[], width: number) => [Child[], number]} */
function inColumn(picture, plans, width) {
  const room = Math.min(width - 2 * MARGIN, 520);
  const left = (width - room) / 2;
  const indent = plans.length > 1 ? 16 : 0;
  let y = 0;
  const stacks = [...plans].reverse().map((plan) => {
    const panel = new StackPanel(picture, plan, room - indent, 22);
    y += HEADING_HEIGHT - panel.y + 12;
    return { panel, x: left + indent, y: y - 12 };
  });
  const panel = drawBlock(picture, room - 2 * PADDING);
  const block = { panel, x: left + PADDING, y: y + HEADING_HEIGHT + PADDING - panel.y };
  const parts = [
    backdrop(block),
    ...(stacks.length > 1 ? crossWires(stacks[1], stacks[0]) : []),
    ...[...stacks, block].flatMap((placed) => titled(picture, placed)),
  ];
  return [parts, block.y + PADDING];
}

/** @type {(picture: Picture, width: number) => SVGSVGElement} */
function drawPicture(picture, width) {
  const plans = planStacks(picture);
  const arrange = width >= 400 + 330 * plans.length ? inRow : inColumn;
  const [parts, height] = arrange(picture, plans, width);
  const legend = relativeScale().legend(MARGIN, height + 4, width);
  return drawing(width, Math.ceil(height + LEGEND_HEIGHT + 4), parts, legend);
}

/** @param {App} app */
export async function modelView(app) {
  const trace = await followToken(app);
  const { focus, model } = trace;
  const overview = await app.askOfText("overview", { kind: focus.kind });
  // Labels, answers and a pooled vector belong to the whole text, and not to the token that is followed.
  const isOfText = ["labels", "answer-span", "vectors"].includes(model.output);
  const outcome = isOfText ? await app.askOfText("outcome") : undefined;
  const picture = { ...trace, app, overview, outcome };
  return [
    cutNotice(focus),
    figure(
      "model",
      `The model, following ${named(focus.queries[focus.query])}`,
      "Read from the bottom up. Each token becomes a vector, a list of numbers, drawn here as a strip of colours. Each block in turn adds to it. Pick a block to open it, and any other part to see its arithmetic.",
      (width) => drawPicture(picture, width),
      html(
        "div",
        { class: "picture-controls" },
        followedTokenPicker(app, focus),
        headControls(app, focus),
      ),
    ),
  ];
}
