// Which marks and photos the controls leave, and the precision and recall of those.
import { folded } from "../static/dom.js";
import { KINDS } from "./records.js";

export class Filter {
  constructor({ part, kind, hidden, file, order, score }, parts) {
    Object.assign(this, { part: part ? parts.indexOf(part) : null, kind, band: hidden, file: folded(file), order, threshold: Number(score) });
  }

  /** The kind of error is left out of this, since precision and recall need all kinds. */
  covers = (mark) => (this.part === null || mark.part === this.part) && this.#isInBand(mark);

  #isInBand = ({ band, unfamiliar }) => !this.band || (this.band === "unfamiliar" ? Boolean(unfamiliar) : band === this.band);

  /** Whether a mark stands at the threshold: a detection that reaches it, or a label that none of those found. */
  stands = (mark) => (mark.isLabel ? mark.score < this.threshold : mark.score >= this.threshold);

  shows = (mark) => this.stands(mark) && this.covers(mark) && this.#isOfKind(mark);

  #isOfKind = ({ kind }) => !this.kind || kind === this.kind || (this.kind === "error" && Boolean(KINDS[kind].error));

  /** The photos to list, in order, the count of each kind, and the precision and recall at each threshold. */
  apply(photos) {
    const counts = Object.fromEntries(Object.keys(KINDS).map((kind) => [kind, 0]));
    const [right, wrong] = [new Uint32Array(101), new Uint32Array(101)];
    const listed = [];
    let labels = 0;
    for (const photo of photos) {
      if (this.file && !(photo.folded ??= folded(photo.name)).includes(this.file)) continue;
      const own = { photo, shown: 0, errors: 0, surest: -1 };
      for (const mark of photo.marks) {
        if (!this.covers(mark)) continue;
        const { error } = KINDS[mark.kind];
        if (mark.kind === "missed") labels++;
        else if (mark.kind !== "unscored") (error ? wrong : right)[mark.score]++;
        if (!this.stands(mark)) continue;
        counts[mark.kind]++;
        if (!this.#isOfKind(mark)) continue;
        own.shown++;
        if (error) own.errors++;
        if (error && !mark.isLabel) own.surest = Math.max(own.surest, mark.score);
      }
      if (own.shown || (this.part === null && !this.kind && !this.band)) listed.push(own);
    }
    return { photos: listed.sort(ORDERS[this.order]).map(({ photo }) => photo), counts, curve: curveOf(right, wrong, labels) };
  }
}

const names = new Intl.Collator(undefined, { numeric: true });
const ORDERS = {
  errors: (a, b) => b.errors - a.errors,
  fewest: (a, b) => a.errors - b.errors,
  surest: (a, b) => b.surest - a.surest,
  name: (a, b) => names.compare(a.photo.name, b.photo.name),
};

/** From the counts of right and wrong detections at each score. A share of nothing is NaN. */
function curveOf(right, wrong, labels) {
  const curve = [];
  for (let score = 100, hits = 0, all = 0; score >= 0; score--) {
    hits += right[score];
    all += right[score] + wrong[score];
    curve[score] = { hits, all, labels, precision: hits / all, recall: hits / labels };
  }
  return curve;
}
