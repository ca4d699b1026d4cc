// The notes view: a list to find a note in, and the note itself.

import { addNoteActions } from "../app/actions.js";
import { ICONS, emptyState, fillIfChanged, noteAddress, problem } from "../app/parts.js";
import { get, latestOnly } from "../app/server.js";
import { counted, html, icon } from "../dom.js";
import { keepScroll, remember } from "../place.js";
import { createList } from "./list.js";
import { paged } from "./paging.js";
import { targetsIn } from "./places.js";

export function createNotesView() {
  const follow = latestOnly();
  const list = createList(enterNote);
  const reader = html("div.notes-reader", { tabindex: -1, onclick: onClick });
  const element = html("section.view.notes", { onkeydown: onKey }, list.element, reader);
  const scroll = keepScroll(reader);
  const traces = new Map(); // By path: how the server can find a note again once it has moved.
  let path;
  let isBeside; // The note stays open beside a search, which on a phone takes its place.
  let afterLoading;

  function open(query) {
    scroll.leave();
    isBeside = !query.has("path");
    path = query.get("path") ?? query.get("beside") ?? (query.has("find") && !history.state ? path : undefined);
    list.open(query);
    remember("notes", { beside: isBeside && path });
    element.toggleAttribute("data-reading", !isBeside);
    const cameFromList = list.element.contains(document.activeElement) && list.element.checkVisibility();
    afterLoading = () => {
      if (isBeside) return scroll.restore();
      goTo(query, scroll.restore());
      if (!cameFromList) enterNote();
    };
    load();
  }

  function load() {
    const asked = path ? get("page/note", { path, trace: traces.get(path) ?? "" }) : Promise.resolve({});
    return follow(asked, show, showMissing);
  }

  function show({ trace, ...note }) {
    if (note.path) {
      traces.set((path = note.path), trace);
      remember("notes", { [isBeside ? "beside" : "path"]: path });
      if (!element.hidden) document.title = `${note.title} · llmwiki`;
    }
    fillIfChanged(reader, note, () => (note.path ? page(note) : nothingOpen()));
    list.select(note.path);
    // Not a part of `open`, because a refresh may overtake its request.
    if (!element.hidden) afterLoading?.();
    afterLoading = undefined;
  }

  function showMissing({ message }) {
    const all = html("a.button", { href: "#/notes" }, "All notes");
    fillIfChanged(reader, message, () => emptyState(ICONS.warning, "This note cannot be shown", message, all));
    list.select(undefined);
  }

  function goTo(query, isRestored) {
    for (const marked of reader.querySelectorAll(".is-target")) marked.classList.remove("is-target");
    const targets = targetsIn(reader, query);
    for (const target of targets) {
      for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
      target.classList.add("is-target");
    }
    if (isRestored) return;
    reader.scrollTop = 0;
    if (targets[0]?.getBoundingClientRect().top > innerHeight / 2) targets[0].scrollIntoView();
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
    if (target.closest("a")?.href === location.href) goTo(new URLSearchParams(location.hash.split("?")[1]), false);
  }

  return { element, open, refresh: () => Promise.all([list.refresh(), load()]) };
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
  addNoteActions(prose, note.path);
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
  const list = notes.length ? html("ul", {}, paged(notes, link)) : html("p.muted", {}, "No other note links to this one.");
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
