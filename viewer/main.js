// The frame around the views: the header, the theme, and which view is shown.
import { App } from "viewer/app.js";
import { html } from "viewer/dom.js";
import { drawFigures } from "viewer/figure.js";
import { keepingPlace, Region } from "viewer/region.js";
import { SubjectBar } from "viewer/subject.js";
import { setExactDigits } from "viewer/text.js";
import { installTooltip } from "viewer/tooltip.js";
import { VIEWS } from "viewer/views.js";

const app = new App(JSON.parse(document.getElementById("data")?.textContent ?? ""), render);
const views = VIEWS.filter((view) => app.offers(view.needs));
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => (app.state.theme ? app.state.theme === "dark" : systemIsDark.matches);

const tabs = views.map(({ name, title }) =>
  html("button", { class: "tab", onclick: () => app.set({ view: name }) }, title),
);
const themeButton = html("button", {
  class: "quiet",
  onclick: () => app.set({ theme: isDark() ? "light" : "dark" }),
});
const subjectBar = new SubjectBar(app);
const main = new Region(html("main"));

/** @param {boolean} figuresOnly */
function render(figuresOnly) {
  const view = views.find(({ name }) => name === app.state.view) ?? views[0];
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  themeButton.textContent = isDark() ? "Light" : "Dark";
  for (const [i, tab] of tabs.entries())
    tab.setAttribute("aria-current", views[i] === view ? "page" : "false");
  subjectBar.show(view.ofText && app.offers("outcome"));
  main.show(() => view.build(app), figuresOnly);
}

const { name, dtype } = app.about;
if (name) document.title = `${name} · clearhead`;
document.body.append(
  html(
    "header",
    {},
    html("h1", {}, "clearhead"),
    html("span", { class: "model" }, name ? `${name} · ${dtype}` : "no model"),
    views.length > 1 && html("nav", { "aria-label": "Views" }, tabs),
    themeButton,
  ),
  subjectBar.root,
  main.root,
);
if (!app.source.live) setExactDigits(4);
installTooltip();
systemIsDark.addEventListener("change", () => render(false));

let drawnWidth = document.body.clientWidth;
new ResizeObserver(() => {
  if (document.body.clientWidth === drawnWidth) return;
  drawnWidth = document.body.clientWidth;
  requestAnimationFrame(() => keepingPlace(main.root, () => drawFigures(document.body)));
}).observe(document.body);
render(false);
