// The map's state in the address's hash, so that reload, Back and a copied link show the same.

const FIELDS = ["project", "from", "to", "find", "turn", "at", "unfolded"];

/** `prefix` is what stands before the query, such as "#/map". */
export function createAddress(prefix) {
  let current;
  const queryOf = (state) => String(new URLSearchParams(FIELDS.filter((name) => state[name]).map((name) => [name, state[name]])));
  // Another filter is a step for Back. Another card, place or letter of a search is not.
  const stepOf = (state) => JSON.stringify([state.project, state.from, state.to, Boolean(state.find)]);

  /** The state that `parameters` name, or undefined if the map has it already. */
  function read(parameters) {
    const state = Object.fromEntries(FIELDS.map((name) => [name, parameters.get(name) ?? ""]));
    if (current && queryOf(state) === queryOf(current)) return undefined;
    return (current = state);
  }

  function write(state, isStep) {
    const before = current;
    if (queryOf(state) === queryOf(before)) return;
    current = state;
    if (location.protocol === "about:") return; // In dsh's frame, a hash would lead to dsh's own page.
    const hash = [prefix, queryOf(state)].filter(Boolean).join("?");
    if (isStep && stepOf(state) !== stepOf(before)) location.assign(hash);
    else location.replace(hash);
  }

  return { read, write };
}
