// Photos with marks on them. Boxes are corners [x0, y0, x1, y1], in pixels of the original photo.
import { clipped } from "./boxes.js";
import { picture } from "./connection.js";
import { element } from "./dom.js";
import { shapeOf } from "./marks.js";

export const isAnswered = (about) => Boolean(about?.answer) && about.answer !== "skipped";

let queue = Promise.resolve();

/** A small picture. These load one at a time, so that an answer never waits behind a gallery. */
export function thumbnail(path, properties) {
  const image = element("img", { alt: "", ...properties });
  const load = async () => image.isConnected && (image.src = await picture(path));
  queue = queue.then(load).catch((error) => error.lost || image.classList.add("gone"));
  return image;
}

/** An image of a question's region, in a frame that boxes can be placed in. */
export function photoFrame(image, [x0, y0, x1, y1]) {
  const frame = element("div", { className: "photo" }, image);
  frame.style.setProperty("--aspect", (x1 - x0) / (y1 - y0));
  return frame;
}

function outlineElement({ polygons, open }, [x0, y0, x1, y1]) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", `${x0} ${y0} ${x1 - x0} ${y1 - y0}`);
  svg.setAttribute("preserveAspectRatio", "none");
  path.setAttribute("d", polygons.map((corners) => `M${corners.join(" ")}${open ? "" : "Z"}`).join(""));
  svg.append(path);
  return svg;
}

/** An open outline lies over the whole photo, as it may have no area yet, and a ring shows where it began. */
export function markElement(mark, region, kind, colour = "") {
  const box = mark.open ? region : clipped(mark.box, region);
  const made = element("div", { className: `box as-${shapeOf(mark)} ${kind} ${mark.hidden ? "covered" : ""}` });
  if (mark.polygons.length) made.append(outlineElement(mark, box));
  const first = mark.open && mark.polygons[0].slice(0, 2);
  if (first) made.append(markElement({ point: first, box: [...first, ...first], polygons: [], hidden: true }, region, kind, colour));
  made.style.color = colour;
  const across = (pixels) => `${(100 * pixels) / (region[2] - region[0])}%`;
  const down = (pixels) => `${(100 * pixels) / (region[3] - region[1])}%`;
  Object.assign(made.style, {
    left: across(box[0] - region[0]),
    top: down(box[1] - region[1]),
    width: across(box[2] - box[0]),
    height: down(box[3] - box[1]),
  });
  return made;
}
