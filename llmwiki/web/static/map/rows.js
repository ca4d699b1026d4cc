// Decide what the map shows: which storylines, in what order, and which of their turns are folded.

import { counted } from "../dom.js";
import { dateRange, dayOf, hoursBetween } from "./dates.js";

const LONG_STORYLINE = 10;
const RECENT_TURNS = 5;
const SMALLEST_FOLD = 3;
const USUAL_FOLD = 6;
const FOLDS_PER_ROW = 5;
const PAUSE_HOURS = 3;

export const byTime = (a, b) => (a.when < b.when ? -1 : a.when > b.when ? 1 : 0);

/**
 * One row for each storyline of which `shownOf(storyline)` gives turns. A row's `marks` are its turns and folds.
 *
 * `isOpen(node)` keeps the fold around a node open. `ranks` remembers each family's place from call to call, so
 * that rows do not trade places under a reader's eyes.
 */
export function buildRows(storylines, shownOf, isOpen, ranks) {
  const rows = storylines
    .map((storyline) => ({ storyline, nodes: shownOf(storyline).sort(byTime), children: [] }))
    .filter((row) => row.nodes.length);
  const forkPoints = new Set(rows.map((row) => row.storyline.fork_from));
  return inFamilyOrder(rows, ranks).map((row, index) =>
    Object.assign(row, { index, marks: marksOf(row, forkPoints, isOpen) }),
  );
}

/** The turns of a storyline that the filter lets through. */
export function passing(storyline, { project, from, to, found }) {
  if (project && storyline.project !== project) return [];
  return storyline.nodes.filter(({ id, when }) => dayOf(when) >= from && (!to || dayOf(when) <= to) && (!found || found.has(id)));
}

/** The most recently active family first, with each fork under its parent. */
function inFamilyOrder(rows, ranks) {
  const byId = new Map(rows.map((row) => [row.storyline.id, row]));
  for (const row of rows) {
    row.parent = byId.get(row.storyline.parent);
    row.parent?.children.push(row);
  }
  const families = rows.filter((row) => !row.parent).map(familyOf);
  const rank = (family) => ranks.get(family[0].storyline.id);
  for (const family of families) {
    if (!rank(family)) ranks.set(family[0].storyline.id, family.map((row) => row.nodes.at(-1)).sort(byTime).at(-1));
  }
  return families.sort((a, b) => byTime(rank(b), rank(a))).flat();
}

function familyOf(root) {
  const family = [];
  for (const waiting = [root]; waiting.length; ) {
    const row = waiting.pop();
    row.depth = row.parent ? row.parent.depth + 1 : 0;
    family.push(row);
    // The latest fork comes off the stack first and sits nearest its parent, so that branches seldom cross.
    waiting.push(...row.children.sort((a, b) => byTime(a.nodes[0], b.nodes[0])));
  }
  return family;
}

function marksOf(row, forkPoints, isOpen) {
  const turn = (node) => ({ row, id: node.id, when: node.when, node });
  if (row.nodes.length <= LONG_STORYLINE) return row.nodes.map(turn);
  const parts = stretches(row.nodes, forkPoints);
  row.foldable = parts.some((nodes) => nodes.length >= SMALLEST_FOLD);
  return parts.flatMap((nodes) => {
    if (nodes.length < SMALLEST_FOLD || nodes.some(isOpen)) return nodes.map(turn);
    const label = `${counted(nodes.length, "turn")} · ${dateRange(nodes[0].when, nodes.at(-1).when)}`;
    return { row, id: nodes[0].id, when: nodes[0].when, folded: nodes, label };
  });
}

/** Cut at natural breaks. The opening turn, the latest ones and those where a fork starts each stand alone. */
function stretches(nodes, forkPoints) {
  const breaksAt = (place) =>
    nodes[place].session !== nodes[place - 1].session ||
    hoursBetween(nodes[place - 1].when, nodes[place].when) >= PAUSE_HOURS;
  const earliest = nodes.length - RECENT_TURNS;
  const recent = earliest + Math.max(0, nodes.slice(earliest, -1).findIndex((_, step) => breaksAt(earliest + step)));
  const standsAlone = (place) => place === 0 || place >= recent || forkPoints.has(nodes[place].id);
  const size = Math.max(USUAL_FOLD, nodes.length / FOLDS_PER_ROW);
  const parts = [];
  nodes.forEach((node, place) => {
    const isFull = parts.at(-1)?.length >= size && recent - place >= SMALLEST_FOLD && breaksAt(place);
    if (standsAlone(place) || standsAlone(place - 1) || isFull) parts.push([]);
    parts.at(-1).push(node);
  });
  return parts;
}
