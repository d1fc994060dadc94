// Marks are { part, box, point, polygons, hidden }. Each has a box, which for a point has no size. None is ever changed.
import { area, holds, middle } from "./boxes.js";

export const shapeOf = (mark) => (mark.point ? "point" : mark.polygons.length ? "mask" : "box");
export const boxMark = (part, box) => ({ part, box, point: null, polygons: [], hidden: false });
export const pointMark = (part, point) => ({ ...boxMark(part, [...point, ...point]), point });

/** A mask of one polygon. While it is `open`, it takes more corners. */
export function outlineMark(part, corners, open) {
  const [xs, ys] = [0, 1].map((axis) => corners.filter((_, index) => index % 2 === axis));
  const box = [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
  return { ...boxMark(part, box), polygons: [corners], ...(open && { open }) };
}

/** The mark, moved and stretched to fill another box. */
export function fitted(mark, box) {
  if (mark.point) return { ...mark, box, point: middle(box) };
  const place = (value, axis) =>
    box[axis] + ((value - mark.box[axis]) * (box[axis + 2] - box[axis])) / (mark.box[axis + 2] - mark.box[axis] || 1);
  return { ...mark, box, polygons: mark.polygons.map((corners) => corners.map((value, index) => place(value, index % 2))) };
}

/** Equal for marks that say the same. */
export const identity = (mark) => JSON.stringify([mark.part, mark.polygons.length ? mark.polygons : mark.box, mark.hidden]);
export const sameMarks = (a, b) => `${a.map(identity).sort()}` === `${b.map(identity).sort()}`;

export function iou({ box: a }, { box: b }) {
  const sides = [0, 1].map((axis) => Math.max(Math.min(a[axis + 2], b[axis + 2]) - Math.max(a[axis], b[axis]), 0));
  return (sides[0] * sides[1]) / (area(a) + area(b) - sides[0] * sides[1] || 1);
}

/** The nearest point within `reach` of a place, or else the smallest shape that holds it by a `margin`. */
export function markAt(marks, place, reach, margin) {
  const distance = ({ point }) => Math.hypot(point[0] - place[0], point[1] - place[1]);
  const [point] = marks.filter((mark) => mark.point && distance(mark) <= reach).sort((a, b) => distance(a) - distance(b));
  const covers = (mark) => holds(mark.box, place, margin) && (!mark.polygons.length || encloses(mark.polygons, place));
  return point ?? marks.filter((mark) => !mark.point && covers(mark)).sort((a, b) => area(a.box) - area(b.box))[0];
}

function encloses(polygons, [x, y]) {
  let inside = false;
  for (const corners of polygons) {
    for (let index = 0; index < corners.length; index += 2) {
      const [x0, y0, x1, y1] = [-2, -1, 0, 1].map((step) => corners.at(index + step));
      if (y0 > y !== y1 > y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0)) inside = !inside;
    }
  }
  return inside;
}
