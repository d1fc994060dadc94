// Patches, maps, and photos with their cells.
import { bytes, make } from "../static/dom.js";
import { atlas, concepts } from "./atlas.js";

export const swatch = (concept) => make("span", { className: "swatch", style: `background: ${concept.color}` });

/** One patch of a sheet that is `columns` wide. */
export function tile(sheet, columns, index, properties = {}) {
  const style = `width: ${columns}00%; margin: -${Math.floor(index / columns)}00% 0 0 -${index % columns}00%`;
  return make("span", { className: "tile", ...properties }, make("img", { src: sheet, alt: "", style }));
}

/** One of a concept's nearest patches, which is pale if the concept does not fire on it. */
export const patch = (concept, index, properties = {}) =>
  tile(concept.patches, 3, index, { className: index < concept.firing ? "tile" : "tile far", ...properties });

export function paintPlaces(canvas, concept) {
  const [rows, columns] = atlas.grid;
  const image = new ImageData(columns, rows);
  bytes(concept.places).forEach((level, cell) => image.data.set(atlas.heat[level], 4 * cell));
  Object.assign(canvas, { width: columns, height: rows }).getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** A photo with each cell in its concept's colour or, if one is `lit`, in the dark but for that one's cells. */
export function cover(photo, lit) {
  const side = Math.ceil(400 / photo.columns);
  const canvas = make("canvas", { width: side * photo.columns, height: side * photo.rows, className: lit ? "lit" : "" });
  const pen = canvas.getContext("2d");
  const colors = photo.cells.map((id) => (!lit ? concepts[id].color : id === lit.id ? "#0000" : "#000a"));
  const line = lit ? 3 : 1;
  colors.forEach((color, cell) => {
    const [x, y] = [side * (cell % photo.columns), side * Math.floor(cell / photo.columns)];
    pen.fillStyle = color;
    pen.fillRect(x, y, side, side);
    pen.fillStyle = lit ? "#ffd400" : "#fff";
    if (x && color !== colors[cell - 1]) pen.fillRect(x - (line >> 1), y, line, side);
    if (y && color !== colors[cell - photo.columns]) pen.fillRect(x, y - (line >> 1), side, line);
  });
  const image = make("img", { src: photo.image, alt: photo.name, width: photo.columns, height: photo.rows });
  return make("span", { className: "cover" }, image, canvas);
}
