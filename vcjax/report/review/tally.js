// Precision and recall at the threshold, in words and as a curve.
import { count, make, percent, svg } from "../static/dom.js";
import { KINDS } from "./records.js";

export function rates({ hits, all, labels, precision, recall }) {
  const rate = (name, share, whole, words) =>
    make("span", {}, make("b", {}, `${name} ${Number.isNaN(share) ? "–" : percent(share, 1)}`), ` ${hits.toLocaleString("en")} of ${whole} ${words}`);
  return [rate("Precision", precision, count(all, "detection"), "right"), rate("Recall", recall, count(labels, "label"), "found")];
}

export const chip = (kind, ...words) => make("span", { className: `chip ${kind}` }, `${KINDS[kind].sign} `, ...words);

/** A chip for each kind that occurs. */
export const chips = (counts) =>
  Object.keys(KINDS).filter((kind) => counts[kind]).map((kind) => chip(kind, `${counts[kind].toLocaleString("en")} ${KINDS[kind].name}`));

export function plot(curve, threshold) {
  const [left, top, width, height] = [34, 8, 190, 90];
  const isKnown = ({ precision, recall }) => !Number.isNaN(precision + recall);
  const at = ({ precision, recall }) => [left + width * recall, top + height * (1 - precision)];
  const text = (x, y, words, more) => svg("text", { x, y, ...more }, words);
  const [cx, cy] = at(curve[threshold]);
  return svg(
    "svg",
    { viewBox: "0 0 236 116", role: "img", "aria-label": "Precision against recall, with a dot at the threshold" },
    svg("rect", { x: left, y: top, width, height }),
    svg("polyline", { points: curve.filter(isKnown).map(at).join(" ") }),
    isKnown(curve[threshold]) ? svg("circle", { cx, cy, r: 4 }) : "",
    text(18, top + 4, "100%"), text(27, 110, "0"), text(221, 111, "100%"), text(left + width / 2, 111, "recall"),
    text(-60, 27, "precision", { transform: "rotate(-90)" }),
  );
}
