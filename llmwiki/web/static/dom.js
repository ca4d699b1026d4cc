// Build elements without parsing markup, so that text always stays text.

/** `html("p.note", {title}, "text", child)`. Attributes and children that are null or false are left out. */
export function html(selector, attributes, ...children) {
  return fill((tag) => document.createElement(tag), selector, attributes, children);
}

export function svg(selector, attributes, ...children) {
  return fill((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, attributes, children);
}

/** A line drawing on a 16-pixel grid, in the colour of the text. */
export function icon(path) {
  return svg("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: path }));
}

export function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

function fill(create, selector, attributes = {}, children) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (!isGiven(value)) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    // The content security policy forbids the style attribute, but not the style object.
    else if (name === "style") Object.entries(value).forEach((rule) => element.style.setProperty(...rule));
    else element.setAttribute(name, value);
  }
  for (const child of children.flat()) if (isGiven(child)) element.append(child);
  return element;
}

function isGiven(value) {
  return value !== null && value !== undefined && value !== false;
}
