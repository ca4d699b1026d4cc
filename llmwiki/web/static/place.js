// Where a view is: its arguments in the address, and how far it is scrolled in the entry of the browser's history.

const SETTLE_MILLISECONDS = 150;

/** Change the arguments of the view in sight, without adding a step to Back. An empty one is removed. */
export function remember(view, changes) {
  const [name, query] = location.hash.split(/\?(.*)/);
  if (name !== `#/${view}`) return;
  const merged = Object.entries({ ...Object.fromEntries(new URLSearchParams(query)), ...changes });
  const kept = new URLSearchParams(merged.filter(([, value]) => value || value === 0)).toString();
  const address = kept ? `${name}?${kept}` : name;
  if (address !== location.hash || !history.state) history.replaceState(history.state ?? {}, "", address);
  document.querySelector(".rail [aria-current]")?.setAttribute("href", address);
}

/** Keeps `element`'s scroll in the history. Call `leave` when its content is to change, and `restore` once it has. */
export function keepScroll(element) {
  let entry;
  let timer;

  function save() {
    if (!entry || history.state?.entry !== entry || !element.checkVisibility()) return;
    history.replaceState({ ...history.state, scroll: element.scrollTop }, "");
  }

  /** False if this entry has not been scrolled before. */
  function restore() {
    const scroll = history.state?.scroll;
    entry = Math.random();
    history.replaceState({ ...history.state, entry }, "");
    if (scroll !== undefined) element.scrollTop = scroll;
    return scroll !== undefined;
  }

  // Browsers limit how often the history may change.
  element.addEventListener("scroll", () => (clearTimeout(timer), (timer = setTimeout(save, SETTLE_MILLISECONDS))));
  addEventListener("click", save, { capture: true });
  addEventListener("beforeunload", save);
  return { restore, leave: () => (entry = undefined) };
}
