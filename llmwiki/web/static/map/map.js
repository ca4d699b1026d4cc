// The storyline map: its state, and what a click or a key does to it.

import { html } from "../dom.js";
import { createCard } from "./card.js";
import { createLegend, createToolbar, nothingMatches, nothingYet } from "./controls.js";
import { markAfterKey } from "./keys.js";
import { layOut } from "./layout.js";
import { buildRows } from "./rows.js";
import { createViewport } from "./viewport.js";

let mapsMade = 0;

/**
 * Fill `container`, which needs a height, with a map. The page links theme.css, map.css and card.css.
 *
 * `loadCard(turnId)` resolves to {question, tools, answer, path}. `onOpenNote(path)`, if given, adds a button to
 * each card. Call `show(view)` whenever there are new turns: scroll, filters, folds and focus stay as they are.
 */
export function createMap(container, { loadCard, onOpenNote }) {
  const scene = { id: `map${++mapsMade}`, layout: layOut([], 0), selected: undefined, cursor: undefined };
  const openTurns = new Set();
  const ranks = new Map();
  let storylines;
  let allOpen = false;
  let laidOutFor;

  const toolbar = createToolbar({ onFilter, onFoldAll });
  const viewport = createViewport(scene);
  const card = createCard({ loadCard, onOpenNote, onStep, onClose });
  const empty = html("div.map-empty", { hidden: "" });
  const stage = html("div.map-stage", {}, viewport.element, empty, card.element);
  const root = html("div.map", { onkeydown: onEscape }, toolbar.element, stage, createLegend());
  viewport.element.addEventListener("click", onClick);
  viewport.element.addEventListener("keydown", onKey);
  container.replaceChildren(root);
  new ResizeObserver(onResize).observe(root);

  function show(view) {
    storylines = view.storylines;
    toolbar.listProjects(storylines);
    refresh();
  }

  function onResize() {
    if (storylines && root.clientWidth && root.clientWidth !== laidOutFor) refresh();
  }

  /** Someone who is watching the latest turns goes on seeing them. Anyone else keeps their place. */
  function refresh() {
    const isWatching = !laidOutFor || !scene.cursor || (!scene.selected && viewport.showsLatest());
    rebuild(isWatching ? viewport.showLatest : viewport.holdPlace(scene.selected));
  }

  function rebuild(scroll) {
    const rows = buildRows(storylines, toolbar.filter(), (node) => allOpen || openTurns.has(node.id), ranks);
    laidOutFor = root.clientWidth;
    scene.layout = layOut(rows, laidOutFor);
    scene.selected = scene.layout.byTurn.get(scene.selected?.id);
    scene.cursor = scene.layout.byTurn.get(scene.cursor?.id) ?? rows[0]?.marks.at(-1);
    root.toggleAttribute("data-narrow", scene.layout.narrow);
    toolbar.describe(rows, hasFolds());
    viewport.element.hidden = !rows.length;
    empty.hidden = rows.length > 0;
    if (!rows.length) {
      empty.replaceChildren(...(storylines.length ? nothingMatches(toolbar.filter(), toolbar.clear) : nothingYet()));
    }
    showCard();
    viewport.resize();
    scroll();
    viewport.draw();
  }

  function hasFolds() {
    return scene.layout.rows.some((row) => row.marks.length < row.nodes.length);
  }

  function showCard() {
    if (scene.selected) card.show(scene.selected);
    else card.hide();
  }

  function moveTo(mark) {
    scene.cursor = mark;
    viewport.reveal(mark);
    viewport.draw();
  }

  function unfold(fold) {
    for (const node of fold.folded) openTurns.add(node.id);
    scene.cursor = fold;
    rebuild(viewport.holdPlace(fold));
  }

  function select(turnId) {
    const mark = scene.layout.byTurn.get(turnId);
    if (mark.folded) unfold(mark);
    // Newer turns will push this one into the part that folds.
    openTurns.add(turnId);
    scene.selected = scene.layout.byTurn.get(turnId);
    showCard();
    moveTo(scene.selected);
  }

  function deselect() {
    scene.selected = undefined;
    showCard();
    viewport.draw();
  }

  function activate(mark) {
    if (mark.folded) unfold(mark);
    else select(mark.id);
  }

  function onClick({ target }) {
    const { turn, goto } = target.closest("[data-turn], [data-goto]")?.dataset ?? {};
    if (turn) activate(scene.layout.byTurn.get(turn));
    else if (goto) moveTo(scene.layout.byTurn.get(goto));
    else deselect();
  }

  function onKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const next = markAfterKey(event.key, scene.cursor, scene.layout.rows);
    if (next && scene.selected && next.node) select(next.id);
    else if (next) moveTo(next);
    else if (event.key === "Enter" || event.key === " ") activate(scene.cursor);
    else return;
    event.preventDefault();
  }

  function onEscape({ key }) {
    if (key === "Escape" && scene.selected) onClose();
  }

  function onClose() {
    deselect();
    viewport.element.focus({ preventScroll: true });
  }

  function onStep(step) {
    const { row, node } = scene.selected;
    const next = row.nodes[row.nodes.indexOf(node) + step];
    if (next) select(next.id);
  }

  function onFilter() {
    ranks.clear();
    scene.cursor = scene.selected;
    rebuild(() => {
      viewport.showLatest();
      if (scene.selected) viewport.reveal(scene.selected);
    });
  }

  function onFoldAll() {
    allOpen = hasFolds();
    if (!allOpen) {
      openTurns.clear();
      scene.selected = undefined;
    }
    refresh();
  }

  return { show };
}
