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

/** The address names a photo by its `key`, since its place in the list changes when its labels are corrected. */
export function read(root) {
  const { parts, photos, patches, ...names } = JSON.parse(root.querySelector("[data-name=contents]").textContent);
  const keyed = new Map();
  photos.forEach((photo, index) => {
    const key = keyed.has(photo.name) ? `${photo.name} ${index}` : photo.name;
    keyed.set(key, { ...photo, ...readMarks(photo, names), key, id: `${root.id}-${index}` });
  });
  return { parts, patches, keyed, photos: [...keyed.values()] };
}

function readMarks(photo, { kinds, bands }) {
  // A label's `score` is that of the detection that found it. It is missed at any higher threshold.
  const labels = photo.labels.map(([part, scored, known, band, unfamiliar, ...place], at) =>
    ({ isLabel: true, at, part, kind: scored ? "missed" : "unscored", score: -1, known, band: bands[band], unfamiliar, place }));
  const found = photo.found.map(([part, score, kind, label, overlap, guess, object, band, unfamiliar, ...place], at) =>
    ({ at, part, score, kind: kinds[kind], label: labels[label], overlap, guess, object, band: bands[band], unfamiliar, place }));
  for (const mark of found) if (mark.kind === "right") mark.label.score = mark.score;
  return { labels, found, marks: [...found, ...labels] };
}

export const rank = (mark) => (KINDS[mark.kind].error ? 0 : mark.kind === "right" ? 1 : 2);
export const keyOf = (mark) => `${mark.isLabel ? "l" : "d"}${mark.at}`;
export const boxOf = (mark) => mark.place.slice(0, 4);
export const pointOf = (mark) => (mark.place.length > 4 ? mark.place.slice(4) : null);

/** A photo's picture, masks and explanations, or null if the page had no room for them. */
export function detailsOf(photo) {
  return (photo.details ??= JSON.parse(document.getElementById(photo.id)?.textContent ?? "null"));
}
