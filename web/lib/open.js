// From a model's name, or a folder, to a model in the engine.
/** @import {Dtype, ModelInfo, Progress} from "../clearhead.js" */
/** @import {Folder} from "./engine.js" */
/** @import {Repository} from "./repositories.js" */
/** @import {Wasm} from "./worker.js" */
import { site } from "../site.js";
import { ClearheadError, formatBytes } from "./errors.js";
import { EngineFolder } from "./folder.js";
import { fromFolder, fromHub, fromSite } from "./repositories.js";
import { Storage } from "./storage.js";

/** @typedef {{source: string | Folder, engine: string, options: {dtype?: Dtype, threads: number}}} OpenRequest */

const BYTES_PER_WEIGHT = { f32: 4, bf16: 2, int8: 1.1, int4: 0.65 };
/** The engine has 2 GiB of addresses, and a run needs some of them. */
const MOST_WEIGHT_BYTES = 1.8e9;
const PROGRESS_MS = 100;

/** @type {(parameters: number, dtype: Dtype) => void} */
function requireRoom(parameters, dtype) {
  const { deviceMemory = Infinity } = /** @type {{deviceMemory?: number}} */ (navigator);
  const room = Math.min(MOST_WEIGHT_BYTES, (deviceMemory * 2 ** 30) / 2);
  const needed = parameters * BYTES_PER_WEIGHT[dtype];
  if (needed <= room) return;
  const fitting = Object.entries(BYTES_PER_WEIGHT).find(([, bytes]) => parameters * bytes <= room);
  throw new ClearheadError(
    "too_large",
    `it needs ${formatBytes(needed)} in ${dtype}, but this tab has room for ${formatBytes(room)}; choose ${fitting ? `${fitting[0]} or ` : ""}a smaller model`,
  );
}

/** @type {(source: string | Folder, dtype: Dtype, notify: (event: string | Progress) => void) => Promise<Repository>} */
async function findRepository(source, dtype, notify) {
  if (typeof source !== "string") return fromFolder(source);
  let reported = -Infinity;
  /** @type {(done: number, total: number) => void} */
  const onProgress = (done, total) => {
    if (done !== total && performance.now() - reported < PROGRESS_MS) return;
    reported = performance.now();
    notify({ task: "download", done, total });
  };
  const storage = new Storage(notify);
  const own = site.models.find(({ name }) => name === source || name.endsWith(`/${source}`));
  if (!own) return fromHub(site.hub, source, storage, onProgress);
  if (!own.rounded || dtype !== "f32") return fromSite(own, storage, onProgress);
  if (own.revision) return fromHub(site.hub, `${own.name}@${own.revision}`, storage, onProgress);
  throw new ClearheadError(
    "unsupported",
    "this site holds only a 16-bit copy of it; choose bf16 or int8",
  );
}

/**
 * Runs `work` until it has found all the files that it looks for.
 * @template Result
 * @param {EngineFolder} folder
 * @param {Repository} repository
 * @param {() => Result} work
 * @returns {Promise<Result>}
 */
async function supplying(folder, repository, work) {
  const { files, exists, fetch } = repository;
  for (;;) {
    const [outcome] = await Promise.allSettled([(async () => folder.use(work))()]);
    // What the engine did after a wrong guess counts for nothing, so such files are not fetched.
    if (exists && folder.unknown.size > 0) {
      await Promise.all(
        [...folder.unknown].map(async (path) => files.set(path, await exists(path))),
      );
    } else if (folder.unfetched.size > 0) {
      for (const path of folder.unfetched) files.set(path, await fetch(path));
    } else if (outcome.status === "rejected") {
      throw outcome.reason;
    } else {
      return outcome.value;
    }
  }
}

/**
 * @param {Wasm} wasm
 * @param {(name: string, request: object) => any} call
 * @param {OpenRequest} request
 * @param {(event: string | Progress) => void} notify
 * @returns {Promise<ModelInfo>}
 */
export async function openModel(wasm, call, { source, options: given }, notify) {
  const options = { ...given, dtype: given.dtype ?? site.dtype };
  const repository = await findRepository(source, options.dtype, notify);
  const { name, revision, files } = repository;
  const folder = new EngineFolder(wasm, name, files, !repository.exists);
  /** @param {string} step */
  const run = (step) => supplying(folder, repository, () => call(step, { folder: name, options }));
  try {
    // The config comes first, so that a model that cannot run is refused before its download.
    const { origin, config } = await run("info");
    // On the Hub an adapter's base is another repository, but the engine sees only this one.
    if (origin.base && typeof source === "string")
      throw new ClearheadError("unsupported", "it is an adapter; merge it into its base first");
    requireRoom(config.parameters, options.dtype);
    if (repository.exists || typeof source !== "string") await run("pull");
    else
      for (const [path, file] of files)
        if (file === true) files.set(path, await repository.fetch(path));
    notify({ task: "load", done: 0, total: 0 });
    const loaded = await run("load");
    await repository.keep();
    return { model: name, revision, ...loaded };
  } catch (error) {
    if (error instanceof ClearheadError && ["bad_file", "io"].includes(error.kind))
      await repository.discard();
    throw error;
  }
}
