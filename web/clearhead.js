// clearhead for any web page. clearhead.d.ts describes it.
/** @import * as Api from "./clearhead.js" */
import { Engine } from "./lib/engine.js";

export { ClearheadError } from "./lib/errors.js";

/** @type {typeof Api.load} */
export async function load(source, options = {}) {
  const engine = await Engine.open(source, options);
  const { model, revision, dtype } = engine.opened;
  /** @type {(name: string, request: object, options?: Api.GenerateOptions) => Promise<any>} */
  const call = async (name, request, { signal, on_text, ...options } = {}) => {
    if (on_text && name !== "generate") throw new TypeError("only generate takes on_text");
    const whole = { ...request, options, streams: Boolean(on_text) };
    return { model, revision, dtype, ...(await engine.call(name, whole, signal, on_text)) };
  };
  return {
    ...engine.opened,
    tokenize: (text, options) => call("tokenize", { text }, options),
    attend: (text, options) => call("attend", { text }, options),
    predict: (text, options) => call("predict", { text }, options),
    generate: (text, options = {}) => {
      const schema = options.json_schema;
      const json_schema = typeof schema === "object" ? JSON.stringify(schema) : schema;
      return call("generate", { text }, { ...options, json_schema });
    },
    embed: (texts, options) =>
      call("embed", { texts: typeof texts === "string" ? [texts] : texts }, options),
    close: () => engine.close(),
  };
}
