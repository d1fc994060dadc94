// The concept browser. Names come from users, so they reach the page only as text nodes and attribute values.
(() => {
  const root = document.getElementById("concepts");
  const find = (name) => root.querySelector(`[data-name="${name}"]`);
  const atlas = JSON.parse(find("atlas").textContent);
  const { concepts, photos, parts } = atlas;
  const state = { tab: "cards", selected: 0, shown: [] };

  const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
  const ap = (precision) => (100 * precision).toFixed(0);
  const bytes = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

  function make(tag, properties = {}, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  // ---- Pictures

  const swatch = (concept) => make("span", { className: "swatch", style: `background: ${concept.color}` });

  // One patch of a sheet that is `columns` wide.
  function tile(sheet, columns, index, properties = {}) {
    const style = `width: ${columns}00%; margin: -${Math.floor(index / columns)}00% 0 0 -${index % columns}00%`;
    return make("span", { className: "tile", ...properties }, make("img", { src: sheet, alt: "", style }));
  }

  function paintPlaces(canvas, concept) {
    const [rows, columns] = atlas.grid;
    const image = new ImageData(columns, rows);
    bytes(concept.places).forEach((level, cell) => image.data.set(atlas.heat[level], 4 * cell));
    Object.assign(canvas, { width: columns, height: rows }).getContext("2d").putImageData(image, 0, 0);
  }

  // Fills each cell with `colorOf(concept)`, and draws a line between neighbours of different colours.
  function paintCells(canvas, photo, colorOf) {
    const side = Math.ceil(400 / photo.columns);
    Object.assign(canvas, { width: side * photo.columns, height: side * photo.rows });
    const pen = canvas.getContext("2d");
    const colors = photo.cells.map(colorOf);
    colors.forEach((color, cell) => {
      const [x, y] = [side * (cell % photo.columns), side * Math.floor(cell / photo.columns)];
      pen.fillStyle = color;
      pen.fillRect(x, y, side, side);
      pen.fillStyle = "#fff";
      if (x && color !== colors[cell - 1]) pen.fillRect(x, y, 1, side);
      if (y && color !== colors[cell - photo.columns]) pen.fillRect(x, y, side, 1);
    });
  }

  function cover(photo, canvas) {
    const image = make("img", { src: photo.image, alt: photo.name, width: photo.columns, height: photo.rows });
    return make("span", { className: "cover" }, image, canvas);
  }

  // Hundreds of cards are quick only if each is filled as it nears the screen.
  const fillers = new Map();
  const watcher = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      watcher.unobserve(target);
      fillers.get(target)?.(target);
      fillers.delete(target);
    }
  }, { rootMargin: "600px" });

  function lazy(element, fill) {
    fillers.set(element, fill);
    watcher.observe(element);
    return element;
  }

  // ---- Cards

  function conceptCard(concept) {
    const [image, places] = [make("img", { alt: "" }), make("canvas", { width: 3, height: 2, title: "Where it fires" })];
    concept.note = make("span", { className: "soft" });
    const title = make("span", {}, swatch(concept), make("b", {}, `${concept.id}`), ` · ${percent(concept.size, 2)}`);
    const card = make(
      "button",
      { className: "card", value: concept.id, onclick: () => select(concept.id) },
      make("span", { className: "sheet" }, image),
      make("span", { className: "caption" }, title, places, concept.note),
    );
    return lazy(card, () => {
      image.src = concept.patches;
      paintPlaces(places, concept);
    });
  }

  function photoCard(photo) {
    const aspect = photo.columns / photo.rows;
    return lazy(make("figure", { className: "card", style: `flex: ${aspect} 1 ${170 * aspect}px` }), (card) => {
      const canvas = make("canvas");
      const under = ({ offsetX, offsetY }) => {
        const index = (offset, length, cells) => Math.max(0, Math.min(cells - 1, Math.floor((offset / length) * cells)));
        const row = index(offsetY, canvas.clientHeight, photo.rows);
        return photo.cells[row * photo.columns + index(offsetX, canvas.clientWidth, photo.columns)];
      };
      canvas.onclick = (event) => select(under(event));
      canvas.onmousemove = (event) => (canvas.title = `Concept ${under(event)}`);
      paintCells(canvas, photo, (id) => concepts[id].color);
      card.append(cover(photo, canvas), make("figcaption", { className: "caption" }, make("span", {}, photo.name)));
    });
  }

  // ---- The selected concept

  const heading = (title, remark) => make("h4", {}, `${title} `, make("span", {}, remark));
  const fact = (name, value, title) => make("div", { title }, make("dt", {}, name), make("dd", {}, value));

  function nearestPatches(concept) {
    const tiles = concept.sources.map(([source, distance], index) => tile(concept.patches, 3, index, {
      title: `${atlas.names[source]}\nsquared distance ${distance}`,
      className: distance < atlas.threshold ? "tile" : "tile far",
    }));
    const remark = tiles.some((patch) => patch.matches(".far")) ? "; pale where it does not fire" : "";
    return [heading("Nearest patches", `one a photo${remark}`), make("div", { className: "tiles" }, ...tiles)];
  }

  function comparison(concept) {
    const label = (text, span = 1) => make("span", { className: "heading", style: `grid-column: span ${span}` }, text);
    const row = (name, sheet, columns, mean) => [
      label(name, 4), label("mean"), label("edges"),
      ...[0, 1, 2, 3].map((index) => tile(sheet, columns, index)),
      ...[mean, mean + 1].map((index) => tile(concept.means, 4, index)),
    ];
    const own = row("this concept", concept.patches, 3, 0);
    const rival = row(`filter ${concept.filter}`, atlas.filters[concept.filter], 4, 2);
    return [
      heading("Beside a single filter", `means of the best ${atlas.averaged} patches`),
      make("div", { className: "tiles" }, ...own, ...rival),
    ];
  }

  function whereItFires(concept) {
    const places = make("canvas", { title: "All photos, stretched to one frame" });
    paintPlaces(places, concept);
    const covers = photos
      .map((photo) => [photo, photo.cells.filter((id) => id === concept.id).length])
      .filter(([, cells]) => cells)
      .sort((a, b) => b[1] - a[1])
      .slice(0, 5)
      .map(([photo]) => {
        const canvas = make("canvas", { title: photo.name });
        paintCells(canvas, photo, (id) => (id === concept.id ? "#f9560bb0" : "#ffffff55"));
        return cover(photo, canvas);
      });
    return [heading("Where it fires", "in all photos, then in some"), make("div", { className: "pair" }, places, ...covers)];
  }

  function detectedParts(concept) {
    if (!parts.length) return [];
    const rows = concept.ranking.slice(0, 4).map((part) => [parts[part], concept.precisions[part]]);
    if (concept.subset.length > 1) rows.push([concept.subset.map((part) => parts[part]).join(" + "), concept.together]);
    const bars = rows.flatMap(([name, precision]) => [
      make("span", {}, name), make("i", { style: `width: ${100 * precision}%` }), make("b", {}, ap(precision)),
    ]);
    return [heading("Parts that it detects", "AP, within 56 pixels"), make("div", { className: "bars" }, ...bars)];
  }

  function neighbours(concept) {
    const buttons = concept.neighbours.map((id) =>
      make("button", { title: `Concept ${id}`, onclick: () => select(id) }, tile(concepts[id].patches, 3, 0)));
    return buttons.length ? [heading("Similar concepts", ""), make("div", { className: "tiles" }, ...buttons)] : [];
  }

  function select(id) {
    concepts[state.selected].card.ariaCurrent = null;
    state.selected = id;
    const concept = concepts[id];
    concept.card.ariaCurrent = "true";
    find("detail").replaceChildren(
      make("h3", {}, swatch(concept), `Concept ${id}`),
      make(
        "dl",
        { className: "facts" },
        fact("size", percent(concept.size, 2), "The share of all cells that are nearest to it"),
        fact("tightness", concept.tightness.toFixed(2), "The mean cosine of those cells with it"),
        fact("photos", percent(concept.photos), "The share of photos that have such a cell"),
        fact("objectness", concept.objectness.toFixed(2), "A guess, from no labels: 0 is background, 1 is the object"),
      ),
      ...[nearestPatches, detectedParts, comparison, whereItFires, neighbours].flatMap((section) => section(concept)),
    );
  }

  // ---- Sorting and filtering

  function arrange() {
    const words = find("search").value.trim().toLowerCase();
    const part = find("part")?.value ?? "";
    const partOf = (concept) => (part === "" ? concept.ranking[0] : Number(part));
    const precision = (concept) => concept.precisions[partOf(concept)];
    const order = find("order").value;
    const key = { precision, id: (concept) => -concept.id }[order] ?? ((concept) => concept[order]);
    // A part's concepts are those that serve it best, and those at least half as good for it as its best.
    const bar = part === "" ? 0 : Math.max(...concepts.map(precision)) / 2;
    const numbers = words.split(/[\s,]+/);
    const wanted = (concept) =>
      (part === "" || precision(concept) >= bar || concept.ranking[0] === Number(part)) &&
      (!words || numbers.includes(`${concept.id}`) || parts[partOf(concept)]?.toLowerCase().includes(words));

    for (const concept of concepts) {
      concept.note.textContent = parts.length
        ? `AP ${ap(precision(concept))} · ${parts[partOf(concept)]}`
        : `in ${percent(concept.photos)} of photos`;
    }
    if (state.tab === "cards") {
      state.shown = concepts.filter(wanted).sort((a, b) => key(b) - key(a));
      find("cards").replaceChildren(...state.shown.map((concept) => concept.card));
      find("count").textContent = `${state.shown.length} of ${concepts.length} concepts`;
    } else if (state.tab === "photos") {
      const shown = photos.filter((photo) => photo.name.toLowerCase().includes(words));
      find("photos").replaceChildren(...shown.map((photo) => (photo.card ??= photoCard(photo))));
      find("count").textContent = `${shown.length} of ${atlas.views} pictures`;
    }
  }

  function show(tab) {
    state.tab = tab;
    find("search").value = "";
    for (const button of root.querySelectorAll(".tabs button")) button.ariaPressed = `${button.value === tab}`;
    for (const element of root.querySelectorAll("[data-tabs]")) element.hidden = !element.dataset.tabs.includes(tab);
    arrange();
  }

  concepts.forEach((concept, id) => {
    concept.id = id;
    concept.ranking = parts.map((_, part) => part).sort((a, b) => concept.precisions[b] - concept.precisions[a]);
    concept.card = conceptCard(concept);
  });
  for (const button of root.querySelectorAll(".tabs button")) button.onclick = () => show(button.value);
  find("search").oninput = find("order").onchange = arrange;
  find("opacity").oninput = ({ target }) => root.style.setProperty("--c-opacity", target.value);
  find("part")?.addEventListener("change", () => {
    find("order").value = "precision";
    arrange();
    select(state.shown[0]?.id ?? state.selected);
  });
  find("cards").onkeydown = (event) => {
    const columns = getComputedStyle(find("cards")).gridTemplateColumns.split(" ").length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    const next = state.shown[state.shown.indexOf(concepts[event.target.value]) + step];
    if (!next) return;
    event.preventDefault();
    next.card.focus();
    select(next.id);
  };
  show("cards");
  select(state.shown[0].id);
})();
