// Where a model's files come from: this site, the Hub, or a folder of the reader's.
/** @import {Dtype} from "../clearhead.js" */
/** @import {Expected, FileRecord, Piece} from "./download.js" */
/** @import {Folder} from "./engine.js" */
/** @import {Storage} from "./storage.js" */
import { Download, refusal, request } from "./download.js";
import { ClearheadError } from "./errors.js";

/**
 * @typedef {object} SiteModel
 * @property {string} name
 * @property {string} kind
 * @property {string | null} revision
 * @property {string} version A digest of its files.
 * @property {boolean} rounded Whether its weights were rounded to 16 bits.
 * @property {Record<string, Expected>} files
 *
 * @typedef {{dtype: Dtype, hub: string, models: SiteModel[]}} Site What scripts/site writes in site.js.
 *
 * @typedef {object} Repository
 * @property {string} name
 * @property {string | null} revision
 * @property {Map<string, Blob | boolean>} files A file, or else whether it exists.
 * @property {(path: string) => Promise<boolean>} [exists] Unset if `files` lists them all.
 * @property {(path: string) => Promise<Blob>} fetch
 * @property {() => Promise<void>} keep Called once the model has loaded.
 * @property {() => Promise<void>} discard Called if a file is damaged.
 *
 * @typedef {(done: number, total: number) => void} OnProgress
 */

const HUB_NAME = /^((?:\w[\w.-]*\/)?\w[\w.-]*)(?:@(\w[\w./-]*))?$/;

/** @param {string} path */
const encodePath = (path) => path.split("/").map(encodeURIComponent).join("/");

/** One version of a model in storage, where only the latest that loaded is kept. */
class Stored {
  /**
   * @param {Storage} storage
   * @param {string} id
   * @param {string} version
   */
  constructor(storage, id, version) {
    this.storage = storage;
    this.key = [id, version];
  }

  keep = async () => {
    const [id, version] = this.key;
    await this.storage.removeOthers(this.key);
    await this.storage.put([id], version);
  };
  discard = () => this.storage.remove(this.key);
}

/** @type {(folder: Folder) => Repository} */
export function fromFolder({ name, files }) {
  const nothing = async () => {};
  const fetch = async (/** @type {string} */ path) => /** @type {Blob} */ (files.get(path));
  return { name, revision: null, files: new Map(files), fetch, keep: nothing, discard: nothing };
}

/** @type {(model: SiteModel, storage: Storage, onProgress: OnProgress) => Repository} */
export function fromSite({ name, revision, version, files }, storage, onProgress) {
  const url = new URL(`../models/${encodePath(name)}`, import.meta.url).href;
  const { key, keep, discard } = new Stored(storage, url, version);
  const total = Object.values(files).reduce((sum, { size }) => sum + size, 0);
  let finished = 0;
  /** @param {string} path */
  const fetch = async (path) => {
    const report = (/** @type {number} */ done) => onProgress(finished + done, total);
    const download = new Download(
      `${url}/${encodePath(path)}?${version}`,
      storage,
      [...key, path],
      report,
    );
    const blob = await download.run(files[path]);
    finished += blob.size;
    return blob;
  };
  const listed = new Map(Object.keys(files).map((path) => [path, true]));
  return { name, revision, files: listed, fetch, keep, discard };
}

/** @type {(hub: string, given: string, storage: Storage, onProgress: OnProgress) => Promise<Repository>} */
export async function fromHub(hub, given, storage, onProgress) {
  const [, name, revision = "main"] = HUB_NAME.exec(given) ?? [];
  if (!name)
    throw new ClearheadError(
      "not_found",
      "that is not a name on the Hub, such as distilbert/distilgpt2",
    );
  const at = (/** @type {string} */ version) =>
    `${hub}/${name}/resolve/${encodeURIComponent(version)}`;
  const id = at(revision);

  // Every file comes from one commit. If the Hub is out of reach, that is the one in storage.
  // A mirror may not name the commit, and then config.json's tag must stand for it.
  const former = await storage.get([id]);
  const head = { method: "HEAD", signal: AbortSignal.timeout(former ? 4000 : 30_000) };
  const version = await request(`${id}/config.json`, head)
    .then(({ ok, status, headers }) => {
      if (!ok && !headers.has("X-Repo-Commit")) throw refusal(`${hub}/${given}`, status);
      return headers.get("X-Repo-Commit") ?? `${revision} ${headers.get("ETag")}`;
    })
    .catch((error) => former ?? Promise.reject(error));
  const [commit] = version.split(" ");
  const { key, keep, discard } = new Stored(storage, id, version);

  /** @param {string} path */
  const exists = async (path) => {
    const url = `${at(commit)}/${encodePath(path)}`;
    const { ok, status } = await request(url, {
      method: "HEAD",
      signal: AbortSignal.timeout(30_000),
    });
    if (!ok && status !== 404) throw refusal(url, status);
    // Another tab may be further on with this file.
    if (!(await storage.get([...key, path, -1])))
      await storage.put([...key, path, -1], { path, exists: ok });
    return ok;
  };
  /** @param {string} path */
  const fetch = (path) =>
    new Download(`${at(commit)}/${encodePath(path)}`, storage, [...key, path], onProgress).run();

  /** @type {Repository["files"]} */
  const files = new Map();
  for (const record of /** @type {(FileRecord | Piece)[]} */ (await storage.all(key))) {
    if ("blob" in record) continue;
    files.set(record.path, record.size === undefined ? record.exists : await fetch(record.path));
  }
  return { name, revision: commit, files, exists, fetch, keep, discard };
}
