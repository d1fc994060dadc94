// The geometry of boxes, as corners [x0, y0, x1, y1]. No result leaves the region.
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const middle = ([x0, y0, x1, y1]) => [(x0 + x1) / 2, (y0 + y1) / 2];
export const shortSide = ([x0, y0, x1, y1]) => Math.min(x1 - x0, y1 - y0);
export const clipped = (box, region) => box.map((value, i) => clamp(value, region[i % 2], region[(i % 2) + 2]));

export const area = ([x0, y0, x1, y1]) => (x1 - x0) * (y1 - y0);
export const holds = ([x0, y0, x1, y1], [x, y], margin = 0) => Math.min(x - x0, y - y0, x1 - x, y1 - y) >= margin;

/** The box shifted by a step [x, y], or by as much of it as there is room for. */
export function moved(box, step, region) {
  const inside = clipped(box, region);
  const allowed = step.map((length, axis) => clamp(length, region[axis] - inside[axis], region[axis + 2] - inside[axis + 2]));
  return clipped(inside.map((value, i) => value + allowed[i % 2]), region);
}

/** The box with only some of its four coordinates shifted. They may pass the others. */
export function stretched(box, coordinates, step, region) {
  const shifted = clipped(box, region).map((value, i) => (coordinates.includes(i) ? value + step[i % 2] : value));
  const [x0, y0, x1, y1] = clipped(shifted, region);
  return [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
}
