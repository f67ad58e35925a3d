// Reads a folder that is dropped on the page. Only its files' names are read at this point.
/** @import {Folder} from "../lib/engine.js" */

/** @type {(folder: FileSystemDirectoryEntry) => Promise<FileSystemEntry[]>} */
async function entriesOf(folder) {
  const reader = folder.createReader();
  const all = [];
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (some.length === 0) return all;
    all.push(...some);
  }
}

/** @type {(entries: FileSystemEntry[], prefix: string, files: Folder["files"]) => Promise<void>} */
async function collect(entries, prefix, files) {
  for (const entry of entries.filter(({ name }) => !name.startsWith("."))) {
    if (entry.isDirectory) {
      const inside = await entriesOf(/** @type {FileSystemDirectoryEntry} */ (entry));
      await collect(inside, `${prefix}${entry.name}/`, files);
    } else {
      const file = /** @type {FileSystemFileEntry} */ (entry);
      files.set(
        prefix + entry.name,
        await new Promise((resolve, reject) => file.file(resolve, reject)),
      );
    }
  }
}

/** One folder, or the files that were in one. @type {(dropped: DataTransfer) => Promise<Folder>} */
export async function droppedFolder(dropped) {
  const entries = [...dropped.items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  const whole = entries.length === 1 && entries[0].isDirectory;
  const folder = { name: whole ? entries[0].name : "folder", files: new Map() };
  const inside = whole
    ? await entriesOf(/** @type {FileSystemDirectoryEntry} */ (entries[0]))
    : entries;
  await collect(inside, "", folder.files);
  return folder;
}
