// The list of notes: folders that load when they are opened, or the notes that a query finds.

import { ICONS, debounced, fill, fillIfChanged, noteAddress, number, passageAddress, problem } from "../app/parts.js";
import { get, latestOnly } from "../app/server.js";
import { html, icon } from "../dom.js";

export function createList(onLeave) {
  const follow = latestOnly();
  const label = "Find a note";
  const query = html("input.input", { type: "search", "aria-label": label, placeholder: label, oninput: debounced(search, 120) });
  const tree = html("ul");
  const found = html("ul", { hidden: "" });
  const header = html("header.view-header", {}, html("h1", {}, "Notes"), html("search", {}, icon(ICONS.search), query));
  const scroller = html("nav.notes-scroller", { "aria-label": "Notes" }, tree, found);
  const element = html("div.notes-list", { onkeydown: onKey }, header, scroller);
  const folders = new Map(); // By path. Kept, so that a folder stays open when its parent is drawn again.
  let selected;

  async function loadFolder(path, list) {
    const content = await get("page/folder", { path });
    const isEmpty = !content.folders.length && !content.notes.length;
    const advice = "No notes yet. Captured turns, and any Markdown file that you put in the vault, appear here.";
    const entries = () => [content.folders.map(folderEntry), content.notes.map(noteEntry)];
    fillIfChanged(list, content, () => (isEmpty ? hint(advice) : entries()));
    mark();
  }

  function folderEntry({ path, name, notes }) {
    if (!folders.has(path)) {
      const list = html("ul");
      const load = () => loadFolder(path, list).catch(({ message }) => fillIfChanged(list, message, () => hint(message)));
      const details = html("details", { ontoggle: () => details.open && load() }, html("summary"), list);
      folders.set(path, { details, load });
    }
    const { details } = folders.get(path);
    fill(details.firstChild, icon(ICONS.forward), html("span", {}, name), html("small", {}, number(notes)));
    return html("li", {}, details);
  }

  function noteEntry({ path, title }) {
    return html("li", {}, html("a", { href: noteAddress(path), "data-path": path, title }, title));
  }

  function foundEntry(note) {
    const details = [html("small", {}, note.folder), note.text && html("p", {}, note.text)];
    const address = { href: passageAddress(note), "data-path": note.path };
    return html("li", {}, html("a.notes-found", address, html("b", {}, note.title), details));
  }

  function search() {
    const text = query.value.trim();
    const show = (data, build) => {
      [tree.hidden, found.hidden] = [Boolean(text), !text];
      fillIfChanged(found, data, build);
      mark();
    };
    return follow(
      text ? get("page/find", { query: text }) : Promise.resolve({ notes: [] }),
      ({ notes }) => show(notes, () => (notes.length ? notes.map(foundEntry) : hint("No note matches. Try fewer words."))),
      ({ message }) => show(message, () => html("li", {}, problem(message, "warning"))),
    );
  }

  function mark() {
    for (const link of scroller.querySelectorAll("[aria-current]")) link.ariaCurrent = null;
    if (!selected) return;
    for (const link of scroller.querySelectorAll(`[data-path="${CSS.escape(selected)}"]`)) link.ariaCurrent = "page";
  }

  /** Mark a note, and open the folders above it. */
  async function select(path) {
    if (path === selected) return;
    selected = path;
    mark();
    if (!path) return;
    if (!tree.hasChildNodes()) await loadFolder("", tree).catch(() => {}); // The next refresh reports a failure.
    for (const slash of path.matchAll("/")) {
      const folder = folders.get(path.slice(0, slash.index));
      if (!folder || folder.details.open) continue;
      await folder.load();
      folder.details.open = true;
    }
    tree.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }

  function onKey(event) {
    if (event.key === "Enter" && event.target === query) return found.querySelector("a")?.click();
    // A folder may hold thousands of notes, which must not stand between the one that is open and its text.
    if (event.key === "Tab" && !event.shiftKey && event.target.ariaCurrent && onLeave()) return event.preventDefault();
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const stops = [query, ...scroller.querySelectorAll("a, summary")].filter((stop) => stop.checkVisibility());
    stops[stops.indexOf(event.target) + step]?.focus();
  }

  function find(text) {
    query.value = text;
    search();
  }

  function focus() {
    query.focus();
    query.select();
  }

  function refresh() {
    const open = [...folders.values()].filter(({ details }) => details.open && details.isConnected);
    return Promise.all([loadFolder("", tree), search(), ...open.map((folder) => folder.load())]);
  }

  return { element, focus, find, select, refresh };
}

function hint(text) {
  return html("li.notes-hint", {}, text);
}
