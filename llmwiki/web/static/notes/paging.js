// Long lists, a page at a time.

import { number } from "../app/parts.js";
import { html } from "../dom.js";

const PAGE = 200;

/** A list's last entry. `onMore` replaces it, and the first new entry then takes the focus. */
export function moreEntry(shown, total, onMore) {
  async function onclick() {
    const list = entry.parentElement;
    const position = [...list.children].indexOf(entry);
    await onMore(entry);
    list.children[position]?.querySelector("a, summary")?.focus();
  }

  const button = html("button.button", { onclick }, "Show more");
  const entry = html("li.notes-more", {}, html("span", {}, `${number(shown)} of ${total}`), button);
  return entry;
}

/** The entries of `items`, at least `least` of them. `onGrown` is told how many are shown after each further page. */
export function paged(items, entryOf, least = 0, onGrown = undefined, start = 0) {
  const end = Math.max(start + PAGE, Math.ceil(least / PAGE) * PAGE);
  const onMore = (entry) => {
    entry.replaceWith(...paged(items, entryOf, 0, onGrown, end));
    onGrown?.(end + PAGE);
  };
  const more = end < items.length ? [moreEntry(end, number(items.length), onMore)] : [];
  return [...items.slice(start, end).map(entryOf), ...more];
}
