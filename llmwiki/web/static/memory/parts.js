// What the memory view's panels share.

import { number } from "../app/parts.js";
import { html } from "../dom.js";

const SHOWN_DIFF_LINES = 2000;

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
