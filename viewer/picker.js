// The menu of models. The chosen one stands in the URL as ?model=NAME.
/** @import {About} from "viewer/answers.js" */
/** @import {Frame} from "viewer/frame.js" */
/** @import {Source} from "viewer/source.js" */
import { html, message } from "viewer/dom.js";
import { spellOut } from "viewer/text.js";

/**
 * @typedef {{name: string, kind: string, origin?: string}} Choice
 * @typedef {(text: string, share?: number) => void} Report
 * @typedef {(name: string, signal: AbortSignal, report: Report) => Promise<{about: About, source: Source}>} Opener
 */

/** The parts of the state that mean the same in every model. */
const PORTABLE = ["view", "theme", "text", "word", "sentences", "first", "second"];

/** @param {string} text @param {() => void} onclick */
const button = (text, onclick) => html("button", { onclick }, text);

export class Picker {
  /** Fills the page if no model could be opened. */
  standIn = () => {};
  /** @type {HTMLSelectElement} */
  #menu = html("select", { "aria-label": "Model", onchange: () => this.choose(this.#menu.value) });
  #status = html("div", { class: "status", role: "status" });
  /** @type {string | undefined} The model that the URL named when it was last read. */
  #wanted;
  /** @type {string | undefined} */
  #loading;
  /** @type {AbortController | undefined} */
  #opening;

  /**
   * @param {Frame} frame
   * @param {Choice[]} choices The first is the default.
   * @param {Opener} open
   */
  constructor(frame, choices, open) {
    this.frame = frame;
    this.choices = choices;
    this.open = open;
    frame.picker = this;
    frame.notices.append(this.#status);
    if (choices.length > 1) this.showMenu();
  }

  showMenu() {
    const { about, source } = this.frame.app ?? {};
    const shown = this.#loading ?? (source?.live ? (about?.name ?? this.choices[0].name) : "");
    const options = this.choices.map(({ name, kind, origin }) => {
      const facts = origin ? `${kind}, from ${origin}` : kind;
      return html(
        "option",
        { value: name, selected: name === shown },
        facts ? `${name} (${facts})` : name,
      );
    });
    if (!options.some(({ selected }) => selected))
      options.unshift(html("option", { selected: true, disabled: true }, "Choose a model…"));
    this.#menu.replaceChildren(...options);
    this.frame.choosers.prepend(this.#menu);
  }

  /** Keeps the reader's text, so that two models can be compared on it. @param {string} name */
  choose(name) {
    this.#load(name, () => {
      const { state = {}, about } = this.frame.app ?? {};
      const given = Object.entries(state).filter(([field]) =>
        about?.opening?.given.includes(field),
      );
      const fields = new Map([...given, ...new URLSearchParams(location.hash.slice(1))]);
      const hash = new URLSearchParams([...fields].filter(([field]) => PORTABLE.includes(field)));
      history.pushState(null, "", `?${new URLSearchParams({ model: name })}#${hash}`);
      this.#wanted = name;
    });
  }

  /** Opens the model that the URL names. False if that is no change. */
  followUrl() {
    const name = new URLSearchParams(location.search).get("model") ?? this.choices[0].name;
    if (name === this.#wanted) return false;
    this.#wanted = name;
    this.#load(name);
    return true;
  }

  /**
   * @param {string} name
   * @param {() => void} [onOpen] Runs just before the model is shown.
   */
  async #load(name, onOpen) {
    this.#loading = name;
    if (this.#menu.isConnected) this.showMenu();
    this.#opening?.abort();
    const opening = new AbortController();
    this.#opening = opening;
    const [words, bar] = [html("span"), html("progress", { "aria-label": "Progress" })];
    /** @type {Report} */
    const report = (text, share) => {
      words.textContent = text;
      if (share === undefined) bar.removeAttribute("value");
      else bar.value = share;
    };
    report(`Opening ${spellOut(name)}…`);
    this.#status.replaceChildren(
      words,
      bar,
      button("Stop", () => opening.abort()),
    );
    this.#status.setAttribute("aria-busy", "true");
    try {
      const { about, source } = await this.open(name, opening.signal, report);
      opening.signal.throwIfAborted();
      if (!this.choices.some((choice) => choice.name === name))
        this.choices.push({ name, kind: about.model?.kind ?? "" });
      onOpen?.();
      this.frame.show(about.name ? { ...about, name } : about, source);
      this.#status.replaceChildren();
    } catch (error) {
      if (this.#opening !== opening) return;
      const cause = opening.signal.aborted
        ? "you stopped it"
        : /** @type {Error} */ (error).message;
      this.#status.replaceChildren(
        message(spellOut(`the model ${name} did not open: ${cause}`)),
        button("Try again", () => this.#load(name, onOpen)),
      );
      if (!this.frame.app) this.standIn();
    }
    this.#loading = undefined;
    this.#status.setAttribute("aria-busy", "false");
    if (this.#menu.isConnected) this.showMenu();
  }
}
