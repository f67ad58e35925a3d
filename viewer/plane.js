// Laying vectors on a plane from their cosines alone, by classical multidimensional scaling.
import { range } from "viewer/arrays.js";

/** @typedef {[number, number]} Point */

/** @param {number[]} numbers */
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

/**
 * The largest eigenvalue's vector, as long as that value's root, by power iteration. It is then
 * taken out of `gram`, so that a second call gives the next.
 * @param {number[][]} gram
 */
function takeMainAxis(gram) {
  let axis = gram.map((_, i) => Math.sin(1 + i * i));
  let value = 0;
  for (let round = 0; round < 500; round++) {
    const next = gram.map((row) => sum(row.map((entry, j) => entry * axis[j])));
    value = Math.hypot(...next);
    axis = next.map((entry) => entry / (value || 1));
  }
  for (const i of range(gram.length))
    gram[i] = gram[i].map((entry, j) => entry - value * axis[i] * axis[j]);
  return axis.map((entry) => entry * Math.sqrt(value));
}

/** Points around the origin, as far apart as unit vectors with these cosines. @type {(cosines: number[][]) => Point[]} */
function flatten(cosines) {
  const means = cosines.map((row) => sum(row) / row.length);
  const mean = sum(means) / means.length;
  const gram = cosines.map((row, i) => row.map((cosine, j) => cosine - means[i] - means[j] + mean));
  const [xs, ys] = [takeMainAxis(gram), takeMainAxis(gram)];
  return xs.map((x, i) => [x, ys[i]]);
}

/** Turns and mirrors `points` to lie closest to `guide`. @type {(points: Point[], guide: Point[]) => Point[]} */
function align(points, guide) {
  const fits = [1, -1].map((mirror) => {
    const along = sum(points.map(([x, y], i) => x * guide[i][0] + mirror * y * guide[i][1]));
    const across = sum(points.map(([x, y], i) => x * guide[i][1] - mirror * y * guide[i][0]));
    return { mirror, angle: Math.atan2(across, along), closeness: Math.hypot(along, across) };
  });
  const { mirror, angle } = fits[fits[0].closeness >= fits[1].closeness ? 0 : 1];
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  return points.map(([x, y]) => [cos * x - sin * mirror * y, sin * x + cos * mirror * y]);
}

/**
 * A picture for each layer, each rotated to follow its neighbour so that the points seem to travel.
 * @param {number[][][]} cosines By layer.
 */
export function layOut(cosines) {
  const layers = cosines.map(flatten);
  for (let layer = layers.length - 2; layer >= 0; layer--)
    layers[layer] = align(layers[layer], layers[layer + 1]);
  return layers;
}
