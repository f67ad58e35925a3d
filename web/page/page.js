// The site's page: the viewer, over an engine in this tab.
/** @import {Opener} from "viewer/picker.js" */
/** @import {Send} from "viewer/source.js" */
/** @import {Progress} from "../clearhead.js" */
/** @import {Folder} from "../lib/engine.js" */
import { html, message } from "viewer/dom.js";
import { Frame } from "viewer/frame.js";
import { Picker } from "viewer/picker.js";
import { LiveSource } from "viewer/source.js";
import { Engine, engineName } from "../lib/engine.js";
import { formatBytes } from "../lib/errors.js";
import { site } from "../site.js";
import { fetchExample } from "./example.js";
import { OtherModels } from "./other_models.js";

/** Offered from the Hub, for each kind that the site has none of. */
const SUGGESTED = [
  { name: "distilbert/distilgpt2", kind: "decoder" },
  { name: "distilbert/distilbert-base-uncased", kind: "encoder" },
  { name: "google-t5/t5-small", kind: "encoder-decoder" },
];
const FOLDER = "folder ";

/** @type {Map<string, Folder>} Those that the reader has opened. */
const folders = new Map();
/** @type {Engine | undefined} */
let current;

/** Copies the page and its engine, for offline.js to serve. @param {number} threads */
async function keepForOffline(threads) {
  const engine = `engine/${engineName(threads)}`;
  const modules = [...document.querySelectorAll("link[rel=modulepreload]")];
  const files = [
    "./",
    "index.html",
    "style.css",
    "example/index.json",
    `${engine}.js`,
    `${engine}.wasm`,
  ];
  await navigator.serviceWorker.register("offline.js");
  const cache = await caches.open(`clearhead ${new URL(".", location.href)}`);
  await cache.addAll([...files, ...modules.map((link) => link.getAttribute("href") ?? "")]);
}

/** @param {string} text */
const warn = (text) => warnings.replaceChildren(message(text));

/** @type {Opener} */
async function open(name, signal, report) {
  if (name.startsWith(FOLDER) && !folders.has(name))
    throw new Error("a browser forgets a folder when the page closes; drop it here again");
  warnings.replaceChildren();
  const meanwhile = () =>
    current ? "" : ` Meanwhile, below is a worked example from ${site.models[0].name}.`;
  /** @param {Progress} progress */
  const progress = ({ task, done, total }) => {
    if (task === "download") {
      const amount = formatBytes(done) + (total ? ` of ${formatBytes(total)}` : "");
      return report(
        `Downloading ${name}: ${amount}.${meanwhile()}`,
        total ? done / total : undefined,
      );
    }
    // A phone has no room for two models.
    if (current) showExample();
    report(`Loading ${name}…${meanwhile()}`);
  };
  const options = { dtype: others.dtype, signal, progress, on_warning: warn };
  const engine = await Engine.open(folders.get(name) ?? name, options);
  try {
    const about = await engine.call("about", {}, signal);
    current = engine;
    /** @type {Send} */
    const send = (name, question, signal) => engine.call("ask", { name, question }, signal);
    // An http:// site has no service worker, and a private window may refuse one.
    keepForOffline(engine.opened.threads).catch(() => {});
    return { about, source: new LiveSource(send) };
  } catch (error) {
    engine.close();
    throw error;
  }
}

function showExample() {
  current?.close();
  current = undefined;
  if (example) frame.show(example.about, example.source);
}

document.getElementById("unstarted")?.remove();
const frame = new Frame();
const missing = SUGGESTED.filter(({ kind }) => !site.models.some((model) => model.kind === kind));
const picker = new Picker(
  frame,
  [...site.models, ...missing.map((model) => ({ ...model, origin: "the Hub" }))],
  open,
);
const warnings = html("div", { class: "site-notice" });
const others = new OtherModels(async (chosen) => {
  try {
    const model = await chosen;
    if (typeof model === "string") return picker.choose(model);
    folders.set(FOLDER + model.name, model);
    picker.choose(FOLDER + model.name);
  } catch {
    warn("that folder could not be read; choose it with Other… instead");
  }
});
frame.choosers.append(others.button);
frame.notices.prepend(others.root);
frame.notices.append(warnings);

const example = await fetchExample().catch(() => undefined);
showExample();
picker.showMenu();
picker.followUrl();
