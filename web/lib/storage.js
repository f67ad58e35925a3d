// Downloads kept in IndexedDB, which unlike the Cache API also works on a plain http:// site.
// A key is [model's URL, version, path, n]: the piece that starts at byte n or, at −1, what is known of it.

const DATABASE = "clearhead";
const STORE = "downloads";

/** @typedef {(string | number)[]} Key */

/** Every key that starts so. An array sorts after any string or number. @param {Key} start */
const under = (start) => IDBKeyRange.bound(start, [...start, []]);

/** If the browser refuses or has no room, this holds nothing more, and says why once. */
export class Storage {
  /** @type {Promise<IDBDatabase> | undefined} */
  #database;
  #writable = true;

  /** @param {(message: string) => void} warn */
  constructor(warn) {
    this.warn = warn;
  }

  /** @type {<T>(mode: IDBTransactionMode, act: (store: IDBObjectStore) => IDBRequest<T>) => Promise<T | undefined>} */
  async #transact(mode, act) {
    try {
      this.#database ??= new Promise((resolve, reject) => {
        const opening = indexedDB.open(DATABASE, 1);
        opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
        opening.onsuccess = () => resolve(opening.result);
        opening.onerror = () => reject(opening.error);
      });
      const transaction = (await this.#database).transaction(STORE, mode);
      const request = act(transaction.objectStore(STORE));
      return await new Promise((resolve, reject) => {
        transaction.oncomplete = () => resolve(request.result);
        transaction.onabort = () => reject(transaction.error);
      });
    } catch (error) {
      const isFull = /** @type {Error | null} */ (error)?.name === "QuotaExceededError";
      const cause = isFull
        ? "the browser’s storage is full"
        : "the browser lets this page store nothing";
      if (this.#writable) this.warn(`${cause}, so the model will be downloaded again next time`);
      this.#writable = false;
    }
  }

  /** @param {Key} key */
  get(key) {
    return this.#transact("readonly", (store) => store.get(key));
  }

  /** @param {Key} start */
  async all(start) {
    return (await this.#transact("readonly", (store) => store.getAll(under(start)))) ?? [];
  }

  /** Says whether it was stored. @param {Key} key @param {unknown} value */
  async put(key, value) {
    return (
      this.#writable && Boolean(await this.#transact("readwrite", (store) => store.put(value, key)))
    );
  }

  /** Every other version of that model. @param {Key} key */
  async removeOthers([id, version]) {
    await this.#transact("readwrite", (store) => {
      store.delete(IDBKeyRange.bound([id], [id, version], true, true));
      return store.delete(IDBKeyRange.bound([id, version, []], [id, []]));
    });
  }

  /** @param {Key} start */
  async remove(start) {
    await this.#transact("readwrite", (store) => store.delete(under(start)));
  }
}
