// Photos with boxes on them. Boxes are corners [x0, y0, x1, y1], in pixels of the original photo.

/** Makes an element. Strings among the children become text, never markup. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** The region that a question is about, as an image in a frame that boxes can be placed in. */
export function photoFrame(question, size) {
  const [x0, y0, x1, y1] = question.region;
  const image = element("img", { alt: question.name, loading: size === "small" ? "lazy" : "eager" });
  image.src = `/photos/${question.key}/${size}`;
  const frame = element("div", { className: "photo" }, image);
  frame.style.setProperty("--aspect", (x1 - x0) / (y1 - y0));
  return frame;
}

export function boxElement(box, region, answered) {
  const made = element("div", { className: answered ? "box answered" : "box" });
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
