// Which concepts and photos to list. Each list comes with a sentence that says what it holds.
import { count, folded, named } from "../static/dom.js";
import { atlas, concepts, parts, photos, photosWith } from "./atlas.js";

const best = parts.map((_, part) => Math.max(...concepts.map((concept) => concept.precisions[part])));
const detects = (concept, part) => concept.precisions[part] > 0 && concept.precisions[part] >= best[part] / 2;

/** The numbers in a search, the parts that it names, and what is neither. A part's whole name beats a piece of one. */
function read(search) {
  const found = { numbers: [], parts: [], unknown: [] };
  const partsThat = (match) => parts.flatMap((name, part) => (match(folded(name)) ? [part] : []));
  for (const term of search.split(",").map(folded).filter(Boolean)) {
    if (/^[\d\s]+$/.test(term)) {
      for (const number of term.split(/\s+/).map(Number)) found[concepts[number] ? "numbers" : "unknown"].push(number);
      continue;
    }
    const exact = partsThat((name) => name === term);
    const matching = exact.length ? exact : partsThat((name) => name.includes(term));
    found.parts.push(...matching);
    if (!matching.length) found.unknown.push(term);
  }
  return found;
}

/** `shown` has each concept with the part that it is listed for. */
export function findConcepts({ search, part, order }) {
  const found = read(search);
  const everything = Object.values(found).every((list) => !list.length);
  const sought = part ? [Number(part)] : [...new Set(found.parts)];
  const matches = (concept) => found.numbers.includes(concept.id) || found.parts.some((own) => detects(concept, own));
  const shown = concepts
    .filter((concept) => (everything || matches(concept)) && (!part || detects(concept, Number(part))))
    .map((concept) => [concept, concept.ranking.find((own) => sought.includes(own) && detects(concept, own)) ?? concept.ranking[0]]);
  const key = ([concept, own]) => (order === "precision" ? concept.precisions[own] : order === "id" ? -concept.id : concept[order]);

  const words = [`${shown.length} of ${count(concepts.length, "concept")}.`];
  const names = sought.flatMap((own) => [" or ", named(parts[own])]).slice(1);
  if (names.length) words.push(" A concept is listed for ", ...names, " if it has at least half the AP of the best for that part.");
  if (found.unknown.length) {
    const known = `Concepts are numbered 0 to ${concepts.length - 1}${parts.length ? "" : ", and these photos have no labelled parts"}.`;
    words.push(" No concept or part is called “", named(found.unknown.join(", ")), `”. ${known}`);
  }
  return { shown: shown.sort((a, b) => key(b) - key(a)), words };
}

export function findPhotos({ file }, lit) {
  const shown = (lit ? photosWith(lit) : photos).filter((photo) => folded(photo.name).includes(folded(file)));
  const words = [`${shown.length} of ${count(photos.length, "picture")}`];
  if (lit) words.push(` ${shown.length === 1 ? "has" : "have"} concept ${lit.id}`);
  if (folded(file)) words.push(", with “", named(file.trim()), "” in the file's name");
  words.push(photos.length < atlas.views ? `. The other ${count(atlas.views - photos.length, "picture")} are not in this page.` : ".");
  return { shown, words };
}
