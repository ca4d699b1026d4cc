// The map's vocabulary: a shape for each type of turn, a badge for each status, and the ribbons' outlines.

import { html, svg } from "../dom.js";
import { FORK_RUN, RUN_GAP } from "./layout.js";

export const SHAPES = {
  question: "M0-5.6a5.6 5.6 0 1 0 0 11.2 5.6 5.6 0 1 0 0-11.2Z",
  decision: "M0-7.4 7.4 0 0 7.4-7.4 0Z",
  feature: "M-3.6-5.2h7.2q1.6 0 1.6 1.6v7.2q0 1.6-1.6 1.6h-7.2q-1.6 0-1.6-1.6v-7.2q0-1.6 1.6-1.6Z",
  bugfix: "M0-6.8 6.9 5.2H-6.9Z",
  refactor: "M-2.2-6.4h4.4v4.2h4.2v4.4H2.2v4.2h-4.4V2.2h-4.2v-4.4h4.2Z",
  research: "M0-7.2 2.3-2.7 7.3-1.9 3.7 1.7 4.5 6.6 0 4.3-4.5 6.6-3.7 1.7-7.3-1.9-2.3-2.7Z",
};

const TONES = { "in progress": "info", blocked: "danger", completed: "success" };
const THICK = 12;
const THIN = 2;
const TAPER = 46;

export function shape(type) {
  const attributes = { viewBox: "-10 -10 20 20", "data-type": type, "aria-hidden": "true" };
  return svg("svg.map-shape", attributes, svg("path", { d: SHAPES[type] }));
}

export function statusBadge(status) {
  return html("span.badge", { "data-tone": TONES[status] }, status);
}

/** A band through the marks that swells where work happened and thins while the storyline rested. */
export function ribbonPath(marks, origin) {
  const points = [];
  for (const { x, y, width } of marks) {
    const reach = width / 2 - THICK + 1;
    const last = points.at(-1);
    const gap = last ? x - reach - last.x : 0;
    if (gap > RUN_GAP) {
      const taper = Math.min(TAPER, gap / 2);
      const level = (share) => last.y + (y - last.y) * share;
      const bend = gap > TAPER * 3 ? 0 : 0.5;
      points.push({ x: last.x + taper, y: level(bend), half: THIN });
      points.push({ x: x - reach - taper, y: level(1 - bend), half: THIN });
    }
    points.push({ x: x - reach, y, half: THICK }, { x: x + reach, y, half: THICK });
  }
  if (origin) points.unshift({ x: Math.max(origin.x + FORK_RUN / 2, points[0].x - TAPER), y: points[0].y, half: THIN });
  const cap = ({ x, y, half }, side) => `A${half} ${half} 0 0 1 ${x} ${y + side * half}`;
  const [first, last] = [points[0], points.at(-1)];
  const back = [...points].reverse();
  return `M${first.x} ${first.y - first.half}${edge(points, -1)}${cap(last, 1)}${edge(back, 1)}${cap(first, -1)}Z`;
}

/** The line that drops from a parent's turn and runs into the fork's first mark. */
export function branchPath(from, to) {
  const turn = from.x + FORK_RUN / 2;
  const drop = Math.max(from.y, to.y - FORK_RUN);
  return `M${from.x} ${from.y}V${drop}C${from.x} ${to.y - 12} ${from.x + 8} ${to.y} ${turn} ${to.y}H${to.x}`;
}

function edge(points, side) {
  const height = (point) => point.y + side * point.half;
  const curve = (to, place) => {
    const middle = (points[place].x + to.x) / 2;
    return `C${middle} ${height(points[place])} ${middle} ${height(to)} ${to.x} ${height(to)}`;
  };
  return points.slice(1).map(curve).join("");
}
