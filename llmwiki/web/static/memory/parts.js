// What the memory view's panels share.

import { fill, number, problem, withCode } from "../app/parts.js";
import { html } from "../dom.js";

const SHOWN_DIFF_LINES = 2000;

export function panel(title, purpose, body, action) {
  const header = html("header", {}, html("div", {}, html("h2", {}, title), html("p.muted", {}, purpose)), action);
  return html("section.panel", { "aria-label": title }, header, body);
}

export function hint(text) {
  return html("p.memory-hint", {}, withCode(text));
}

export function time(when) {
  const style = { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" };
  return html("time", { datetime: when }, new Date(when).toLocaleString("en-GB", style));
}

/** A handler that runs `work` once at a time, and shows in `failure` why it failed. */
export function acting(failure, work) {
  return async (event) => {
    event.preventDefault();
    const control = event.submitter ?? event.currentTarget;
    if (control.ariaDisabled === "true") return;
    control.ariaDisabled = "true"; // A control that is really disabled loses the focus.
    fill(failure);
    try {
      await work();
    } catch (error) {
      fill(failure, problem(error.message));
    }
    control.ariaDisabled = null;
  };
}

/** A unified diff, file by file. */
export function diffView(diff) {
  const lines = diff ? diff.split("\n") : [];
  const shown = [];
  for (let position = 0; position < Math.min(lines.length, SHOWN_DIFF_LINES); position++) {
    const [line, next, third] = lines.slice(position, position + 3);
    if (line.startsWith("--- ") && next?.startsWith("+++ ") && third?.startsWith("@@")) {
      shown.push(fileLine(line.slice(4), next.slice(4)));
      position += 2;
    } else if (line.startsWith("@@")) shown.push(html("div.diff-gap", {}, "⋯"));
    else shown.push(html({ "+": "ins", "-": "del" }[line[0]] ?? "div", {}, line.slice(1)));
  }
  const rest = lines.length - SHOWN_DIFF_LINES;
  if (rest > 0) shown.push(html("div.diff-gap", {}, `and ${number(rest)} more lines`));
  return shown.length > 0 && html("div.diff", { tabindex: 0, role: "group", "aria-label": "Diff" }, shown);
}

function fileLine(before, after) {
  const [tone, word] = before === "/dev/null" ? ["success", "new"] : after === "/dev/null" ? ["danger", "removed"] : ["info", "edited"];
  const path = (after === "/dev/null" ? before : after).slice("a/".length);
  return html("div.diff-file", {}, path, html("span.badge", { "data-tone": tone }, word));
}
