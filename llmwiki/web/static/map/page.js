// Start the map in an exported page, from the data that the page holds.

import { createMap } from "./map.js";

const exported = JSON.parse(document.getElementById("map-data").textContent);

async function exportedCard(turnId) {
  if (!Object.hasOwn(exported.cards, turnId)) throw new Error("Its text is not in this file.");
  return exported.cards[turnId];
}

createMap(document.getElementById("map"), { loadCard: exportedCard }).show(exported.view);
