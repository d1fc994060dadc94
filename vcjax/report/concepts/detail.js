// The panel about the selected concept.
import { make, named, percent } from "../static/dom.js";
import { ap, atlas, concepts, parts, photosWith } from "./atlas.js";
import { cover, paintPlaces, patch, swatch, tile } from "./pictures.js";

const heading = (title, remark) => make("h4", {}, `${title} `, make("span", {}, remark));
const fact = (name, value, title) => make("div", { title }, make("dt", {}, name), make("dd", {}, value));

function nearestPatches(concept) {
  const tiles = concept.sources.map(([source, distance], index) => patch(concept, index, { title: `${atlas.names[source]}\nsquared distance ${distance}` }));
  const remark = concept.firing < tiles.length ? "; pale where it does not fire" : "";
  return [heading("Nearest patches", `one a photo${remark}`), make("div", { className: "tiles" }, ...tiles)];
}

function comparison(concept) {
  const label = (text, span = 1) => make("span", { className: "heading", style: `grid-column: span ${span}` }, text);
  const row = (name, nth, mean) => [
    label(name, 4), label("mean"), label("edges"),
    ...[0, 1, 2, 3].map((index) => nth(index)),
    ...[mean, mean + 1].map((index) => tile(concept.means, 4, index)),
  ];
  const own = row("this concept", (index) => patch(concept, index), 0);
  const rival = row(`filter ${concept.filter}`, (index) => tile(atlas.filters[concept.filter], 4, index), 2);
  return [
    heading("Beside a single filter", `means of the best ${atlas.averaged} patches`),
    make("div", { className: "tiles" }, ...own, ...rival),
  ];
}

function whereItFires(concept) {
  const places = paintPlaces(make("canvas", { title: "All photos, stretched to one frame" }), concept);
  const covers = photosWith(concept).slice(0, 5).map((photo) => Object.assign(cover(photo, concept), { title: photo.name }));
  return [heading("Where it fires", "in all photos, then in some"), make("div", { className: "pair" }, places, ...covers)];
}

function detectedParts(concept) {
  if (!parts.length) return [];
  const rows = concept.ranking.slice(0, 4).map((part) => [parts[part], concept.precisions[part]]);
  if (concept.subset.length > 1) rows.push([concept.subset.map((part) => parts[part]).join(" + "), concept.together]);
  const bars = rows.flatMap(([name, precision]) => [
    make("span", {}, named(name)), make("i", { style: `width: ${100 * precision}%` }), make("b", {}, ap(precision)),
  ]);
  return [heading("Parts that it detects", "AP, within 56 pixels"), make("div", { className: "bars" }, ...bars)];
}

function neighbours(concept, select) {
  const buttons = concept.neighbours.map((id) =>
    make("button", { title: `Concept ${id}`, onclick: () => select(id) }, patch(concepts[id], 0)));
  return buttons.length ? [heading("Similar concepts", ""), make("div", { className: "tiles" }, ...buttons)] : [];
}

export const title = (concept) => [swatch(concept), `Concept ${concept.id}`];

export const describe = (concept, select) => [
  make(
    "dl",
    { className: "facts" },
    fact("size", percent(concept.size, 2), "The share of all cells that are nearest to it"),
    fact("tightness", concept.tightness.toFixed(2), "The mean cosine of those cells with it"),
    fact("photos", percent(concept.photos), "The share of photos that have such a cell"),
    fact("objectness", concept.objectness.toFixed(2), "A guess, from no labels: 0 is background, 1 is the object"),
  ),
  ...[nearestPatches, detectedParts, comparison, whereItFires, neighbours].flatMap((section) => section(concept, select)),
];
