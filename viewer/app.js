// What every view is given: the state, a way to change it, and a way to ask the engine.
/** @import {About, Answers, InputName} from "viewer/answers.js" */
/** @import {Child} from "viewer/dom.js" */
/** @import {Picker} from "viewer/picker.js" */
/** @import {Question, Source} from "viewer/source.js" */
/** @import {State} from "viewer/state.js" */
import { message } from "viewer/dom.js";
import { Refusal, SavedSource } from "viewer/source.js";
import { headsOff, inputText, openingState, stateFromUrl, stateToUrl } from "viewer/state.js";
import { spellOut } from "viewer/text.js";

/** Ends the drawing of a state that the reader has left. */
export class Superseded extends Error {}

export class App {
  /**
   * @param {About} about
   * @param {Source} source
   * @param {(figuresOnly: boolean) => void} render
   * @param {Picker} [picker]
   */
  constructor(about, source, render, picker) {
    this.about = about;
    this.source = source;
    this.render = render;
    this.picker = picker;
    this.opening = openingState(about.opening);
    this.state = stateFromUrl(this.opening, source.live);
  }

  followUrl() {
    this.state = stateFromUrl(this.opening, this.source.live);
    this.render(false);
  }

  /** @param {Partial<State>} changes */
  set(changes, figuresOnly = false) {
    this.state = { ...this.state, ...changes };
    // A slow view that the reader has left must not hold up the next.
    if ("view" in changes) this.source.abandon();
    stateToUrl(this.state, this.opening, this.source.live, "view" in changes);
    this.render(figuresOnly);
  }

  /** The same, but leaves the controls alone, as one is in the reader's hand. @param {Partial<State>} changes */
  adjust(changes) {
    this.set(changes, true);
  }

  /** @param {string} head As `headName` writes it. */
  switchHead(head) {
    const off = new Set(headsOff(this.state));
    if (!off.delete(head)) off.add(head);
    this.set({ off: [...off].join(",") });
  }

  /** Whether such a question can be asked at all. @param {keyof Answers} name */
  offers(name) {
    if (this.source instanceof SavedSource)
      return this.source.saved.some((entry) => entry.name === name);
    return Boolean(this.about.model) || name === "example" || name === "positions";
  }

  /**
   * If the state changes meanwhile, the asker goes no further: its next question would mix two
   * states, and end one that matters.
   * @template {keyof Answers} Name
   * @param {Name} name
   * @param {Question} [question]
   */
  ask(name, question = {}) {
    const { state } = this;
    const answer = this.source.ask(name, question).finally(() => {
      if (state !== this.state) throw new Superseded();
    });
    return /** @type {Promise<Answers[Name]>} */ (answer);
  }

  /**
   * The same about the reader's text, with the heads that are off.
   * @template {keyof Answers} Name
   * @param {Name} name
   * @param {Question} [question]
   */
  askOfText(name, question = {}) {
    const off = headsOff(this.state).map((head) => {
      const [kind, ...numbers] = head.split(".");
      return { kind, layer: Number(numbers[0]), head: Number(numbers[1]) };
    });
    return this.ask(name, {
      ...question,
      text: this.input("text"),
      pair: this.input("pair"),
      target: this.input("target"),
      off,
    });
  }

  /** A box's content as text or, if it was given so or there is no tokenizer, as ids. @param {InputName} name */
  input(name) {
    const text = this.state[name];
    const opening = this.about.opening?.[name];
    if (opening !== undefined && text === inputText(opening)) return opening;
    const takesIds = this.about.model?.tokenizer === false || Array.isArray(opening);
    if (!takesIds || !text.trim()) return text;
    if (/^[\d\s,]+$/.test(text)) return (text.match(/\d+/g) ?? []).map(Number);
    if (this.about.model?.tokenizer) return text;
    throw new Refusal("this model has no tokenizer, so it takes token ids, as in 5, 6, 7");
  }
}

/**
 * What `build` makes or, if the engine refuses, a message in its place.
 * @param {() => Promise<Child[]>} build
 */
export async function orMessage(build) {
  try {
    return await build();
  } catch (error) {
    if (error instanceof Refusal) return [message(spellOut(error.message))];
    throw error;
  }
}
