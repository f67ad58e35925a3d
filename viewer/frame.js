// What surrounds the views: the header, the theme, and which view is shown.
/** @import {About} from "viewer/answers.js" */
/** @import {Child} from "viewer/dom.js" */
/** @import {Picker} from "viewer/picker.js" */
/** @import {Source} from "viewer/source.js" */
import { App } from "viewer/app.js";
import { html } from "viewer/dom.js";
import { drawFigures } from "viewer/figure.js";
import { keepingPlace, Region } from "viewer/region.js";
import { SubjectBar } from "viewer/subject.js";
import { setExactDigits } from "viewer/text.js";
import { installTooltip } from "viewer/tooltip.js";
import { offeredViews } from "viewer/views.js";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export class Frame {
  /** @type {App | undefined} */
  app;
  /** @type {Picker | undefined} */
  picker;
  /** Beside the model's name. */
  choosers = html("span", { class: "choosers" });
  /** Under the header. */
  notices = html("div");
  #name = html("span", { class: "model" });
  #tabs = html("nav", { "aria-label": "Views" });
  #theme = html("button", {
    class: "quiet",
    onclick: () => this.app?.set({ theme: this.#isDark() ? "light" : "dark" }),
  });
  #subject = html("div");
  #main = new Region(html("main"));

  constructor() {
    const title = html("h1", {}, "clearhead");
    document.body.append(
      html("header", {}, title, this.choosers, this.#name, this.#theme),
      this.notices,
      this.#subject,
      this.#main.root,
    );
    this.#paint();
    installTooltip();
    systemIsDark.addEventListener("change", () => this.app?.render(false));
    addEventListener("popstate", () => {
      if (!this.picker?.followUrl()) this.app?.followUrl();
    });

    let drawnWidth = document.body.clientWidth;
    new ResizeObserver(() => {
      if (document.body.clientWidth === drawnWidth) return;
      drawnWidth = document.body.clientWidth;
      requestAnimationFrame(() => keepingPlace(this.#main.root, () => drawFigures(document.body)));
    }).observe(document.body);
  }

  /**
   * Shows a model, in the state that the URL gives.
   * @param {About} about
   * @param {Source} source
   * @param {(app: App) => Promise<Child[]>} [only] Builds the page, in place of the usual views.
   */
  show(about, source, only) {
    this.app?.source.abandon();
    /** @param {boolean} figuresOnly */
    const render = (figuresOnly) => {
      if (this.app !== app) return;
      const view = views.find(({ name }) => name === app.state.view) ?? views[0];
      this.#paint();
      for (const [i, tab] of tabs.entries())
        tab.setAttribute("aria-current", views[i] === view ? "page" : "false");
      subjectBar.show(view.ofText && app.offers("outcome"), view.name !== "generate");
      this.#main.show(() => view.build(app), figuresOnly);
    };
    const app = new App(about, source, render, this.picker);
    const views = only ? [{ name: "", title: "", ofText: false, build: only }] : offeredViews(app);
    const tabs = views.map(({ name, title }) =>
      html("button", { class: "tab", onclick: () => app.set({ view: name }) }, title),
    );
    const subjectBar = new SubjectBar(app);

    this.app = app;
    const { name, dtype } = about;
    document.title = name ? `${name} · clearhead` : "clearhead";
    const facts = this.choosers.hasChildNodes() ? [dtype] : [name ?? "no model", dtype];
    this.#name.textContent = facts.filter(Boolean).join(" · ");
    this.#tabs.replaceChildren(...tabs);
    if (views.length > 1) this.#theme.before(this.#tabs);
    this.#subject.replaceChildren(subjectBar.root);
    setExactDigits(source.live ? 6 : 4);
    render(false);
  }

  #isDark() {
    const theme = this.app?.state.theme;
    return theme ? theme === "dark" : systemIsDark.matches;
  }

  #paint() {
    document.documentElement.dataset.theme = this.#isDark() ? "dark" : "light";
    this.#theme.textContent = this.#isDark() ? "Light" : "Dark";
  }
}
