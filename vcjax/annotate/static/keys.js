// What the keyboard does. Only a deliberate press answers: not a held key, and not one meant for a menu or a button.
import { $ } from "./dom.js";

const BUTTONS = {
  enter: "accept", a: "absent", s: "skip", u: "undo", escape: "reset", n: "new-template", m: "mirrored", b: "add",
  h: "cover", r: "rename", delete: "delete", backspace: "delete", "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", 0: "fit",
};
const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const STEP = 8; // Pixels of the screen. With Alt it is one.

/** What a key means, as a function, or nothing if the key is the browser's. */
function meaning(event, { editor, parts, templates, hasTemplates }) {
  const key = event.key.toLowerCase();
  const editing = (edit) => () => editor.question && edit();
  if (event.ctrlKey || event.metaKey) return key === "z" && !event.shiftKey && editing(() => editor.revert());
  if (key in ARROWS) {
    const pixels = ARROWS[key].map((sign) => sign * (event.altKey ? 1 : STEP));
    return !event.target.closest("#pool") && editing(() => editor.nudge(pixels, event.shiftKey));
  }
  if (event.altKey || event.repeat) return null;
  if (key === "enter" && (event.shiftKey || event.target.closest("button, summary"))) return null;
  if (key in BUTTONS) return () => $(BUTTONS[key]).click();
  if (key === "c") return editing(() => editor.selectNext());
  if (key === "p") return () => parts.choose(parts.after(undefined, event.shiftKey ? -1 : 1));
  if (key === "t") return hasTemplates && templates.next;
  return /^[1-9]$/.test(key) && (() => (hasTemplates ? templates.choose(Number(key)) : parts.choose(parts.all[key - 1]?.name)));
}

function isOnScreen(stage) {
  const { top, bottom } = stage.getBoundingClientRect();
  return (top + bottom) / 2 > document.querySelector("header").getBoundingClientRect().bottom;
}

export function listenToKeys(composed, isLocked) {
  const stage = $("stage");
  document.addEventListener("keydown", (event) => {
    if (!composed.state) return;
    if (event.key === "Enter" && event.repeat) return event.preventDefault(); // It would click a button again and again.
    if (event.target.closest("select, input")) return event.key === "Escape" && stage.focus();
    if (event.key === " " && !event.target.closest("button, summary")) {
      stage.classList.add("panning");
      return event.preventDefault();
    }
    const act = meaning(event, composed);
    if (!act) return;
    event.preventDefault();
    if (isLocked()) return;
    if (isOnScreen(stage)) return act();
    // The key would act on a photo that cannot be seen, so it only brings one into view.
    event.target.closest(".card")?.click();
    scrollTo(0, 0);
  });
  document.addEventListener("keyup", (event) => event.key === " " && stage.classList.remove("panning"));
  window.addEventListener("blur", () => stage.classList.remove("panning"));

  // After a click the keys should still be the photo's, so only the Tab key gives a button the focus.
  document.addEventListener("mousedown", (event) => {
    if (!event.target.closest("button, summary")) return;
    event.preventDefault();
    stage.focus({ preventScroll: true });
  });
}
