// The notes view: a list to find a note in, and the note itself.

import { ICONS, emptyState, fillIfChanged, noteAddress, problem } from "../app/parts.js";
import { get, latestOnly } from "../app/server.js";
import { counted, html, icon } from "../dom.js";
import { createList } from "./list.js";

export function createNotesView() {
  const follow = latestOnly();
  const list = createList(enterNote);
  const reader = html("div.notes-reader", { tabindex: -1, onclick: onClick });
  const element = html("section.view.notes", { onkeydown: onKey }, list.element, reader);
  let path;
  let afterLoading;

  function open(query) {
    if (query.has("find")) list.find(query.get("find"));
    element.toggleAttribute("data-reading", query.has("path"));
    path = query.get("path") ?? (query.has("find") ? path : undefined);
    const cameFromList = list.element.contains(document.activeElement) && list.element.checkVisibility();
    afterLoading = () => {
      if (!query.has("path")) return;
      goTo(query.get("at"));
      if (!cameFromList) enterNote();
    };
    load();
  }

  function load() {
    return follow(path ? get("page/note", { path }) : Promise.resolve(), show, showMissing);
  }

  function show(note) {
    fillIfChanged(reader, note ?? null, () => (note ? page(note) : nothingOpen()));
    list.select(note?.path);
    if (note && !element.hidden) document.title = `${note.title} · llmwiki`;
    // Not a part of `open`, because a refresh may overtake its request.
    afterLoading?.();
    afterLoading = undefined;
  }

  function showMissing({ message }) {
    const all = html("a.button", { href: "#/notes" }, "All notes");
    fillIfChanged(reader, message, () => emptyState(ICONS.warning, "This note cannot be shown", message, all));
    list.select(undefined);
  }

  function goTo(at) {
    reader.querySelector(".is-target")?.classList.remove("is-target");
    reader.scrollTop = 0;
    const target = at && placeIn(reader, at);
    if (!target) return;
    for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
    target.classList.add("is-target");
    if (target.getBoundingClientRect().top > innerHeight / 2) target.scrollIntoView();
  }

  function enterNote() {
    reader.focus({ preventScroll: true });
    return document.activeElement === reader;
  }

  function onKey(event) {
    if (event.key !== "/" || event.target.matches("input")) return;
    event.preventDefault();
    list.focus();
  }

  /** A link to where the page already is changes no hash, and would do nothing. */
  function onClick({ target }) {
    if (target.closest("a")?.href === location.href) open(new URLSearchParams(location.hash.split("?")[1]));
  }

  return { element, open, refresh: () => Promise.all([list.refresh(), load()]) };
}

/** The element that `^block`, `heading` or `heading#subheading` means. Case and punctuation do not count. */
function placeIn(reader, at) {
  if (at.startsWith("^")) {
    return [...reader.querySelectorAll("[data-block]")].find(({ dataset }) => dataset.block === at.slice(1).toLowerCase());
  }
  const key = (text) => text.normalize().toLowerCase().match(/[\p{L}\p{N}]+/gu)?.join(" ") ?? text;
  let later = [...reader.querySelectorAll("[data-heading]")];
  let found;
  for (const name of at.split("#").map(key)) {
    const position = later.findIndex((heading) => [heading.dataset.heading, heading.textContent].map(key).includes(name));
    if (position >= 0) [found, ...later] = later.slice(position);
  }
  return found;
}

function nothingOpen() {
  const advice = "Pick one from the list, or find it by name, by its words, or with an operator such as `tag:idea`.";
  return emptyState(ICONS.notes, "Choose a note", advice);
}

function page(note) {
  const back = html("a.button.quiet.notes-back", { href: "#/notes", "aria-label": "All notes" }, icon(ICONS.back));
  const obsidian = html("a.button", { href: note.obsidian }, icon(ICONS.outside), "Open in Obsidian");
  const retired = note.retired && html("span.badge", { "data-tone": "warning" }, `${note.retired}: not recalled`);
  const bar = html("header.view-header", {}, back, html("p", {}, note.path.replaceAll("/", " / ")), retired, obsidian);
  const prose = sanitised("div.prose", note.html);
  const tag = (name) => html("a.tag", { href: `#/notes?${new URLSearchParams({ find: `tag:${name}` })}` }, `#${name}`);
  const article = html(
    "article.note",
    {},
    html("h2.note-title", {}, takeTitle(prose, note.title)),
    note.tags.length > 0 && html("div.note-tags", {}, note.tags.map(tag)),
    note.problems.map((text) => problem(`${text[0].toUpperCase()}${text.slice(1)}.`, "warning")),
    note.properties.length > 0 && html("dl.note-properties", {}, note.properties.map(property)),
    note.html.trim() ? prose : html("p.muted", {}, "This note has no text."),
    backlinks(note.backlinks),
  );
  return [bar, article];
}

/** Many notes repeat their name as their first heading. */
function takeTitle(prose, title) {
  const first = prose.firstElementChild;
  if (!first?.matches("h1") || first.children.length || !first.textContent.toLowerCase().includes(title.toLowerCase())) return title;
  first.remove();
  return first.textContent;
}

function property([name, values]) {
  return html("div", {}, html("dt", {}, name), html("dd", {}, values.map((value) => sanitised("span", value))));
}

function backlinks(notes) {
  const link = ({ path, title, folder }) => html("li", {}, html("a", { href: noteAddress(path) }, title, html("span", {}, folder)));
  const list = notes.length ? html("ul", {}, notes.map(link)) : html("p.muted", {}, "No other note links to this one.");
  const heading = html("h2", {}, notes.length ? counted(notes.length, "backlink") : "Backlinks");
  return html("aside.note-backlinks", { "aria-label": "Backlinks" }, heading, list);
}

/** The only place where the page parses markup. The server has sanitised it. */
function sanitised(selector, markup) {
  const element = html(selector);
  element.innerHTML = markup;
  for (const link of element.querySelectorAll('a[href^="http" i]')) link.target = "_blank";
  return element;
}
