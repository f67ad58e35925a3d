// What this site holds. scripts/site writes its own in place of this one.

/** @type {import("./lib/repositories.js").Site} */
export const site = { dtype: "bf16", hub: "https://huggingface.co", models: [] };
