// Why a mark has its verdict, and why the model made a detection.
import { count, make, named, percent } from "../static/dom.js";
import { decimal, detailsOf, pointOf } from "./records.js";
import { wordsOf } from "./tags.js";

const CONCEPTS_SHOWN = 4;

function verdict(mark, parts) {
  const part = named(parts[mark.part]);
  const overlap = (words) => (pointOf(mark) ? "" : ` They overlap by ${decimal(mark.overlap)}${words}.`);
  return {
    right: () => [`This detection is right: it fits a label.${overlap("")}`],
    misplaced: () => [`This detection is wrong: it is too far off the nearest label of its part.${overlap(", and 0.5 is needed")}`],
    confused: () => ["This detection is wrong: it lies on a label of ", named(parts[mark.label.part]), `.${overlap("")}`],
    unlabelled: () => ["This detection counts as wrong, since no ", part, " is labelled here. If you see one, the label is missing."],
    duplicate: () => [`This detection is a duplicate, which counts as wrong. One that scores ${decimal(mark.label.score)} found the same label.`],
    unscored: () => ["This is neither right nor wrong. Nobody labelled ", part, " in this photo, or this region is marked to be ignored."],
  }[mark.kind]();
}

function miss(photo, label, parts) {
  if (label.score >= 0) return [`This label is missed. A detection fits it, but scores only ${decimal(label.score)}.`];
  const near = photo.found.find((mark) => mark.label === label);
  if (!near) return ["This label is missed, and no detection in this page is near it."];
  return ["This label is missed. The strongest detection near it, ", ...wordsOf(near, parts), `, is ${near.kind === "confused" ? "of another part" : "misplaced"}.`];
}

function facts(photo, mark) {
  const [point, truth, object] = [pointOf(mark), mark.label && pointOf(mark.label), photo.objects[mark.object]];
  const words = [];
  if (point && truth) words.push(`Its point is ${((Math.hypot(point[0] - truth[0], point[1] - truth[1]) * photo.width) / photo.size[0]).toFixed(1)} pixels from the label's. `);
  if (mark.unfamiliar) words.push("The photo is unlike the training photos, so the model cannot tell how much is hidden. ");
  else if (mark.guess >= 0) words.push(`The model takes ${mark.guess}% of it to be hidden. `);
  const label = mark.isLabel ? mark : mark.label?.part === mark.part ? mark.label : null;
  if (label?.known >= 0) words.push(`The labels say that ${label.known}% is hidden. `);
  if (object) words.push("It is a part of ", named(object[0]), ` ${mark.object + 1}.`);
  return words;
}

function evidence(photo, mark, patches) {
  const why = detailsOf(photo)?.why[mark.at];
  if (!why) {
    const words = "Its evidence is not in this page. A report keeps that for the detections that the model believes, in the worst photos of an evaluation, if the method can give it. ";
    return [make("p", { className: "soft" }, words, make("code", {}, "vcjax detect --explain"), " gives it for any photo.")];
  }
  const shares = new Map();
  for (const [concept, share] of why.support) shares.set(concept, (shares.get(concept) ?? 0) + share / 1000);
  const strongest = [...shares].filter(([concept]) => patches[concept]).sort((a, b) => b[1] - a[1]).slice(0, CONCEPTS_SHOWN);
  const figures = strongest.map(([concept, share]) =>
    make("figure", {}, make("img", { src: patches[concept], alt: "" }), make("figcaption", {}, `concept ${concept}: ${percent(share)} of the vote`)));
  const words = [
    why.support.length ? `The strongest votes came from ${count(why.support.length, "green square")}.` : "No single cell stands out as its evidence.",
    why.off.length ? "Crosses were switched off, so they count neither for nor against it." : "",
    "A red tint is what the model takes for an occluder.",
    figures.length ? "A concept is a look that it learned; these are training patches of those that voted most." : "",
  ];
  return [make("p", { className: "soft" }, words.join(" ")), make("div", { className: "patches" }, ...figures)];
}

export function reason(photo, mark, { parts, patches }) {
  return [
    make("p", {}, ...(mark.kind === "missed" ? miss(photo, mark, parts) : verdict(mark, parts)), " ", ...facts(photo, mark)),
    ...(mark.isLabel ? [] : evidence(photo, mark, patches)),
  ];
}
