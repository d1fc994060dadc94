// Making elements. Names come from users, so they reach a page only as text nodes and attribute values.
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** A user's name for something. Arabic or Hebrew in it does not reorder the words and numbers around it. */
export const named = (name) => make("bdi", {}, name);

export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const bytes = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

/** Text as a search compares it: macOS spells an accent in a file's name differently from a keyboard. */
export const folded = (text) => text.normalize("NFC").trim().toLowerCase();

const fillers = new WeakMap();
const watcher = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    watcher.unobserve(target);
    fillers.get(target)(target);
  }
}, { rootMargin: "600px" });

/** Hundreds of cards are quick only if each is filled as it nears the screen. */
export function lazy(element, fill) {
  fillers.set(element, fill);
  watcher.observe(element);
  return element;
}
