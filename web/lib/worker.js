// The worker that holds one engine and one model. engine.js sends it a call at a time.
/** @import {Progress} from "../clearhead.js" */
/** @import {OpenRequest} from "./open.js" */
import { ClearheadError } from "./errors.js";
import { openModel } from "./open.js";

/**
 * @typedef {{name: string, request: object, alive?: string}} Request
 * @typedef {{result?: object, failure?: Pick<ClearheadError, "kind" | "message">, event?: string | Progress}} Reply
 * @typedef {object} Wasm What Emscripten's module exports.
 * @property {any} FS
 * @property {any} WORKERFS
 * @property {(name: number, request: number) => number} _clearhead_call
 * @property {(pointer: number) => void} _free
 * @property {(text: string) => number} stringToNewUTF8
 * @property {(pointer: number) => string} UTF8ToString
 */

/** Each look costs some milliseconds, which a short run is spared. */
const CANCEL_CHECK_MS = 400;

/** @type {Wasm} */
let wasm;
/** @type {{alive?: string, checked: number}} */
let running = { checked: 0 };

/** @param {Reply} message */
const reply = (message) => postMessage(message);

function isCancelled() {
  if (!running.alive || performance.now() - running.checked < CANCEL_CHECK_MS) return false;
  running.checked = performance.now();
  try {
    const request = new XMLHttpRequest();
    request.open("GET", running.alive, false);
    request.send();
    return false;
  } catch {
    return true;
  }
}

/** @type {(name: string, request: object) => any} */
function call(name, request) {
  // Half a surrogate pair is not text, so it becomes U+FFFD, as it does in a TextEncoder.
  const json = JSON.stringify(request, (_, value) => {
    if (ArrayBuffer.isView(value)) return Array.from(/** @type {Int32Array} */ (value));
    if (typeof value === "number" && !Number.isFinite(value)) return String(value);
    return typeof value === "string" ? value.replace(/\p{Surrogate}/gu, "\uFFFD") : value;
  });
  const given = [name, json].map(wasm.stringToNewUTF8);
  const answer = JSON.parse(wasm.UTF8ToString(wasm._clearhead_call(given[0], given[1])));
  given.forEach(wasm._free);
  if (answer.failure) throw new ClearheadError(answer.failure.kind, answer.failure.message);
  return answer;
}

/** @param {OpenRequest} request */
async function open(request) {
  const notify = (/** @type {string | Progress} */ event) => reply({ event });
  try {
    const { default: start } = await import(`../engine/${request.engine}.js`);
    wasm = await start({ threads: request.options.threads, isCancelled, onText: notify });
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    throw new ClearheadError("network", `the engine could not be started (${message}); try again`);
  }
  return openModel(wasm, call, request, notify);
}

self.onmessage = async (
  /** @type {MessageEvent<Request>} */ { data: { name, request, alive } },
) => {
  running = { alive, checked: performance.now() };
  try {
    const result =
      name === "open" ? await open(/** @type {OpenRequest} */ (request)) : call(name, request);
    reply({ result });
  } catch (error) {
    if (error instanceof ClearheadError)
      reply({ failure: { kind: error.kind, message: error.message } });
    else reportError(error); // The engine's memory may be in any state, so the page ends it.
  }
};
