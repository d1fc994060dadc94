// Marks that are drawn but not saved. The browser keeps them, so they outlive the photo, the tab and the server.
import { boxMark, identity } from "./marks.js";

const storage = (() => {
  try {
    return localStorage;
  } catch {
    return {}; // A notebook's frame may be denied storage.
  }
})();

const name = (part) => `vcjax drafts of ${part}`;

/** Each { marks, template, mirrored }, by its photo's key. The newest is last. Release 0.1 kept `boxes` of the part. */
export function draftsOf(part) {
  const marked = ({ boxes, ...draft }) => ({ marks: boxes?.map((box) => boxMark(part, box)), ...draft });
  return Object.fromEntries(Object.entries(JSON.parse(storage[name(part)] ?? "{}")).map(([key, own]) => [key, marked(own)]));
}

/** With no draft, it forgets the photo's. */
export function keepDraft(part, key, draft) {
  const { [key]: _, ...others } = draftsOf(part);
  storage[name(part)] = JSON.stringify(draft ? { ...others, [key]: draft } : others);
}

/** A draft that is there already keeps its marks. */
export function addToDraft(part, key, draft) {
  const marks = [...draft.marks, ...(draftsOf(part)[key]?.marks ?? [])];
  keepDraft(part, key, { ...draft, marks: [...new Map(marks.map((mark) => [identity(mark), mark])).values()] });
}
