// A photo with its marks, as SVG in the frame of records.py.
import { bytes, make, svg } from "../static/dom.js";
import { leader, place } from "./placing.js";
import { boxOf, detailsOf, keyOf, KINDS, pointOf, rank } from "./records.js";

const MOST_SIGNS = 32; // About as many as a card has room for. Seeking a place for hundreds would slow the slider.

const corners = ([x, y, x1, y1]) => ({ x, y, width: x1 - x, height: y1 - y });
const middle = ([x0, y0, x1, y1]) => [(x0 + x1) / 2, (y0 + y1) / 2];
const area = (mark) => (pointOf(mark) ? 0 : corners(mark.place).width * corners(mark.place).height);

/** Over a dark line, any colour can be seen on any photo. */
const lined = (tag, attributes) => [svg(tag, { ...attributes, class: "under" }), svg(tag, { ...attributes, class: "line" })];

/** `unit` is one pixel of the screen. */
function shape(photo, mark, kind, unit) {
  const mask = detailsOf(photo)?.[mark.isLabel ? "labelMasks" : "masks"][mark.at];
  const point = pointOf(mark);
  const figure = point
    ? lined("circle", { cx: point[0], cy: point[1], r: (mark.isLabel ? 7 : 3.5) * unit })
    : [...lined("rect", corners(mark.place)), mask ? svg("path", { d: mask, class: "mask" }) : ""];
  const target = point ? svg("circle", { cx: point[0], cy: point[1], r: 12 * unit, class: "target" }) : svg("rect", { ...corners(mark.place), class: "target" });
  const classes = `mark ${kind} ${mark.isLabel ? "label" : "detection"}${mask ? " masked" : ""}`;
  return svg("g", { class: classes, "data-mark": keyOf(mark) }, ...figure, target);
}

/** A mark's box in pixels of the screen, from the corner of a `view` in which one of those is a `unit`. */
export function outline(mark, view, unit) {
  const point = pointOf(mark);
  const box = (point ? [...point, ...point] : boxOf(mark)).map((value, i) => (value - view[i % 2]) / unit);
  return point ? box.map((value, i) => value + (i < 2 ? -7 : 7)) : box;
}

/** On a card there may be no room for all, so those of errors are placed first. */
function signsOf(photo, marks, unit) {
  const onScreen = (mark) => outline(mark, [0, 0], unit);
  const signs = marks.toSorted((a, b) => rank(a) - rank(b)).slice(0, MOST_SIGNS).map((mark) => ({ kind: mark.kind, box: onScreen(mark), size: [14, 14] }));
  const rectangles = place(signs, photo.size.map((side) => side / unit), [...new Set([...marks, ...photo.labels])].map(onScreen));
  return signs.flatMap(({ kind, box }, index) => {
    if (!rectangles[index]) return [];
    const [x, y] = rectangles[index];
    return svg("g", { class: `sign ${kind}`, transform: `scale(${unit})` },
      svg("path", { d: `M${leader(rectangles[index], box).join("L")}` }), svg("rect", corners(rectangles[index])), svg("text", { x: x + 7, y: y + 11.5 }, KINDS[kind].sign));
  });
}

function brackets([name, x0, y0, x1, y1], kind) {
  const arm = Math.min(x1 - x0, y1 - y0) / 6;
  const corner = (x, y, across, down) => `M${x + across * arm} ${y}H${x}v${down * arm}`;
  const d = corner(x0, y0, 1, 1) + corner(x1, y0, -1, 1) + corner(x0, y1, 1, -1) + corner(x1, y1, -1, -1);
  return svg("g", { class: `object ${kind}` }, ...lined("path", { d }));
}

function tint({ box, size: [width, height], cells }) {
  const [canvas, pixels] = [make("canvas", { width, height }), new ImageData(width, height)];
  bytes(cells).forEach((level, cell) => pixels.data.set([230, 25, 50, 0.45 * level], 4 * cell));
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return svg("image", { ...corners(box), href: canvas.toDataURL(), preserveAspectRatio: "none", class: "tint" });
}

function evidence(photo, mark) {
  const why = !mark.isLabel && detailsOf(photo)?.why[mark.at];
  if (!why) return [];
  const [half, [x2, y2]] = [why.cell / 2, pointOf(mark) ?? middle(boxOf(mark))];
  const votes = why.support.map(([, share, x, y]) =>
    svg("g", { class: "vote", "stroke-width": 2.2 * Math.sqrt(share / why.support[0][1]) },
      svg("rect", corners([x - half, y - half, x + half, y + half])), svg("line", { x1: x, y1: y, x2, y2 })));
  const arm = half / 2;
  const crosses = why.off.map(([x, y]) => `M${x - arm} ${y - arm}l${half} ${half}m0 ${-half}l${-half} ${half}`).join("");
  return [tint(detailsOf(photo).occluders[why.occluder]), svg("path", { d: crosses, class: "off" }), ...votes];
}

/**
 * Draws `marks`, and the labels that their detections were compared with, in a `view` that is `width` pixels wide.
 * A `selected` mark stands out, with its evidence and a line to each other part of its object.
 */
export function scene(photo, marks, { width, view = [0, 0, ...photo.size], selected, signs }) {
  const frame = corners(view);
  const unit = frame.width / width;
  const image = detailsOf(photo)?.image;
  const truth = new Set(marks.map((mark) => mark.label).filter((label) => label && !marks.includes(label)));
  const shapes = [...truth].map((label) => shape(photo, label, "truth", unit));
  // The smallest are on top, so that each can be clicked.
  shapes.push(...marks.toSorted((a, b) => area(b) - area(a)).map((mark) => shape(photo, mark, mark.kind, unit)));
  const chosen = [selected, selected?.label, selected?.isLabel && photo.found.find((mark) => mark.label === selected)].filter(Boolean).map(keyOf);
  for (const own of shapes) own.classList.toggle("faint", Boolean(selected) && !chosen.includes(own.dataset.mark));

  const objects = new Set(marks.map((mark) => photo.objects[mark.object]).filter(Boolean));
  const siblings = photo.objects[selected?.object] ? marks.filter((mark) => mark.object === selected.object) : [];
  const spokes = siblings.map((mark) => `M${middle(photo.objects[mark.object].slice(1))}L${middle(boxOf(mark))}`).join("");
  return svg(
    "svg",
    { class: "scene", viewBox: Object.values(frame).join(" "), role: "img", "aria-label": photo.name },
    image ? svg("image", { href: image, width: photo.size[0], height: photo.size[1], preserveAspectRatio: "none" }) : "",
    ...photo.labelledObjects.map((object) => brackets(object, "label")),
    ...[...objects].map((object) => brackets(object, "detection")),
    spokes ? svg("g", { class: "object detection spokes" }, ...lined("path", { d: spokes })) : "",
    ...(selected ? evidence(photo, selected) : []),
    ...shapes,
    ...(signs ? signsOf(photo, marks, unit) : []),
  );
}

/** A view of the photo's shape about a mark, with room for its context. */
export function around(photo, mark) {
  const [box, center] = [boxOf(mark), pointOf(mark) ?? middle(boxOf(mark))];
  const share = Math.min(0.6, Math.max(0.12, ...photo.size.map((side, axis) => (2.5 * (box[axis + 2] - box[axis])) / side)));
  const start = photo.size.map((side, axis) => Math.min(Math.max(center[axis] - (share * side) / 2, 0), side * (1 - share)));
  return [...start, ...start.map((value, axis) => value + share * photo.size[axis])];
}
