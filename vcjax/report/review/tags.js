// The tags that name the marks on an enlarged photo.
import { make, named, svg } from "../static/dom.js";
import { leader, place } from "./placing.js";
import { decimal, keyOf } from "./records.js";
import { outline } from "./scene.js";
import { chip } from "./tally.js";

export const wordsOf = (mark, parts) => [named(parts[mark.part]), mark.isLabel ? "" : ` ${decimal(mark.score)}`];

/**
 * Adds a tag for each of the `marks` that is in `view` to a frame, which is on the page.
 * If words leave some without a place, each has only the number of its row in the list.
 */
export function addTags(frame, view, marks, { parts, labels, objects, selected }) {
  const bounds = [frame.clientWidth, frame.clientHeight];
  const onScreen = (mark) => outline(mark, view, (view[2] - view[0]) / bounds[0]);
  const inView = ({ box: [x0, y0, x1, y1] }) => x1 >= 0 && y1 >= 0 && x0 <= bounds[0] && y0 <= bounds[1];

  const tags = marks.map((mark, index) => {
    const element = chip(mark.kind, ...wordsOf(mark, parts));
    element.dataset.mark = keyOf(mark);
    return { mark, number: index + 1, element, box: onScreen(mark) };
  }).filter((tag) => inView(tag) && (!selected || tag.mark === selected));
  for (const [number, [name, ...box]] of objects) {
    tags.push({ element: make("span", { className: "chip object" }, named(name), ` ${number + 1}`), box: onScreen({ place: box }) });
  }
  frame.append(...tags.map(({ element }) => element));
  const clear = [...new Set([...marks, ...labels])].map(onScreen);
  const arrange = () => place(tags.map(({ box, element }) => ({ box, size: [element.offsetWidth + 1, element.offsetHeight] })), bounds, clear);
  let rectangles = arrange();
  if (tags.some(({ mark }, index) => mark && !rectangles[index])) {
    for (const { mark, number, element } of tags) if (mark) element.replaceChildren(element.firstChild, `${number}`);
    rectangles = arrange();
  }

  const leaders = rectangles.map((rectangle, index) => {
    const { element, box } = tags[index];
    if (!rectangle) return element.remove();
    Object.assign(element.style, { left: `${rectangle[0]}px`, top: `${rectangle[1]}px` });
    return `M${leader(rectangle, box).join("L")}`;
  });
  frame.firstChild.after(svg("svg", { class: "leaders" }, svg("path", { d: leaders.join("") })));
}
