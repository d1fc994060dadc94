// What one pointer does to the marks. Each gesture says what to do as it moves, and when it is lifted or called off.
import { clipped, moved, shortSide, stretched } from "./boxes.js";
import { GRIPS } from "./editor.js";
import { boxMark, fitted, markAt, outlineMark, pointMark } from "./marks.js";

// In pixels of the screen.
const SLIP = 4; // A shorter drag is a click that slipped.
const REACH = { mouse: 9, pen: 9, touch: 18 };
const STROKE = 7; // Between the corners of an outline that is dragged.

export function editing(editor, down) {
  const { marks: before, selected, placeholder, viewport, parts: { current: { name, shape } }, question: { region } } = editor;
  const start = viewport.pointAt(down);
  const inside = (place) => clipped(place, region).map((value) => Math.round(100 * value) / 100);
  const reach = (REACH[down.pointerType] ?? REACH.mouse) / viewport.scale;
  const open = before.find((mark) => mark.open);
  const adds = down.shiftKey || editor.adding || open || before.includes(placeholder) || down.target.matches(".remove");
  const under = (among) => (adds ? undefined : markAt(among, start, reach, SLIP / viewport.scale));
  // Parts lie within others, so only a point or a box of the part being drawn is dragged by its inside.
  const held = under(before.filter((mark) => mark.point || (mark.part === name && shape === "box")));
  const handle = adds ? {} : down.target.dataset;
  const [grip, index] = handle.grip ? [handle.grip, Number(handle.index)] : [held && "move", before.indexOf(held)];
  // Only a lone guess gives way to a new mark. An outline decides once it is closed.
  const own = before.filter((mark) => mark.part === name);
  const replaced = adds ? placeholder : own.length === 1 && editor.isGuess(own[0]) && own[0];
  const others = before.filter((mark) => mark !== (shape === "mask" ? open : replaced));
  const corners = [...(open?.polygons[0] ?? []), ...inside(start)];

  function dragged(place) {
    if (grip) {
      const [mark, step] = [before[index], place.map((value, axis) => value - start[axis])];
      const box = grip === "move" ? moved(mark.box, step, region) : stretched(mark.box, GRIPS[grip][2], step, region);
      return mark.point || shortSide(box) >= 1 ? before.with(index, fitted(mark, box)) : before;
    }
    if (shape === "point") return [...others, pointMark(name, inside(place))];
    if (shape === "mask") {
      if (apart(place, corners.slice(-2)) * viewport.scale >= STROKE) corners.push(...inside(place));
      return [...others, outlineMark(name, [...corners], true)];
    }
    const origin = clipped(start, region);
    const box = stretched([...origin, ...origin], GRIPS.se[2], place.map((value, axis) => value - origin[axis]), region);
    return shortSide(box) < Math.max(SLIP / viewport.scale, 1) ? before : [...others, boxMark(name, box)];
  }

  function clicked() {
    if (down.target.matches(".remove")) return editor.remove(selected);
    if (open && corners.length > 6 && apart(start, corners) <= reach) return editor.close();
    const chosen = (shape === "point" ? held : under(before)) ?? before[index];
    if (chosen) return editor.select(before.indexOf(chosen));
    if (shape === "box") return editor.set(before);
    editor.made(shape === "point" ? [...others, pointMark(name, inside(start))] : [...others, outlineMark(name, corners, true)]);
  }

  return {
    move(event) {
      const place = viewport.pointAt(event);
      if (!editor.dragging && apart(place, start) * viewport.scale < SLIP) return;
      Object.assign(editor, { dragging: true, marks: dragged(place) });
      editor.draw();
    },
    end(keep) {
      const after = keep ? editor.marks : before;
      Object.assign(editor, { dragging: false, marks: before });
      if (!keep) return editor.set(before);
      if (after === before) return clicked();
      if (grip) return editor.set(after, index);
      editor.made(after);
      if (shape === "mask" && !open && corners.length >= 6) editor.close();
    },
  };
}

const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
