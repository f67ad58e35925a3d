// Tables of numbers, row after row. NaN is a cell with nothing to show.
/** @import {Answers, Packed, Stack} from "viewer/answers.js" */

const LARGEST_CODE = 32767;

/** @param {string} text */
function fromBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes.buffer;
}

/**
 * Reads either packing of src/fronts/view/answer.h.
 * @param {Packed | Float32Array} packed
 * @returns {Float32Array}
 */
export function unpack(packed) {
  if (packed instanceof Float32Array) return packed;
  if ("f32" in packed) return new Float32Array(fromBase64(packed.f32));
  return Float32Array.from(new Int16Array(fromBase64(packed.roots)), (code) =>
    code < -LARGEST_CODE ? NaN : Math.sign(code) * (code / LARGEST_CODE) ** 2 * packed.largest,
  );
}

/**
 * A head's [query, key] weights, with NaN where the mask is.
 * @param {Answers["pattern"]} pattern
 * @param {Stack} stack
 */
export function unpackPattern(pattern, stack) {
  const weights = unpack(pattern.weights);
  if (!pattern.triangle) return weights;
  const size = stack.keys.length;
  const square = new Float32Array(size * size).fill(NaN);
  for (let query = 0, at = 0; query < size; at += ++query) {
    square.set(weights.subarray(at, at + query + 1), query * size);
  }
  return square;
}

/**
 * Each cell of the smaller table is the strongest of those that it covers, so a thin line survives.
 * @param {ArrayLike<number>} values
 * @param {[number, number]} from Rows and columns.
 * @param {[number, number]} to No larger.
 */
export function shrink(values, [rows, cols], [newRows, newCols]) {
  const small = new Float32Array(newRows * newCols).fill(NaN);
  /** @type {(index: number, count: number, newCount: number) => number} */
  const cellOf = (index, count, newCount) => Math.ceil(((index + 1) * newCount) / count) - 1;
  const newCol = Int32Array.from({ length: cols }, (_, col) => cellOf(col, cols, newCols));
  for (let row = 0; row < rows; row++) {
    const first = cellOf(row, rows, newRows) * newCols;
    for (let col = 0; col < cols; col++) {
      const value = values[row * cols + col];
      const at = first + newCol[col];
      if (!Number.isNaN(value) && !(Math.abs(small[at]) >= Math.abs(value))) small[at] = value;
    }
  }
  return small;
}

/**
 * The size that this share of the numbers stay within. Models have a few huge activations, which
 * would wash out a scale that reached them.
 * @param {ArrayLike<number>[]} arrays
 */
export function usualSize(arrays, share = 0.98) {
  const sizes = Float32Array.from(arrays.flatMap((array) => Array.from(array, Math.abs)));
  const sorted = sizes.filter(Number.isFinite).sort();
  return sorted[Math.round(share * (sorted.length - 1))] || sorted.at(-1) || 1;
}

/** @param {number} count */
export const range = (count) => Array.from({ length: count }, (_, index) => index);

/** @type {(value: number, least: number, most: number) => number} */
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
