// The history: each change with its diff, and the way back from it.

import { ICONS, acting, fill, fillIfChanged, hint, panel, problem, time } from "../app/parts.js";
import { get, post } from "../app/server.js";
import { counted, html, icon } from "../dom.js";
import { diffView } from "./parts.js";

const PAGE = 10;

export function createHistory(onChange) {
  const body = html("div", { tabindex: -1 });
  const failure = html("div");
  let limit = PAGE;
  let changes;
  let isKept = true;

  async function refresh() {
    ({ changes } = await get("page/history", { limit: limit + 1 }));
    draw();
  }

  function setKept(kept) {
    isKept = kept;
    if (changes) draw();
  }

  function draw() {
    fillIfChanged(body, [changes, limit, isKept], () => {
      const off = !isKept && hint("`history.enabled` is off, so new changes cannot be rolled back.");
      if (!changes.length) return off || hint("No changes yet. Whatever is curated, saved or forgotten is listed here.");
      const more = changes.length > limit && html("footer", {}, html("button.button", { onclick: acting(failure, extend) }, "Show older"));
      const undone = undoneIds(changes);
      return [off, html("ol.rows", {}, changes.slice(0, limit).map((change) => entry(change, undone.has(change.id)))), more];
    });
  }

  async function extend() {
    limit *= 3;
    await refresh();
    body.focus({ preventScroll: true });
  }

  function entry({ id, when, summary, paths }, isUndone) {
    const [diff, refusal] = [html("div"), html("div")];
    const back = html("button.button", { onclick: acting(refusal, () => rollBack(id)) }, "Roll back");
    const footer = html("footer", {}, html("p.muted", {}, `Change ${id}. A rollback can itself be rolled back.`), back);
    const undone = isUndone && html("span.badge", {}, "rolled back");
    const facts = html("span.muted", {}, `${counted(paths.length, "file")} · `, time(when));
    const title = html("summary", {}, icon(ICONS.forward), html("span", {}, summary), undone, facts);
    const ontoggle = () =>
      diff.hasChildNodes() ||
      get("page/diff", { change: id }).then(
        (result) => fill(diff, diffView(result.diff)),
        (error) => fill(diff, problem(error.message)),
      );
    return html("li.memory-change", {}, html("details", { ontoggle }, title, diff, refusal, !isUndone && footer));
  }

  async function rollBack(change) {
    await post("page/rollback", { change });
    await onChange("Rolled back");
    body.focus({ preventScroll: true });
  }

  const element = panel("History", "Every change but a captured turn, the latest first", [body, failure]);
  return { element, refresh, setKept };
}

/** A rollback that was itself rolled back no longer counts. */
function undoneIds(latestFirst) {
  const undone = new Set();
  for (const { id, undoes } of latestFirst) if (undoes && !undone.has(id)) undone.add(undoes);
  return undone;
}
