/**
 * Loads a model into a worker of its own.
 * @param source NAME or NAME@REVISION, from this site if it holds it and else from the Hub; or a
 *   folder's files, as `<input type="file" webkitdirectory>` gives them.
 */
export function load(source: string | Iterable<File>, options?: LoadOptions): Promise<Model>;

export type Dtype = "f32" | "bf16" | "int8" | "int4";
/** Text, or token ids. */
export type Input = string | number[];

export interface LoadOptions {
  /** The default is the site's, which is bf16 unless `scripts/site` was given another. */
  dtype?: Dtype;
  /** Speculative decoding. It changes the speed, and never the output. */
  draft?: "lookup" | "none";
  /** More than 1 needs a cross-origin isolated page. */
  threads?: number;
  /** Put the beginning-of-sequence token before every text. */
  bos?: boolean;
  progress?: (progress: Progress) => void;
  /** Told if the download cannot be kept for the next visit. */
  on_warning?: (message: string) => void;
  /** Stops loading. What has been downloaded is kept. */
  signal?: AbortSignal;
}

export interface Progress {
  task: "download" | "load";
  /** In bytes. `total` is 0 if it is not known. */
  done: number;
  total: number;
}

/** What every failure rejects with, but for an aborted call. */
export class ClearheadError extends Error {
  kind:
    | "invalid_argument"
    | "not_found"
    | "bad_file"
    | "unsupported"
    | "too_large"
    | "io"
    | "network";
}

export interface Origin {
  model: string;
  /** The commit on the Hub; null for a folder. */
  revision: string | null;
  dtype: Dtype;
}

export interface ModelInfo extends Origin {
  kernels: "simd128" | "simd128_relaxed";
  threads: number;
  config: {
    family: string;
    kind: "decoder" | "encoder" | "encoder-decoder";
    output: "next-token" | "masked-token" | "labels" | "token-labels" | "answer-span" | "vectors";
    layers: number;
    heads: number;
    kv_heads: number;
    head_dim: number;
    width: number;
    mlp_width: number;
    vocab: number;
    context: number;
    parameters: number;
    encoder_layers: number;
    encoder_heads: number;
    experts: number;
    experts_per_token: number;
    expert_width: number;
    dtype: Dtype;
    bytes: number;
    labels: string[];
  };
}

/** Calls run one at a time, in order. Options have the names of the Python keywords. */
export interface Model extends ModelInfo {
  tokenize(text: Input, options?: TokenizeOptions): Promise<Tokens>;
  attend(text: Input, options?: AttendOptions): Promise<Attention>;
  predict(text: Input, options?: PredictOptions): Promise<Predictions>;
  generate(text: Input, options?: GenerateOptions): Promise<Generation>;
  embed(
    texts: string | Input[],
    options?: EmbedOptions & { tokens?: false },
  ): Promise<Embeddings<number[]>>;
  embed(
    texts: string | Input[],
    options: EmbedOptions & { tokens: true },
  ): Promise<Embeddings<number[][]>>;
  /** Frees the model's memory. */
  close(): void;
}

/** A hook point such as "blocks.9.attn.hook_z", or a part of it. */
export interface Hook {
  hook: string;
  heads?: number[];
  positions?: number[];
  /** Along the last axis, such as neurons. */
  indices?: number[];
}
export type NestedNumbers = number | NestedNumbers[];
export type Edit = Hook &
  ({ op: "zero" } | { op: "replace" | "add" | "scale" | "project_out"; value: NestedNumbers });

export interface RunOptions {
  /** Cut a text that is too long, instead of refusing it. */
  truncate?: boolean;
  edits?: Edit[];
  signal?: AbortSignal;
}

export interface TokenizeOptions {
  /** False leaves out the tokens that the tokenizer adds. */
  special?: boolean;
  signal?: AbortSignal;
}

export interface Tokens extends Origin {
  ids: number[];
  tokens: string[];
  pieces: string[];
  /** In Unicode code points, so they index `[...text]`. */
  offsets: [number, number][];
  /** Only if ids were given. */
  text?: string;
}

export type AttentionKind = "encoder" | "decoder" | "cross";

export interface AttendOptions extends RunOptions {
  pair?: string;
  token?: string;
  position?: number;
  to?: string;
  layer?: number | number[];
  head?: number | number[];
  kind?: AttentionKind;
  target?: Input;
  /** False leaves `weights` empty. They grow as the square of the text's length. */
  weights?: boolean;
}

export interface Attention extends Origin {
  kind: AttentionKind;
  ids: number[];
  tokens: string[];
  key_ids: number[];
  key_tokens: string[];
  layers: number[];
  heads: number[];
  /** [layer][head][query][key] */
  weights: number[][][][];
  targets: number[];
  focus: {
    positions: number[];
    heads: { layer: number; head: number; weight: number; query: number; key: number }[];
  }[];
  /** Tokens that `truncate` cut. */
  dropped: number;
}

export interface PredictOptions extends RunOptions {
  top?: number;
  position?: number | number[];
  target?: Input;
}

export interface Predictions extends Origin {
  predictions: { position: number; candidates: { id: number; token: string; prob: number }[] }[];
  dropped: number;
}

export interface GenerateOptions extends RunOptions {
  max_tokens?: number;
  min_tokens?: number;
  temperature?: number;
  top_k?: number;
  top_p?: number;
  min_p?: number;
  seed?: number;
  beams?: number;
  length_penalty?: number;
  repetition_penalty?: number;
  presence_penalty?: number;
  frequency_penalty?: number;
  logit_bias?: Record<number, number>;
  no_repeat_ngram?: number;
  stop?: string | string[];
  /** A JSON Schema. The new text is then one JSON value that fits it. */
  json_schema?: object | string;
  show_special?: boolean;
  ignore_eos?: boolean;
  slide?: boolean;
  keep?: string | (string | Hook)[];
  /** Gets each piece of text as it is written. */
  on_text?: (text: string) => void;
}

export interface Generation extends Origin {
  text: string;
  ids: number[];
  tokens: string[];
  logprobs: number[];
  finish_reason: "stop" | "length";
  /** Null if it was greedy. */
  seed: number | null;
  prompt_tokens: number;
  cached_tokens: number;
  drafted: number;
  accepted: number;
  dropped: number;
  kept: Record<string, NestedNumbers>;
}

export interface EmbedOptions extends RunOptions {
  normalize?: boolean;
  layer?: number | "embed";
  prompt_name?: string;
  prompt?: string;
}

export interface Embeddings<Each> extends Origin {
  /** For each text, its vector or, with `tokens`, one for each token. */
  embeddings: Each[];
  tokens?: string[][];
  /** How many texts were longer than `limit`. */
  cut: number;
  limit: number;
}
