// Start the map in an exported page, from the data that the page holds.

import { createMap } from "./map.js";

const exported = JSON.parse(document.getElementById("map-data").textContent);
let searched;

async function exportedCard(turnId) {
  if (!Object.hasOwn(exported.cards, turnId)) throw new Error("Its text is not in this file.");
  return exported.cards[turnId];
}

function searchedText({ question, answer_html }) {
  const answer = Object.assign(document.createElement("template"), { innerHTML: answer_html });
  return `${question}\n${answer.content.textContent}`.toLowerCase();
}

/** The turns that hold every word, as the server finds them. */
async function exportedTurns(query) {
  searched ??= Object.entries(exported.cards).map(([id, card]) => [id, searchedText(card)]);
  const words = query.toLowerCase().split(/\s+/);
  return searched.filter(([, text]) => words.every((word) => text.includes(word))).map(([id]) => id);
}

const exportedMap = createMap(document.getElementById("map"), { loadCard: exportedCard, findTurns: exportedTurns });
const followAddress = () => exportedMap.open(new URLSearchParams(location.hash.replace(/^[^?]*/, "")));
addEventListener("hashchange", followAddress);
followAddress();
exportedMap.show(exported.view);
