// The worked example, which the page shows until a model is ready: a saved page, in parts.
/** @import {About} from "viewer/answers.js" */
/** @import {Question, Saved} from "viewer/source.js" */
import { Refusal, SavedSource, unlessRefused } from "viewer/source.js";

/** @param {string} name */
async function fetchPart(name) {
  const response = await fetch(`example/${name}.json`);
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response.json();
}

/** A large answer has a file of its own, fetched when a view first asks for it. */
class ExampleSource extends SavedSource {
  /** @override */
  lacking = "the example does not hold that; it will work once the model has loaded";

  /** @override @type {(name: string, question: Question) => Promise<object>} */
  async ask(name, question) {
    const answer = await super.ask(name, question);
    if (!("part" in answer)) return answer;
    const whole = await fetchPart(String(answer.part)).catch(() => {
      throw new Refusal("this part of the example could not be downloaded");
    });
    return unlessRefused(whole);
  }
}

export async function fetchExample() {
  /** @type {{about: About, answers: Saved[]}} */
  const { about, answers } = await fetchPart("index");
  return { about, source: new ExampleSource(answers) };
}
