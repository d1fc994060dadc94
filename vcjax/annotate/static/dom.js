// Making and replacing elements.
export const $ = (id) => document.getElementById(id);

/** Makes an element. Strings among the children become text, never markup. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Replaces a list's children. The focus stays in the list, since outside it Enter would answer. */
export function refill(list, children) {
  const focused = [...list.children].indexOf(document.activeElement);
  list.replaceChildren(...children);
  if (focused >= 0) children[Math.min(focused, children.length - 1)]?.focus({ preventScroll: true });
}

/** Unlike `disabled`, this leaves the focus on the button. */
export function enable(id, enabled) {
  $(id).ariaDisabled = !enabled;
}
