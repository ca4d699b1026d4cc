// The memory view: the switch, the state of the vault and what was injected, then the panels that change the vault.

import { fillIfChanged, noteAddress, noteName, number, viewHeader, withCode } from "../app/parts.js";
import { get, post } from "../app/server.js";
import { counted, html } from "../dom.js";
import { createClearing } from "./clearing.js";
import { createCuration } from "./curation.js";
import { createHistory } from "./history.js";
import { acting, hint, panel, time } from "./parts.js";

const SHOWN_SOURCES = 4;

export function createMemoryView(status) {
  const [title, meaning, failure] = [html("h2"), html("p"), html("div")];
  const toggle = html("button.switch", { role: "switch", "aria-label": "Memory", onclick: acting(failure, flip) });
  const facts = html("div", {}, hint("Reading the vault…"));
  const injections = html("div.memory-scroller");
  const history = createHistory(changed);
  const curation = createCuration(changed);
  const clearing = createClearing(changed);
  const overview = html("section.panel", {}, html("div.memory-switch", {}, html("div", {}, title, meaning), toggle), failure, facts);
  const recent = panel("Recent injections", "What agents were given along with your prompts", injections);
  const panels = html("div.memory", {}, overview, recent, curation.element, history.element, clearing.element);
  const element = html("section.view", {}, viewHeader("Memory", "Steer what is kept and what is used"), html("div.view-body", {}, panels));

  async function flip() {
    showSwitch((await post("page/switch", { on: toggle.ariaChecked !== "true" })).enabled);
  }

  function showSwitch(enabled) {
    toggle.ariaChecked = String(enabled);
    title.textContent = `Memory is ${enabled ? "on" : "off"}`;
    meaning.textContent = enabled
      ? "Agents can recall from this vault, and capture their turns into it."
      : "Nothing is recalled, captured or saved. Your notes stay as they are.";
  }

  function changed(message) {
    status.notify(message);
    return Promise.all([loadStatus(), history.refresh()]);
  }

  async function loadStatus() {
    const stats = await get("page/status");
    fillIfChanged(facts, stats, () => vaultFacts(stats));
    history.setKept(stats.history);
    clearing.setKept(stats.history);
  }

  /** An injection changes nothing in the vault, so no revision announces it. */
  async function tick() {
    const list = (await get("page/injections").catch(() => ({}))).injections;
    const advice = "None yet. Connect an agent with `llmwiki install`, and each block that it is given is listed here.";
    if (list) fillIfChanged(injections, list, () => (list.length ? html("ol.rows", {}, list.map(injection)) : hint(advice)));
  }

  function refresh(state) {
    showSwitch(state.enabled);
    return Promise.all([loadStatus(), history.refresh(), tick()]);
  }

  return { element, refresh, tick };
}

function vaultFacts({ notes, layers, passages, links, vault, index, tokenizer, vectors, skipped, excluded }) {
  const entry = ([name, value]) => value && html("div", {}, html("dt", {}, name), html("dd", {}, value));
  const figures = { Notes: notes, Chronicles: layers.chronicle ?? 0, Passages: passages, Links: links };
  const counting = tokenizer === "estimate" ? "tokens are estimated" : "tokens are counted exactly";
  const facts = {
    Vault: html("code", {}, vault),
    Index: [index ? html("code", {}, index) : "In memory", html("span.muted", {}, ` · ${counting}`)],
    Embeddings: vectors
      ? `${number(vectors.embedded)} of ${counted(vectors.total, "text")}`
      : withCode("Off. They need the `semantic` extra, with `semantic.enabled` on."),
    Excluded: excluded > 0 && `${counted(excluded, "note")}, with templates`,
    Skipped: skipped > 0 && withCode(`${counted(skipped, "file")}. \`llmwiki health\` says why.`),
  };
  return [
    html("dl.memory-figures", {}, Object.entries(figures).map(([name, count]) => entry([name, number(count)]))),
    html("dl.memory-facts", {}, Object.entries(facts).map(entry)),
  ];
}

function injection({ time: when, host, tokens, prompt, sources, titles }) {
  const name = (path) => titles[path] ?? noteName(path);
  const source = (path) => html("a.chip", { href: noteAddress(path), title: path }, name(path));
  const rest = sources.slice(SHOWN_SOURCES).map(name);
  const more = rest.length > 0 && html("span.muted", { title: rest.join("\n") }, `+${rest.length}`);
  const chips = html("div.memory-sources", {}, sources.slice(0, SHOWN_SOURCES).map(source), more);
  const again = { href: `#/recall?${new URLSearchParams({ prompt })}`, title: "Try this prompt in Recall" };
  return html(
    "li.memory-injection",
    {},
    html("div", {}, html("a.memory-prompt", again, prompt), html("span", {}, counted(tokens, "token"))),
    html("div", {}, chips, html("span.muted", {}, host && `${host} · `, time(when))),
  );
}
