// The page's handle on one engine, which runs in a worker so that the page never waits for it.
/** @import {LoadOptions, ModelInfo} from "../clearhead.js" */
/** @import {Reply, Request} from "./worker.js" */
import { ClearheadError } from "./errors.js";

/** @typedef {{name: string, files: Map<string, Blob>}} Folder Its files, by their paths inside it. */
/** @typedef {Required<Reply>["event"]} Event */

/** Whether the browser knows a vector instruction. @param {number[]} code It leaves one vector. */
function knows(code) {
  const body = [0, ...code, 0x0b];
  const header = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
  const oneFunction = [1, 5, 1, 0x60, 0, 1, 0x7b, 3, 2, 1, 0, 10, body.length + 2, 1, body.length];
  return globalThis.WebAssembly?.validate(Uint8Array.from([...header, ...oneFunction, ...body]));
}

/** The engine's file that suits this browser. @param {number} threads */
export function engineName(threads) {
  const splat = [0x41, 0, 0xfd, 0x0f];
  if (!knows(splat))
    throw new ClearheadError(
      "unsupported",
      "this browser has no WebAssembly SIMD, or has it switched off; use Chrome 95, Firefox 114, Safari 16.4 or later",
    );
  const relaxed = knows([...splat, ...splat, ...splat, 0xfd, 0x85, 0x02]); // relaxed_madd
  return `simd128${relaxed ? "_relaxed" : ""}${threads > 1 ? "_threads" : ""}`;
}

/** @param {number | undefined} wanted */
function chooseThreads(wanted) {
  if (!wanted) {
    // Browsers count both hardware threads of a core, and the second adds nothing.
    const logical = globalThis.crossOriginIsolated ? navigator.hardwareConcurrency : 1;
    return Math.min(logical <= 2 ? logical : Math.floor(logical / 2), 8);
  }
  if (!Number.isInteger(wanted) || wanted < 0 || wanted > 64)
    throw new ClearheadError("invalid_argument", `threads is ${wanted}; use 1 to 64`);
  if (wanted > 1 && !globalThis.crossOriginIsolated)
    throw new ClearheadError(
      "unsupported",
      "threads need a cross-origin isolated page; leave `threads` out, or serve the page with COOP and COEP headers",
    );
  return wanted;
}

/** @type {(files: Iterable<File>) => Folder} */
export function folderOf(files) {
  const all = [...files];
  const inside = (/** @type {File} */ file) => file.webkitRelativePath.replace(/^[^/]*\//, "");
  return {
    name: all[0]?.webkitRelativePath.split("/")[0] || "folder",
    files: new Map(all.map((file) => [inside(file) || file.name, file])),
  };
}

export class Engine {
  /** @type {ModelInfo} */
  opened = /** @type {ModelInfo} */ ({});
  #worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  /** @type {Promise<unknown>} Settles when the last call so far has. */
  #queue = Promise.resolve();
  /** @type {((reply: Reply) => void) | undefined} */
  #listener;
  /** @type {Reply["failure"]} Set once the worker is gone. */
  #ended;
  /** @type {string | undefined} */
  #alive;

  /**
   * @param {string | Iterable<File> | Folder} source
   * @param {LoadOptions} options
   */
  static async open(source, { signal, progress, on_warning = console.warn, ...options }) {
    signal?.throwIfAborted();
    const threads = chooseThreads(options.threads);
    const request = {
      source: typeof source !== "string" && Symbol.iterator in source ? folderOf(source) : source,
      engine: engineName(threads),
      options: { ...options, threads },
    };
    const engine = new Engine();
    const close = () => engine.close();
    signal?.addEventListener("abort", close);
    try {
      engine.opened = await engine.call("open", request, signal, (/** @type {Event} */ event) =>
        typeof event === "string" ? on_warning(event) : progress?.(event),
      );
      return engine;
    } catch (error) {
      close();
      throw error;
    } finally {
      signal?.removeEventListener("abort", close);
    }
  }

  constructor() {
    this.#worker.onmessage = ({ data }) => this.#listener?.(data);
    this.#worker.onerror = ({ message }) => {
      const cause = message ?? "its files could not be fetched";
      this.#end({ kind: "io", message: `the engine stopped (${cause}); load the model again` });
    };
  }

  close() {
    this.#end({ kind: "invalid_argument", message: "this model was closed; load it again" });
  }

  /** @param {Required<Reply>["failure"]} failure */
  #end(failure) {
    this.#ended ??= failure;
    this.#worker.terminate();
    this.#revoke();
    this.#listener?.({ failure });
  }

  #revoke() {
    if (this.#alive) URL.revokeObjectURL(this.#alive);
    this.#alive = undefined;
  }

  /**
   * @param {string} name
   * @param {object} request
   * @param {AbortSignal} [signal]
   * @param {(event: any) => void} [onEvent]
   * @returns {Promise<any>}
   */
  call(name, request, signal, onEvent) {
    const turn = this.#queue.then(() => this.#send(name, request, signal, onEvent));
    this.#queue = turn.catch(() => {});
    return turn;
  }

  /** @type {Engine["call"]} */
  async #send(name, request, signal, onEvent) {
    signal?.throwIfAborted();
    // A busy worker reads no messages, but it can see whether this URL still exists.
    this.#alive ??= URL.createObjectURL(new Blob());
    const alive = signal && this.#alive;
    const cancel = () => this.#revoke();
    signal?.addEventListener("abort", cancel);
    /** @type {Reply} */
    const { result, failure } = await new Promise((resolve) => {
      if (this.#ended) return resolve({ failure: this.#ended });
      this.#listener = (reply) => ("event" in reply ? onEvent?.(reply.event) : resolve(reply));
      this.#worker.postMessage(/** @satisfies {Request} */ ({ name, request, alive }));
    }).finally(() => signal?.removeEventListener("abort", cancel));
    signal?.throwIfAborted();
    if (failure) throw new ClearheadError(failure.kind, failure.message);
    return result;
  }
}
