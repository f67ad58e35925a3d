// A model's files as the engine sees them: a folder in Emscripten's file system.
//
// The engine reads at once, and a download takes time. So a file that is not here yet fails to open,
// the folder notes what was asked for, and the caller fetches that and runs the engine again. The
// engine thus decides which files are needed, as it does on every other front.
/** @import {Wasm} from "./worker.js" */

const ENOENT = 44;
const EIO = 29;
/** The engine reads 32 kB at a time, and each read of a Blob is a message to another process. */
const WINDOW_BYTES = 2 << 20;

export class EngineFolder {
  /** @type {Set<string>} Paths that the engine looked for, and that may or may not exist. */
  unknown = new Set();
  /** @type {Set<string>} Files that it opened, and that exist but are not here. */
  unfetched = new Set();
  /** @type {{blob?: Blob, start: number, bytes: Uint8Array}} */
  #window = { start: 0, bytes: new Uint8Array() };

  /**
   * @param {Wasm} wasm
   * @param {string} path Relative, as the engine's messages give it for the model's name.
   * @param {Map<string, Blob | boolean>} files A file, or else whether it exists.
   * @param {boolean} listed Whether a path that `files` lacks is known not to exist.
   */
  constructor(wasm, path, files, listed) {
    this.wasm = wasm;
    this.path = path;
    this.files = files;
    const { FS, WORKERFS } = wasm;
    FS.mkdir("/models");
    FS.chdir("/models");
    FS.mkdirTree(`/models/${path}`);
    WORKERFS.node_ops.lookup = (/** @type {object} */ parent, /** @type {string} */ name) => {
      const found = FS.getPath(parent).slice(`/models/${path}/`.length);
      // Every file of a model has an extension, so any other name is a subfolder.
      if (!listed && !name.includes("."))
        return WORKERFS.createNode(parent, name, WORKERFS.DIR_MODE);
      const file = found ? `${found}/${name}` : name;
      if (!listed && !this.files.has(file) && !name.startsWith(".")) this.unknown.add(file);
      throw new FS.ErrnoError(ENOENT);
    };
    WORKERFS.stream_ops.open = (/** @type {any} */ { node }) => {
      if (node.contents.unfetched === undefined) return;
      this.unfetched.add(node.contents.unfetched);
      throw new FS.ErrnoError(EIO);
    };
    WORKERFS.stream_ops.read = this.#read.bind(this);
  }

  /**
   * Runs `work` with the folder in place.
   * @template Result
   * @param {() => Result} work
   */
  use(work) {
    const { FS, WORKERFS } = this.wasm;
    this.unknown.clear();
    this.unfetched.clear();
    const blobs = [...this.files]
      .filter(([, file]) => file)
      .map(([name, file]) => ({ name, data: file === true ? { size: 0, unfetched: name } : file }));
    FS.mount(WORKERFS, { blobs }, this.path);
    try {
      return work();
    } finally {
      FS.unmount(this.path);
      this.#window = { start: 0, bytes: new Uint8Array() };
    }
  }

  /** @type {(stream: {node: {contents: Blob}}, heap: Int8Array, at: number, length: number, position: number) => number} */
  #read({ node: { contents: blob } }, heap, at, length, position) {
    let { blob: held, start, bytes } = this.#window;
    if (held !== blob || position < start || position >= start + bytes.length) {
      const isSequential = held === blob && position === start + bytes.length;
      start = position;
      try {
        bytes = new Uint8Array(
          this.wasm.WORKERFS.reader.readAsArrayBuffer(
            blob.slice(start, start + (isSequential ? WINDOW_BYTES : length)),
          ),
        );
      } catch {
        throw new this.wasm.FS.ErrnoError(EIO);
      }
      this.#window = { blob, start, bytes };
    }
    const part = bytes.subarray(position - start, position - start + length);
    heap.set(part, at);
    return part.length;
  }
}
