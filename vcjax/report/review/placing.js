// Placing tags on a photo so that none covers another, or hides a part. Rectangles are [x0, y0, x1, y1], in pixels of the screen.
const GAP = 2;
const RINGS = [1, 2, 3, 5];
const MOST_HIDDEN = 0.08; // Of the photo, and of each part, by all tags together.

const collide = (a, b) => a[0] < b[2] + GAP && b[0] < a[2] + GAP && a[1] < b[3] + GAP && b[1] < a[3] + GAP;
const shared = (a, b) => Math.max(Math.min(a[2], b[2]) - Math.max(a[0], b[0]), 0) * Math.max(Math.min(a[3], b[3]) - Math.max(a[1], b[1]), 0);

/** Upper left corners for a tag: first those that touch its box, and then further ones. */
function* spots([x0, y0, x1, y1], width, height) {
  for (const y of [y0 - height, y1]) for (const x of [x0, x1 - width]) yield [x, y];
  if (y1 - y0 > 2 * height) for (const y of [y0, y1 - height]) for (const x of [x0, x1 - width]) yield [x, y];
  for (const ring of RINGS) {
    const reach = ring * (height + GAP);
    for (const y of [y0 - height - reach, y1 + reach]) for (const x of [x0, x0 - width, x1]) yield [x, y];
    for (const x of [x0 - width - reach, x1 + reach]) yield [x, y0];
  }
}

/**
 * A rectangle for each { box, size }, inside `bounds`, or null where none is free. The first get the best places.
 * They hide little of the photo, and of each box in `clear`.
 */
export function place(tags, bounds, clear) {
  const taken = [];
  clear = [[0, 0, ...bounds], ...clear];
  const room = clear.map((box) => MOST_HIDDEN * shared(box, [0, 0, ...bounds]));
  return tags.map(({ box, size }) => {
    for (const spot of spots(box, ...size)) {
      const [x, y] = spot.map((value, axis) => Math.max(Math.min(value, bounds[axis] - size[axis]), 0));
      const rectangle = [x, y, x + size[0], y + size[1]];
      if (taken.some((other) => collide(rectangle, other)) || clear.some((other, i) => shared(rectangle, other) > room[i])) continue;
      taken.push(rectangle);
      clear.forEach((other, i) => (room[i] -= shared(rectangle, other)));
      return rectangle;
    }
    return null;
  });
}

/** The shortest line from a tag to its box. */
export function leader(tag, box) {
  const within = (point, [x0, y0, x1, y1]) => [Math.min(Math.max(point[0], x0), x1), Math.min(Math.max(point[1], y0), y1)];
  const end = within([(tag[0] + tag[2]) / 2, (tag[1] + tag[3]) / 2], box);
  return [within(end, tag), end];
}
