// The panel that opens a model from the Hub or from a folder, and deletes downloads.
/** @import {Dtype} from "../clearhead.js" */
/** @import {Folder} from "../lib/engine.js" */
import { controls } from "viewer/controls.js";
import { html } from "viewer/dom.js";
import { folderOf } from "../lib/engine.js";
import { Storage } from "../lib/storage.js";
import { site } from "../site.js";
import { droppedFolder } from "./dropped.js";

const PRECISIONS = {
  f32: "f32: exact",
  bf16: "bf16: half the memory",
  int8: "int8: a quarter",
  int4: "int4: a sixth, and rough",
};

/** @type {(title: string, control: HTMLElement, style?: string) => HTMLElement} */
const field = (title, control, style = "field") =>
  html("label", { class: style }, html("span", {}, title), control);

export class OtherModels {
  #precision = html(
    "select",
    {},
    Object.entries(PRECISIONS).map(([value, text]) =>
      html("option", { value, selected: value === site.dtype }, text),
    ),
  );
  button = html(
    "button",
    { "aria-expanded": "false", onclick: () => this.#show(Boolean(this.root.hidden)) },
    "Other…",
  );

  /** @param {(model: string | Folder | Promise<Folder>) => void} onChoose */
  constructor(onChoose) {
    /** @type {typeof onChoose} */
    const choose = (model) => {
      this.#show(false);
      onChoose(model);
    };
    const name = html("input", {
      required: true,
      placeholder: "distilbert/distilgpt2",
      autocapitalize: "off",
      spellcheck: "false",
    });
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      // People paste the address of the model's page too.
      choose(
        name.value.trim().replace(/^https?:\/\/(huggingface|hf)\.co\/|\/(tree\/main\/?)?$/g, ""),
      );
    };
    const files = html("input", { type: "file", webkitdirectory: true, hidden: true });
    files.addEventListener("change", () => {
      choose(folderOf(files.files ?? []));
      files.value = "";
    });
    const deleted = html("span", { role: "status" });
    const deleteAll = async () => {
      deleted.textContent = "Deleted.";
      await new Storage(() => deleted.replaceChildren("Nothing is stored.")).remove([]);
    };
    this.root = html(
      "section",
      { class: "other-models", hidden: true },
      html(
        "form",
        { onsubmit },
        field("A model on the Hugging Face Hub", name, "field wide"),
        field("Precision", this.#precision, "field precision"),
        html("button", { class: "primary" }, "Open"),
      ),
      controls(
        html("button", { onclick: () => files.click() }, "Open a folder…"),
        html("button", { onclick: deleteAll }, "Delete downloaded models"),
        deleted,
        files,
      ),
      html(
        "p",
        {},
        "You can also drop a model’s folder on this page. Models run in this tab, and your text never leaves it.",
      ),
    );

    const hasFiles = (/** @type {DragEvent} */ event) =>
      event.dataTransfer?.types.includes("Files");
    addEventListener("dragover", (event) => hasFiles(event) && event.preventDefault());
    addEventListener("drop", (event) => {
      if (!event.dataTransfer || !hasFiles(event)) return;
      event.preventDefault();
      choose(droppedFolder(event.dataTransfer));
    });
  }

  get dtype() {
    return /** @type {Dtype} */ (this.#precision.value);
  }

  /** @param {boolean} shown */
  #show(shown) {
    this.root.hidden = !shown;
    this.button.setAttribute("aria-expanded", String(shown));
  }
}
