// Place the rows' marks. Left to right is always earlier to later, but time in which nothing happened takes no room.

import { dayOf, hoursBetween } from "./dates.js";
import { byTime } from "./rows.js";

const NARROW_BELOW = 700;
// On a narrow map, a storyline's title stands above its ribbon instead of beside it.
const WIDE = { narrow: false, head: 330, rowHeight: 60, lane: 38, tail: 150 };
const NARROW = { narrow: true, head: 0, rowHeight: 96, lane: 72, tail: 40 };

const TURN_WIDTH = 22;
const ROW_CHANGE = 5;
const DAY_MARGIN = 9;
const NARROWEST_DAY = 54;
const MOST_STRETCH = 3;
const CHARACTER_WIDTH = 6.1;
const CAPTION_WIDTH = { least: 90, most: 250 };
const SWAY = 5;
const SWAY_GAP = 130;
const HUES = [262, 185, 330, 38, 225, 150, 295, 5];

export const FORK_RUN = 58;
export const RUN_GAP = 70;

/** Give each mark its centre (`x`, `y`) and `width`, in pixels from the top left corner of the lanes. */
export function layOut(rows, mapWidth, isSearch) {
  const metrics = mapWidth < NARROW_BELOW ? NARROW : WIDE;
  const marks = rows.flatMap((row) => row.marks).sort(byTime);
  const byTurn = new Map();
  for (const mark of marks) for (const node of mark.folded ?? [mark.node]) byTurn.set(node.id, mark);
  for (const row of rows) row.origin = row.parent && originOf(row, byTurn);

  const days = placeInTime(marks);
  const used = days.at(-1)?.right ?? 1;
  const stretch = Math.min(MOST_STRETCH, Math.max(1, (mapWidth - metrics.head - metrics.tail - DAY_MARGIN * 2) / used));
  for (const mark of marks) mark.x *= stretch;
  for (const day of days) Object.assign(day, { left: day.left * stretch, right: day.right * stretch });
  for (const row of rows) {
    row.hue = hueOf(row.storyline.id);
    placeInLane(row, row.index * metrics.rowHeight + metrics.lane);
    if (!metrics.narrow) chooseCaptions(row, used * stretch + metrics.tail, isSearch);
  }
  const size = { width: used * stretch + metrics.tail, height: rows.length * metrics.rowHeight };
  return { ...metrics, ...size, rows, days, byTurn };
}

/** The mark that a fork leaves from. There is none when the filter hides its turn. */
function originOf(row, byTurn) {
  const mark = byTurn.get(row.storyline.fork_from);
  return mark?.row === row.parent ? mark : undefined;
}

function placeInTime(marks) {
  const days = [];
  const rowEnds = new Map();
  let x = 0;
  for (const mark of marks) {
    let day = days.at(-1);
    if (!day || dayOf(day.when) !== dayOf(mark.when)) {
      const when = `${dayOf(mark.when)}T00:00`;
      const left = day?.right ?? 0;
      days.push((day = { when, left, right: left + NARROWEST_DAY, afterGap: day && hoursBetween(day.when, when) > 24 }));
      x = left + DAY_MARGIN;
    }
    mark.width = mark.folded ? mark.label.length * CHARACTER_WIDTH + 38 : TURN_WIDTH;
    const left = Math.max(x, rowEnds.get(mark.row) ?? (mark.row.origin?.x ?? -Infinity) + FORK_RUN - TURN_WIDTH / 2);
    mark.x = left + mark.width / 2;
    rowEnds.set(mark.row, left + mark.width);
    x = left + ROW_CHANGE;
    day.right = Math.max(day.right, left + mark.width + DAY_MARGIN);
  }
  return days;
}

/** After a long rest, a burst of work sits a little above or below the last, which curves the ribbon. */
function placeInLane(row, lane) {
  let sway = SWAY;
  row.marks.forEach((mark, place) => {
    mark.place = place;
    mark.startsRun = !place || mark.x - row.marks[place - 1].x > RUN_GAP;
    if (place && mark.x - row.marks[place - 1].x > SWAY_GAP) sway = -sway;
    mark.y = lane + sway;
  });
}

/** Spell out as many turns as there is room for: decisions first, then the start of each burst, or any match. */
function chooseCaptions(row, width, isSearch) {
  const turns = row.marks.filter((mark) => mark.node);
  const captioned = [];
  for (const mark of turns) {
    const isDecision = mark.node.type === "decision";
    if (!isDecision && !mark.startsRun && !isSearch) continue;
    const last = captioned.at(-1);
    if (last && mark.x - last.x < CAPTION_WIDTH.most * 0.7) {
      if (!isDecision || last.node.type === "decision") continue;
      captioned.pop();
    }
    captioned.push(mark);
  }
  captioned.forEach((mark, place) => {
    // Where the ribbon rises, it would run into the words.
    const rise = row.marks.find((other) => other.x > mark.x && other.y < mark.y);
    const riseStart = rise ? rise.x - rise.width / 2 - TURN_WIDTH / 2 : Infinity;
    const room = Math.min(captioned[place + 1]?.x ?? width, riseStart) - mark.x - 12;
    if (room >= CAPTION_WIDTH.least) mark.captionWidth = Math.min(room, CAPTION_WIDTH.most);
  });
}

/** By id, so that a storyline keeps its colour whatever else is shown. */
function hueOf(id) {
  return HUES[[...id].reduce((hash, character) => (hash * 31 + character.codePointAt(0)) % 9973, 0) % HUES.length];
}
