// What browser.py wrote into the page.
export const atlas = JSON.parse(document.querySelector("#concepts [data-name=atlas]").textContent);
export const { concepts, photos, parts } = atlas;

concepts.forEach((concept, id) => {
  concept.id = id;
  concept.ranking = parts.map((_, part) => part).sort((a, b) => concept.precisions[b] - concept.precisions[a]);
});

export const ap = (precision) => (100 * precision).toFixed(0);

/** The photos in which a concept has cells, those with the largest share first. */
export function photosWith(concept) {
  const share = (photo) => photo.cells.filter((id) => id === concept.id).length / photo.cells.length;
  return photos.map((photo) => [photo, share(photo)]).filter(([, own]) => own).sort((a, b) => b[1] - a[1]).map(([photo]) => photo);
}
