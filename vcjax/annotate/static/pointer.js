// What the mouse, the wheel and fingers do on the stage.
import { area, clipped, holds, moved, shortSide, stretched } from "./boxes.js";
import { inNotebook } from "./connection.js";
import { GRIPS } from "./editor.js";

const SLIP = 4; // A drag shorter than this on the screen is a click that slipped.

/** Drags a handle, or draws a box. Returns what to call as the pointer moves, and when it is lifted or called off. */
function editing(editor, down) {
  const { boxes: before, selected, placeholder, viewport, question: { region } } = editor;
  const start = viewport.pointAt(down);
  const adds = down.shiftKey || before.includes(placeholder) || down.target.matches(".remove");
  const [under] = before.filter((box) => holds(box, start, SLIP / viewport.scale)).sort((a, b) => area(a) - area(b));
  const { grip, index: held } = adds ? {} : down.target.dataset.grip ? down.target.dataset : under ? { grip: "move", index: before.indexOf(under) } : {};
  // A new box is one of no size, dragged by its corner. Only a lone guess gives way to it.
  const replaced = adds ? placeholder : before.length === 1 && editor.guesses.find((box) => box === before[0]);
  const boxes = grip ? before : [...before.filter((box) => box !== replaced), [...start, ...start]];
  const index = grip ? Number(held) : boxes.length - 1;
  const origin = grip ? start : clipped(start, region);
  return {
    move(event) {
      const step = viewport.pointAt(event).map((value, axis) => value - origin[axis]);
      if (!editor.dragging && Math.hypot(...step) * viewport.scale < SLIP) return;
      const box = grip === "move" ? moved(boxes[index], step, region) : stretched(boxes[index], GRIPS[grip ?? "se"][2], step, region);
      const least = Math.max(grip ? 0 : SLIP / viewport.scale, 1);
      Object.assign(editor, { dragging: true, boxes: shortSide(box) < least ? before : boxes.with(index, box) });
      editor.draw();
    },
    end(keep) {
      const after = keep ? editor.boxes : before;
      Object.assign(editor, { dragging: false, boxes: before });
      if (keep && after === before && down.target.matches(".remove")) return editor.remove(selected);
      editor.set(after, grip || after !== before ? index : selected);
    },
  };
}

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
