// What the mouse, the wheel and fingers do on the stage.
import { inNotebook } from "./connection.js";
import { editing } from "./gestures.js";

/** One pointer pans. Two also zoom. `pointers` has the last event of each. */
function panning(viewport, pointers) {
  const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;
  return {
    move(event) {
      const last = pointers.get(event.pointerId);
      const other = [...pointers.values()].find((pointer) => pointer !== last);
      if (other) viewport.zoomBy(apart(event, other) / apart(last, other), viewport.pointAt(other));
      viewport.panBy([event.clientX - last.clientX, event.clientY - last.clientY].map((length) => length / pointers.size));
    },
    end() {},
  };
}

export function listenToPointers(stage, editor, isLocked) {
  const pointers = new Map();
  let gesture = null;

  stage.addEventListener("pointerdown", (event) => {
    if (!editor.question || isLocked()) return;
    gesture?.end(false); // A second finger: the first was not drawing after all.
    stage.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    const pans = pointers.size > 1 || event.button !== 0 || stage.classList.contains("panning");
    gesture = pans ? panning(editor.viewport, pointers) : editing(editor, event);
  });
  stage.addEventListener("pointermove", (event) => {
    if (!pointers.has(event.pointerId)) return;
    gesture?.move(event);
    pointers.set(event.pointerId, event);
  });
  for (const type of ["pointerup", "pointercancel"]) {
    stage.addEventListener(type, (event) => {
      pointers.delete(event.pointerId);
      gesture?.end(type === "pointerup");
      gesture = null;
    });
  }
  stage.addEventListener("contextmenu", (event) => event.preventDefault());
  stage.addEventListener("wheel", (event) => {
    // Where there is a page to scroll, the wheel is the page's until the photo is zoomed. A pinch comes with Ctrl.
    const scrolls = inNotebook || document.documentElement.scrollHeight > innerHeight;
    if (!editor.question || (scrolls && !event.ctrlKey && editor.viewport.zoom === 1)) return;
    event.preventDefault();
    editor.viewport.zoomBy(2 ** (-event.deltaY / (event.ctrlKey ? 120 : 240)), editor.viewport.pointAt(event));
  }, { passive: false });
}
