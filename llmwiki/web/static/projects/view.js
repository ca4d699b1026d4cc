// The projects view: all of them, or the one that the address names.

import { ICONS, emptyState, failedState, fillIfChanged, hint, loading, panel, time, viewHeader } from "../app/parts.js";
import { get, latestOnly } from "../app/server.js";
import { counted, html } from "../dom.js";
import { MODES, projectPage } from "./project.js";

export function createProjectsView() {
  const follow = latestOnly();
  const [content, access] = [html("div", {}, loading()), html("div", {}, loading())];
  const folders = panel("Folders", "What hooks and tools may read, in every project", access);
  const body = html("div.view-body", { tabindex: -1 }, html("div.projects", {}, content, folders));
  const element = html("section.view", {}, viewHeader("Projects", "What each one's agent knows"), body);
  let id;
  let page;
  let isLive = false;

  function open(query) {
    id = query.get("id");
    if (!isLive) return;
    if (element.contains(document.activeElement)) body.focus();
    load();
  }

  function load() {
    const all = html("a.button", { href: "#/projects" }, "All projects");
    const onError = (error) => fillIfChanged(content, error.message, () => failedState("This cannot be shown", error, id && all));
    return id ? follow(get("page/project", { id }), showOne, onError) : follow(get("page/projects"), showAll, onError);
  }

  function showOne(project) {
    fillIfChanged(content, project.id, () => (page = projectPage(project.id, load)).element);
    page.show(project);
  }

  function showAll({ projects }) {
    const advice = "Connect an agent with `llmwiki install`. A folder becomes a project with its first turn.";
    fillIfChanged(content, projects, () =>
      projects.length ? html("ol.project-cards", {}, projects.map(card)) : emptyState(ICONS.projects, "No projects yet", advice),
    );
  }

  async function refresh() {
    isLive = true;
    await load();
    const { text } = await get("page/access");
    const settings = hint("`agent.include`, `agent.exclude` and `agent.journals` decide this.");
    fillIfChanged(access, text, () => [html("p.row.project-access", {}, text), settings]);
  }

  return { element, open, refresh };
}

function card({ id, name, mode, turns, last_used, folders }) {
  const title = html("h2", {}, html("a", { href: `#/projects?${new URLSearchParams({ id })}` }, name));
  const badge = html("span.badge", { "data-tone": MODES[mode].tone }, mode);
  const use = html("p", {}, counted(turns, "turn"), last_used ? [" · last used ", time(last_used)] : " · never used");
  return html("li.panel.project-card", {}, html("div", {}, title, badge), use, id !== name && html("p", {}, folders[0] ?? id));
}
