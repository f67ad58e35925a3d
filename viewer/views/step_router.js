// A mixture of experts' router: which experts each token goes to, and with what weights.
/** @import {TokenTrace} from "viewer/trace.js" */
/** @import {Step} from "viewer/views/steps.js" */
import { range, unpack } from "viewer/arrays.js";
import { shareScale } from "viewer/colour.js";
import { heatMap } from "viewer/heatmap.js";
import { exact, quoted, shown } from "viewer/text.js";

/** The followed token's weight for every expert, and the experts that it goes to. @param {TokenTrace} trace */
export function ownRouting({ focus, block }) {
  const first = focus.query * block.experts;
  const weights = unpack(block.routing).subarray(first, first + block.experts);
  return { weights, chosen: range(block.experts).filter((expert) => weights[expert] !== 0) };
}

/** @type {(trace: TokenTrace) => Step} */
export function routerStep(trace) {
  const { focus, block } = trace;
  const { chosen } = ownRouting(trace);
  const routing = unpack(block.routing);
  /** @type {(row: number, expert: number) => string} */
  const describe = (row, expert) => {
    const weight = routing[row * block.experts + expert];
    return `${quoted(focus.queries[row])} (${row}) → expert ${expert}\n${weight ? `weight ${exact(weight)}` : "not chosen"}`;
  };
  return {
    name: "router",
    title: "Choose the experts",
    note: `This layer has ${block.experts} MLPs, called experts. A small matrix, the router, scores them for each token, and only the best run. This token goes to ${chosen.length === 1 ? "expert" : "experts"} ${chosen.join(", ")}.`,
    draw: (width) =>
      heatMap(
        {
          name: "router",
          rows: { title: "token", labels: focus.queries.map(shown), tokens: true },
          cols: { title: "expert", labels: range(block.experts).map(String) },
          values: routing.map((weight) => weight || NaN),
          scale: shareScale("the expert’s weight"),
          describe,
          marked: [focus.query, chosen[0] ?? 0],
        },
        width,
      ),
  };
}
