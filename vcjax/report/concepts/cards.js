// The card of a concept, and that of a photo.
import { lazy, make, percent } from "../static/dom.js";
import { cover, paintPlaces, patch, swatch } from "./pictures.js";

const PATCHES = 6;

/** Its last span is left for a remark. */
export function conceptCard(concept, select) {
  const [sheet, places] = [make("span", { className: "sheet" }), make("canvas", { width: 3, height: 2, title: "Where it fires" })];
  const title = make("span", {}, swatch(concept), make("b", {}, `${concept.id}`), ` · ${percent(concept.size, 2)}`);
  const card = make(
    "button",
    { className: "card", value: concept.id, onclick: () => select(concept.id) },
    sheet,
    make("span", { className: "caption" }, title, places, make("span", { className: "soft" })),
  );
  return lazy(card, () => {
    const firing = Array.from({ length: Math.min(concept.firing, PATCHES) }, (_, index) => patch(concept, index));
    sheet.replaceChildren(...(firing.length ? firing : [make("span", { className: "none" }, "No patch is near enough to fire it")]));
    paintPlaces(places, concept);
  });
}

/** Its size is known before it is filled, so that Back returns to the same place on the page. */
export function photoCard(photo, lit, select) {
  const aspect = photo.columns / photo.rows;
  const frame = make("div", { style: `aspect-ratio: ${aspect}` });
  const caption = make("figcaption", { className: "caption" }, make("span", { title: photo.name }, photo.name));
  const under = ({ offsetX, offsetY }) => {
    const index = (offset, length, cells) => Math.max(0, Math.min(cells - 1, Math.floor((offset / length) * cells)));
    const row = index(offsetY, frame.clientHeight, photo.rows);
    return photo.cells[row * photo.columns + index(offsetX, frame.clientWidth, photo.columns)];
  };
  frame.onclick = (event) => select(under(event));
  frame.onmousemove = (event) => (frame.title = `Concept ${under(event)}`);
  const card = make("figure", { className: "card", style: `flex: ${aspect} 1 ${140 * aspect}px` }, frame, caption);
  return lazy(card, () => frame.replaceChildren(cover(photo, lit)));
}
