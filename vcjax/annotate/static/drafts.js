// Boxes that are drawn but not saved. The browser keeps them, so they outlive the photo, the tab and the server.
const storage = (() => {
  try {
    return localStorage;
  } catch {
    return {}; // A notebook's frame may be denied storage.
  }
})();

const name = (part) => `vcjax drafts of ${part}`;

/** A part's drafts, each { boxes, template, mirrored }, by their photo's key. The newest is last. */
export const draftsOf = (part) => JSON.parse(storage[name(part)] ?? "{}");

/** With no draft, it forgets the photo's. */
export function keepDraft(part, key, draft) {
  const { [key]: _, ...others } = draftsOf(part);
  storage[name(part)] = JSON.stringify(draft ? { ...others, [key]: draft } : others);
}

/** A draft that is there already keeps its boxes. */
export function addToDraft(part, key, draft) {
  const boxes = [...draft.boxes, ...(draftsOf(part)[key]?.boxes ?? [])];
  keepDraft(part, key, { ...draft, boxes: [...new Map(boxes.map((box) => [`${box}`, box])).values()] });
}
