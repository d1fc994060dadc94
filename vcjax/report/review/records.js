// What records.py and details.py wrote. A mark is a detection or a label; scores and shares are in hundredths.
export const KINDS = {
  right: { sign: "✓", name: "right" },
  misplaced: { sign: "✗", name: "misplaced", error: true },
  confused: { sign: "✗", name: "wrong part", error: true },
  unlabelled: { sign: "✗", name: "no label", error: true },
  duplicate: { sign: "=", name: "duplicate", error: true },
  missed: { sign: "?", name: "missed", error: true },
  unscored: { sign: "–", name: "not scored" },
};

export const decimal = (hundredths) => (hundredths / 100).toFixed(2);

export function read(root) {
  const { parts, kinds, photos, patches } = JSON.parse(root.querySelector("[data-name=contents]").textContent);
  return { parts, patches, photos: photos.map((photo, index) => readPhoto(photo, index, `${root.id}-${index}`, kinds)) };
}

function readPhoto(photo, index, id, kinds) {
  // A label's `score` is that of the detection that found it. It is missed at any higher threshold.
  const labels = photo.labels.map(([part, scored, hidden, ...place], at) =>
    ({ isLabel: true, at, part, kind: scored ? "missed" : "unscored", score: -1, known: hidden, hidden, place }));
  const found = photo.found.map(([part, score, kind, label, overlap, guess, object, ...place], at) =>
    ({ at, part, score, kind: kinds[kind], label: labels[label], overlap, guess, hidden: guess, object, place }));
  for (const mark of found) {
    if (mark.kind === "right") Object.assign(mark.label, { score: mark.score, hidden: mark.label.hidden < 0 ? mark.guess : mark.label.hidden });
  }
  for (const mark of found) {
    if (mark.label?.part !== mark.part) continue;
    if (mark.label.hidden < 0) mark.label.hidden = mark.guess;
    mark.hidden = mark.label.hidden;
  }
  return { ...photo, index, id, labels, found, marks: [...found, ...labels] };
}

export const keyOf = (mark) => `${mark.isLabel ? "l" : "d"}${mark.at}`;
export const boxOf = (mark) => mark.place.slice(0, 4);
export const pointOf = (mark) => (mark.place.length > 4 ? mark.place.slice(4) : null);

/** A photo's picture, masks and explanations, or null if the page had no room for them. */
export function detailsOf(photo) {
  return (photo.details ??= JSON.parse(document.getElementById(photo.id)?.textContent ?? "null"));
}
