// Places inside a note: the address of a passage, and the elements that an address means.

import { passageAddress } from "../app/parts.js";

const QUOTED_LETTERS = 40;
const BLOCKS = "p, li, pre, tr, h1, h2, h3, h4, h5, h6, div";

const words = (text) => text.normalize().toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

/** A passage is named by its first and last letters, which markup and line breaks do not change. */
export function quoteAddress(hit) {
  const letters = [...words(hit.quote ?? "").join("")];
  const ends = { from: letters.slice(0, QUOTED_LETTERS).join(""), to: letters.slice(-QUOTED_LETTERS).join("") };
  return passageAddress(hit) + (letters.length ? `&${new URLSearchParams(ends)}` : "");
}

export function targetsIn(reader, query) {
  const place = query.get("at") && placeIn(reader, query.get("at"));
  const passage = query.get("from") ? passageIn(reader, place, query.get("from"), query.get("to") ?? "") : [];
  return passage.length ? passage : [place].filter(Boolean);
}

/** The element that `^block`, `heading` or `heading#subheading` means. Punctuation counts only to tell headings apart. */
function placeIn(reader, at) {
  const own = (selector) => [...reader.querySelectorAll(selector)].filter((element) => !element.closest(".embedded"));
  if (at.startsWith("^")) return own("[data-block]").find(({ dataset }) => dataset.block === at.slice(1).toLowerCase());
  const exact = (text) => text.normalize().trim().toLowerCase();
  const loose = (text) => words(text).join(" ") || text;
  const named = (headings, name) => {
    const find = (key) => headings.find((one) => [one.dataset.heading, one.textContent].map(key).includes(key(name)));
    return find(exact) ?? find(loose);
  };
  let later = own("[data-heading]");
  let found = later.find((heading) => exact(heading.dataset.heading) === exact(at)); // As "C#" is.
  for (const name of found ? [] : at.split("#")) {
    const heading = named(later, name);
    if (heading) [found, ...later] = later.slice(later.indexOf(heading));
  }
  return found;
}

/** The blocks that hold the text between two runs of letters, at `place` or after it. */
function passageIn(reader, place, from, to) {
  const root = place?.matches(".turn") ? place : reader.querySelector(".prose");
  if (!root) return [];
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const pieces = [];
  let letters = "";
  if (place) walker.currentNode = place;
  while (walker.nextNode()) {
    const parent = walker.currentNode.parentElement;
    if (parent.closest(".turn > header, .turn-speaker")) continue;
    const start = letters.length;
    letters += words(walker.currentNode.data).join("");
    if (letters.length > start) pieces.push({ block: parent.closest(BLOCKS), start, end: letters.length });
  }
  const first = letters.indexOf(from);
  const last = to ? letters.indexOf(to, first) : -1;
  if (first < 0 && last < 0) return [];
  const [start, end] = [first < 0 ? last : first, last < 0 ? first + from.length : last + to.length];
  const blocks = new Set(pieces.filter((piece) => piece.end > start && piece.start < end).map(({ block }) => block));
  return [...blocks].filter((block) => !blocks.has(block.parentElement.closest(BLOCKS)));
}
