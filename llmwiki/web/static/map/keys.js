// Where a key takes the cursor.

const PAGE_ROWS = 10;

/** The mark that `key` leads to from `mark`, or undefined for a key that does not move. */
export function markAfterKey(key, mark, rows) {
  const { marks, index } = mark.row;
  const along = { ArrowLeft: mark.place - 1, ArrowRight: mark.place + 1, Home: 0, End: marks.length - 1 }[key];
  if (along !== undefined) return marks[along] ?? mark;
  const across = { ArrowUp: -1, ArrowDown: 1, PageUp: -PAGE_ROWS, PageDown: PAGE_ROWS }[key];
  if (across === undefined) return undefined;
  const row = rows[index + across] ?? rows.at(across < 0 ? 0 : -1);
  const distance = (other) => Math.abs(other.x - mark.x);
  return row.marks.reduce((nearest, other) => (distance(other) < distance(nearest) ? other : nearest));
}
