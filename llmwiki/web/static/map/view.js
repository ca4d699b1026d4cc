// The map view: the storyline map, fed from the server.

import { noteAddress } from "../app/parts.js";
import { get } from "../app/server.js";
import { counted, html } from "../dom.js";
import { createMap } from "./map.js";

export function createMapView(status) {
  const element = html("section.view.view-map");
  const map = createMap(element, { loadCard, onOpenNote });
  let lastTurn;
  let known;
  let wasBuilding = false;

  function loadCard(turn) {
    lastTurn = turn;
    return get("page/card", { turn });
  }

  function onOpenNote(path) {
    location.hash = noteAddress(path, `^${lastTurn}`);
  }

  async function refresh(state) {
    const view = await get("page/map");
    const turns = new Set(view.storylines.flatMap((storyline) => storyline.nodes.map((node) => node.id)));
    const added = known ? [...turns].filter((turn) => !known.has(turn)).length : 0;
    // A full build has its progress bar.
    if (added && !wasBuilding) status.notify(`${counted(added, "new turn")} on the map`);
    [known, wasBuilding] = [turns, Boolean(state.task) && !turns.size];
    map.show(view);
  }

  return { element, refresh };
}
