// Times are local and carry no zone. Reading them as UTC shows them as written, wherever the map is opened.

const MONTHS = "January February March April May June July August September October November December".split(" ");
const WEEKDAYS = "Sun Mon Tue Wed Thu Fri Sat".split(" ");

export const dayOf = (when) => when.slice(0, 10);
export const hoursBetween = (earlier, later) => (instant(later) - instant(earlier)) / 3_600_000;
export const weekday = (when) => WEEKDAYS[instant(when).getUTCDay()];
export const shortDate = (when) => `${dayNumber(when)} ${monthName(when).slice(0, 3)}`;
export const monthAndYear = (when) => `${monthName(when)} ${year(when)}`;
export const fullTime = (when) => `${weekday(when)} ${shortDate(when)} ${year(when)}, ${when.slice(11, 16)}`;

/** "3 Mar", "3–5 Mar", "27 Feb – 5 Mar" or "30 Dec 2025 – 2 Jan 2026". */
export function dateRange(first, last) {
  if (dayOf(first) === dayOf(last)) return shortDate(first);
  if (year(first) !== year(last)) return `${shortDate(first)} ${year(first)} – ${shortDate(last)} ${year(last)}`;
  if (monthName(first) !== monthName(last)) return `${shortDate(first)} – ${shortDate(last)}`;
  return `${dayNumber(first)}–${shortDate(last)}`;
}

const instant = (when) => new Date(`${when}Z`);
const year = (when) => when.slice(0, 4);
const monthName = (when) => MONTHS[when.slice(5, 7) - 1];
const dayNumber = (when) => Number(when.slice(8, 10));
