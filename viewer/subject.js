// The bar above the views of a text: the text itself, the heads that are off, and the model's result.
/** @import {Answers, Span} from "viewer/answers.js" */
/** @import {App} from "viewer/app.js" */
/** @import {Child} from "viewer/dom.js" */
import { unpack } from "viewer/arrays.js";
import { strips, table } from "viewer/charts.js";
import { controls } from "viewer/controls.js";
import { html } from "viewer/dom.js";
import { easel } from "viewer/figure.js";
import { Region } from "viewer/region.js";
import { Refusal } from "viewer/source.js";
import { headsOff } from "viewer/state.js";
import { exact, percent, quoted, rounded, shown, spellOut } from "viewer/text.js";

const TYPING_PAUSE_MS = 300;
const LISTED_SPANS = 6;
const RANKINGS = {
  next: "Next token",
  mask: "The masked token",
  labels: "Labels",
  scores: "Score",
  tags: "Tagged spans",
  answers: "Answers",
};

/** @type {(text: string, style?: string) => HTMLElement} */
const line = (text, style) => html("p", { class: style, dir: "auto" }, text);

/** @type {(title: string, spans: Span[], unedited: Span[] | undefined) => Child[]} */
function describeSpans(title, spans, unedited) {
  /** @param {Span} span */
  const name = ({ label, token }) => (label ? `${label}: ${token}` : token);
  /** @param {Span[]} all */
  const more = (all) =>
    all.length > LISTED_SPANS ? ` (the first ${LISTED_SPANS} of ${all.length})` : "";
  const rows = spans.slice(0, LISTED_SPANS).map((span) => {
    const tip = `${quoted(name(span))}: ${exact(span.prob)}`;
    return [
      { text: percent(span.prob), style: "number", tip },
      { text: spellOut(name(span)), share: span.prob, tip },
    ];
  });
  const before = unedited
    ?.slice(0, LISTED_SPANS)
    .map((span) => `${name(span)} ${percent(span.prob)}`);
  return [
    line(rows.length > 0 ? title + more(spans) : "The model tags nothing in this text."),
    rows.length > 0 && easel("outcome", (width) => table([], rows, width, 17)),
    before &&
      line(
        `With every head on${more(unedited ?? [])}: ${spellOut(before.join(", ")) || "nothing"}`,
      ),
  ];
}

/** @type {(outcome: Answers["outcome"], hint: string | undefined) => Child[]} */
function describeOutcome(outcome, hint) {
  if ("spans" in outcome)
    return describeSpans(RANKINGS[outcome.kind], outcome.spans, outcome.unedited);
  if (outcome.kind === "text") {
    const { text, unedited } = outcome;
    return [
      line("The model writes"),
      line(spellOut(text) || "(nothing)", "written"),
      unedited !== undefined &&
        line(
          unedited === text
            ? "It writes the same with every head on."
            : `With every head on: ${spellOut(unedited)}`,
        ),
    ];
  }
  if (outcome.kind === "vector") {
    return [
      easel("outcome", (width) => strips([["The text’s vector", unpack(outcome.vector)]], width)),
      outcome.cosine !== undefined &&
        line(`Its cosine with the unchanged model’s: ${rounded(outcome.cosine, 4)}`),
      outcome.limit !== undefined &&
        line(`The model makes it from the first ${outcome.limit} tokens only.`),
      hint && line(hint),
    ];
  }
  const write = outcome.kind === "scores" ? rounded : percent;
  const rows = outcome.rows.map(({ token, prob, unedited }) => {
    const tip = `${quoted(token)}: ${exact(prob)}${unedited === undefined ? "" : `\nunchanged model: ${exact(unedited)}`}`;
    const bar =
      outcome.kind === "scores" ? { style: "number" } : { share: prob, formerShare: unedited };
    const former =
      unedited === undefined
        ? []
        : [{ text: `before: ${write(unedited)}`, style: "soft number", tip }];
    return [{ text: shown(token), tip }, { text: write(prob), tip, ...bar }, ...former];
  });
  return [line(RANKINGS[outcome.kind]), easel("outcome", (width) => table([], rows, width, 17))];
}

export class SubjectBar {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    const { model } = app.about;
    const asks = model?.output === "answer-span" && model.tokenizer;
    const hasTarget = model?.kind === "encoder-decoder" && model.output !== "labels";
    const hasPair = asks || Boolean(app.about.opening?.pair);
    this.boxes = [this.#box("text", hasTarget || hasPair ? 1 : 2)];
    const first = model?.tokenizer ? "Text" : "Token ids";
    const titles = [(asks ? "Question" : first) + (app.source.live ? ": type your own" : "")];
    if (hasPair) {
      this.boxes.push(this.#box("pair", 1));
      titles.push(asks ? "Context" : "Second text");
    }
    if (hasTarget) {
      this.boxes.push(this.#box("target", 1));
      titles.push("Output (if this is empty, the model writes it)");
    }
    const fields = this.boxes.map(({ box }, i) =>
      html("label", { class: "field" }, html("span", {}, titles[i]), box),
    );
    this.off = Object.assign(controls(), { tabIndex: -1 });
    this.outcome = new Region(html("div", { class: "outcome" }));
    this.root = html(
      "section",
      { class: "subject" },
      html("div", {}, fields, this.off),
      this.outcome.root,
    );
  }

  /**
   * @param {"text" | "pair" | "target"} name
   * @param {number} rows
   */
  #box(name, rows) {
    /** @type {ReturnType<typeof setTimeout> | undefined} */
    let timer;
    const commit = () => {
      timer = undefined;
      this.app.set({ [name]: box.value, query: -1, key: -1, page: 0 });
    };
    const oninput = () => {
      clearTimeout(timer);
      timer = setTimeout(commit, TYPING_PAUSE_MS);
    };
    const box = html("textarea", {
      id: name,
      rows,
      dir: "auto",
      spellcheck: "false",
      readonly: !this.app.source.live,
      oninput,
    });
    const refresh = () => {
      if (timer === undefined && box.value !== this.app.state[name])
        box.value = this.app.state[name];
    };
    return { box, refresh };
  }

  /**
   * @param {boolean} visible
   * @param {boolean} withOutcome
   */
  show(visible, withOutcome) {
    const { app } = this;
    this.root.hidden = !visible;
    if (!visible) return;
    for (const { refresh } of this.boxes) refresh();
    const several = app.about.model?.kind === "encoder-decoder";
    const chips = headsOff(app.state).map((head) => {
      const text = `Head ${several ? head : head.replace(/^\w+\./, "")} is off`;
      if (!app.source.live) return html("span", { class: "off" }, text);
      const onclick = () => {
        this.off.focus(); // The button is about to go.
        app.switchHead(head);
      };
      return html("button", { class: "off", title: "Switch it on", onclick }, `${text} ×`);
    });
    const edited = app.about.opening?.edited
      ? [html("span", { class: "off" }, "This run has edits")]
      : [];
    this.off.replaceChildren(...chips, ...edited);
    this.outcome.show(async () => {
      if (!withOutcome) return [];
      try {
        await app.askOfText("study");
      } catch (error) {
        if (error instanceof Refusal) return []; // The view says why.
        throw error;
      }
      const { mask, output } = app.about.model ?? {};
      const hint =
        output === "answer-span"
          ? "Give a question and a context to see the model’s answers."
          : mask && `Put ${mask} in the text to see the model’s guesses.`;
      return describeOutcome(await app.askOfText("outcome"), app.source.live ? hint : undefined);
    });
  }
}
