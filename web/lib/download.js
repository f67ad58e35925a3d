// Downloads a file into storage a piece at a time, so that it resumes and is never whole in memory.
/** @import {Key, Storage} from "./storage.js" */
import { ClearheadError } from "./errors.js";

/** @typedef {{path: string, exists: boolean, tag?: string, size?: number}} FileRecord It has a size once it is whole. */
/** @typedef {{start: number, blob: Blob}} Piece */
/** @typedef {{size: number, sha256: string}} Expected */

const PIECE_BYTES = 4 << 20;
const TRIES = 3;
const PATIENCE_MS = 30_000;

/** @type {(url: string, status: number) => ClearheadError} */
export function refusal(url, status) {
  const busy = status === 429 || status >= 500;
  const advice = busy
    ? "try again later"
    : "check the name; a private or gated model must be opened as a folder";
  return new ClearheadError(
    busy ? "network" : "not_found",
    `${url} gave status ${status}; ${advice}`,
  );
}

/** Like `fetch`, but a failure is a ClearheadError. @type {(url: string, options?: RequestInit) => Promise<Response>} */
export const request = (url, options = { signal: AbortSignal.timeout(PATIENCE_MS) }) =>
  fetch(url, options).catch(() => {
    throw new ClearheadError(
      "network",
      `${new URL(url).host} cannot be reached; check the connection`,
    );
  });

/** @type {(file: Blob, expected: Expected) => Promise<string | undefined>} */
async function findFault(file, { size, sha256 }) {
  if (file.size !== size) return `${file.size} bytes, not ${size}`;
  if (!crypto.subtle) return; // An http:// site has none.
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer()));
  if (btoa(String.fromCharCode(...digest)) !== sha256) return "the wrong checksum";
}

export class Download {
  /** @type {Blob[]} */
  #pieces = [];
  #tag = "";

  /**
   * @param {string} url
   * @param {Storage} storage
   * @param {Key} key Its last part is the file's path.
   * @param {(done: number, total: number) => void} onProgress
   */
  constructor(url, storage, key, onProgress) {
    this.url = url;
    this.storage = storage;
    this.key = key;
    this.onProgress = onProgress;
  }

  get #held() {
    return this.#pieces.reduce((sum, piece) => sum + piece.size, 0);
  }

  /** @param {Expected} [expected] */
  async run(expected) {
    /** @type {FileRecord | undefined} */
    const record = await this.storage.get([...this.key, -1]);
    // Another tab may have deleted some pieces, so only those before a gap count.
    for (const { start, blob } of /** @type {Piece[]} */ (await this.storage.all(this.key)))
      if (start === this.#held) this.#pieces.push(blob);
    if (record?.size === this.#held) return new Blob(this.#pieces);
    this.#tag = record?.tag ?? "";
    for (let tries = 1, most = this.#held; ; tries++) {
      try {
        await this.#continue();
        break;
      } catch (error) {
        if (error instanceof ClearheadError && error.kind !== "network") throw error;
        if (this.#held > most) [tries, most] = [0, this.#held];
        if (tries < TRIES) await new Promise((resolve) => setTimeout(resolve, 500 * tries));
        else if (error instanceof ClearheadError) throw error;
        else
          throw new ClearheadError(
            "network",
            `the download of ${this.key.at(-1)} broke off; try again, and it will resume`,
          );
      }
    }
    const fault = expected && (await findFault(new Blob(this.#pieces), expected));
    if (fault) {
      await this.storage.remove(this.key);
      throw new ClearheadError("network", `${this.url} came with ${fault}; try again`);
    }
    await this.#record(this.#held);
    return new Blob(this.#pieces);
  }

  /** @param {number} [size] */
  #record(size) {
    const record = { path: this.key.at(-1), exists: true, tag: this.#tag, size };
    return this.storage.put([...this.key, -1], record);
  }

  /** Asks for the rest, or starts again if the server cannot give just that. @param {AbortSignal} signal */
  async #ask(signal) {
    const held = this.#held;
    /** @type {Record<string, string>} */
    const headers = held > 0 ? { Range: `bytes=${held}-` } : {};
    let response = await request(this.url, { headers, signal, cache: "no-store" });
    const tagOf = () => response.headers.get("ETag") ?? response.headers.get("Last-Modified") ?? "";
    if (response.status === 206 && tagOf() === this.#tag) return response;
    if (response.status === 206 || response.status === 416) {
      await response.body?.cancel();
      response = await request(this.url, { signal, cache: "no-store" });
    }
    if (!response.ok) throw refusal(this.url, response.status);
    this.#pieces = [];
    this.#tag = tagOf();
    await this.storage.remove(this.key);
    await this.#record();
    return response;
  }

  async #continue() {
    const stalled = new AbortController();
    const watch = () => setTimeout(() => stalled.abort(), PATIENCE_MS);
    let timer = watch();
    try {
      const response = await this.#ask(stalled.signal);
      const length = Number(response.headers.get("Content-Length"));
      let done = this.#held;
      const total = length && done + length;
      const reader = /** @type {ReadableStream<Uint8Array<ArrayBuffer>>} */ (
        response.body
      ).getReader();
      /** @type {BlobPart[]} */
      let chunks = [];
      for (let read = await reader.read(); !read.done; read = await reader.read()) {
        clearTimeout(timer);
        chunks.push(read.value);
        done += read.value.length;
        this.onProgress(done, done > total ? 0 : total); // A compressed file outgrows its length.
        while (done - this.#held >= PIECE_BYTES) {
          const arrived = new Blob(chunks);
          await this.#keep(arrived.slice(0, PIECE_BYTES));
          chunks = [await arrived.slice(PIECE_BYTES).arrayBuffer()];
        }
        timer = watch();
      }
      await this.#keep(new Blob(chunks));
    } finally {
      clearTimeout(timer);
    }
  }

  /** @param {Blob} blob */
  async #keep(blob) {
    const start = this.#held;
    const key = [...this.key, start];
    // The stored copy lies on disk, so the one in memory can go.
    const stored = (await this.storage.put(key, { start, blob })) && (await this.storage.get(key));
    this.#pieces.push(stored ? stored.blob : blob);
  }
}
