/** @import * as Api from "../clearhead.js" */

export class ClearheadError extends Error {
  /** @override */
  name = "ClearheadError";

  /**
   * @param {Api.ClearheadError["kind"]} kind
   * @param {string} message
   */
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

/** As in "548 MB". @param {number} bytes */
export const formatBytes = (bytes) =>
  bytes < 1e9
    ? `${(bytes / 1e6).toFixed(bytes < 1e7 ? 1 : 0)} MB`
    : `${(bytes / 1e9).toFixed(1)} GB`;
