// Starts a page of figures, a saved page, or the page of `clearhead view`.
import { showFigures } from "viewer/figures/page.js";
import { Frame } from "viewer/frame.js";
import { Picker } from "viewer/picker.js";
import { LiveSource, SavedSource, toServer, unlessRefused } from "viewer/source.js";

/** @import {About} from "viewer/answers.js" */
/** @import {Figure} from "viewer/figures/page.js" */
/** @import {Saved} from "viewer/source.js" */

/**
 * @type {{about: About, answers?: Saved[], figures?: Figure[],
 *   models?: {id: string, name: string, kind: string}[]}}
 */
const {
  about,
  answers,
  figures,
  models = [],
} = JSON.parse(document.getElementById("data")?.textContent ?? "");
const frame = new Frame();

if (figures) {
  showFigures(frame, figures);
} else if (answers) {
  frame.show(about, new SavedSource(answers));
} else {
  const picker = new Picker(frame, models, async (name, signal) => {
    const index = models.findIndex((model) => model.name === name);
    if (index < 0)
      throw new Error(
        `this server does not offer it; start \`clearhead view\` with --also ${name}`,
      );
    const send = toServer(models[index].id);
    const opened = index === 0 ? about : unlessRefused(await send("about", "{}", signal));
    return { about: opened, source: new LiveSource(send) };
  });
  picker.standIn = () => frame.show(about, new LiveSource(toServer(models[0].id)));
  picker.followUrl();
}
