// Builds the cards, draws each as it comes into view, and works the controls.
"use strict";

(() => {
  const PAGE = 30; // feature cards added at a time
  const data = JSON.parse(document.getElementById("cards").textContent);
  const [search, sort, output, more, count] = ["search", "sort", "output", "more", "count"].map((id) => document.getElementById(id));
  const plots = new Map(); // from each plot's element to its panel
  const inView = new Set();
  let shown = PAGE;

  // Children that are strings become text nodes, so no name is ever read as markup.
  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children.filter(Boolean));
    return made;
  }

  const isOn = (view) => document.querySelector(`[name=view][value=${view}]`)?.checked ?? true;
  const versionOf = (card) => card.versions[output?.value] ?? card.versions[0];

  function draw(target) {
    const density = isOn("density");
    const state = `${target.clientWidth} ${density}`;
    if (!target.clientWidth || target.dataset.drawn === state || !plots.has(target)) return;
    target.dataset.drawn = state;
    Draw.plot(target, plots.get(target), density);
  }

  // One plot at a time, so that scrolling and typing never wait for long.
  let timer;
  function drawSoon() {
    clearTimeout(timer);
    const waiting = [...inView];
    const next = () => {
      if (!waiting.length) return;
      draw(waiting.shift());
      timer = setTimeout(next);
    };
    timer = setTimeout(next);
  }

  const watcher = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) inView[isIntersecting ? "add" : "delete"](target);
    drawSoon();
  }, { rootMargin: "600px" });

  function swatch(form, property, colour) {
    const made = element("i", { className: form });
    made.style[property] = colour;
    return made;
  }

  function colourKey({ ruler, colours }) {
    if (ruler.kind === "level") {
      const levels = ruler.names.map((name, k) => element("span", {}, swatch("dot", "color", colours[k]), name));
      return [element("span", {}, `${ruler.label}:`), ...levels];
    }
    const [low, high] = ruler.limits.map((place) => Draw.spoken(ruler, place, 3));
    const ramp = swatch("ramp", "background", `linear-gradient(to right, ${colours})`);
    return [element("span", {}, `${ruler.label}: `, element("span", { className: "unbroken" }, low, ramp, high))];
  }

  function figure(panel) {
    const target = element("div", { className: "plot", role: "img", ariaLabel: `${panel.heading} ${panel.title}` });
    target.style.height = `${Draw.height(panel)}px`;
    plots.set(target, panel);
    watcher.observe(target);
    const keys = Draw.legend(panel).map(([label, form, colour]) => element("span", {}, swatch(form, "color", colour), label));
    const legend = element("div", { className: "legend" }, ...keys, ...(panel.colours ? colourKey(panel.colours) : []));
    const caption = element("figcaption", {}, legend, [...panel.notes, ...panel.footer].join("; "));
    const made = element("figure", { hidden: !isOn(panel.view) }, element("h4", {}, panel.heading), target, caption);
    made.dataset.view = panel.view;
    return made;
  }

  // The CSV lines of the ICE curves and SHAP points that a card draws, for the columns of its table.
  function rowLines(card, columns) {
    const quoted = (cell) => (/[",\r\n]/.test(cell) ? `"${String(cell).replaceAll('"', '""')}"` : cell ?? "");
    return card.versions.flatMap((version) => version.charts).flatMap((panel) => {
      const horizontal = Draw.isHorizontal(panel);
      const cell = (place) => {
        if (horizontal) return panel.cells[Math.round(place)];
        const mark = Draw.markAt(panel.x, place);
        return mark ? { "−∞": "-inf", "∞": "inf" }[mark] ?? "" : panel.x.kind === "date" ? Draw.date(place) : place;
      };
      let curves = 0;
      return panel.layers.filter(({ type }) => type === "Traces" || type === "Scatter").flatMap((layer) =>
        Draw.linesOf(layer).flatMap((line) => {
          const [places, values] = horizontal ? [line[1], line[0]] : line;
          const curve = layer.type === "Traces" ? ++curves : "";
          return values.map((value, k) => {
            const fields = { ...panel.fields, grid: cell(places[k]), value, curve };
            return `${columns.map((column) => quoted(fields[column])).join(",")}\r\n`;
          });
        }));
    });
  }

  function download(card) {
    const columns = card.csv.slice(0, card.csv.indexOf("\r")).split(",");
    // Without the byte-order mark, Excel reads the file in a local encoding.
    const file = new Blob(["\ufeff", card.csv, ...rowLines(card, columns)], { type: "text/csv" });
    const name = card.title.replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-|-$/g, "").slice(0, 80) || card.id;
    const link = element("a", { href: URL.createObjectURL(file), download: `${name}.csv` });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60000);
  }

  function article(card) {
    const { text, charts } = versionOf(card);
    const rank = card.keys && element("span", { className: "rank" }, `rank ${card.keys.importance + 1}`);
    const which = output && card.versions.length > 1 && element("span", { className: "quiet" }, output.selectedOptions[0].text);
    const button = element("button", { type: "button", onclick: () => download(card) }, "Download CSV");
    const warnings = (card.warnings ?? []).map((warning) => element("p", { className: "warning" }, warning));
    return element("article", { className: "card", id: card.id },
      element("header", {}, element("h3", {}, card.title), rank, which, button),
      element("p", {}, text),
      ...warnings,
      element("div", { className: "charts" }, ...charts.map(figure)));
  }

  // Show these cards in a section, keeping those that are already there unless they are stale.
  function fill(section, cards, stale) {
    const holder = document.querySelector(`#${section} .cards`);
    if (!holder) return;
    const old = [...holder.children];
    holder.replaceChildren(...cards.map((card) => (!stale && old.find(({ id }) => id === card.id)) || article(card)));
    for (const target of old.filter((card) => !card.isConnected).flatMap((card) => [...card.querySelectorAll(".plot")])) {
      watcher.unobserve(target);
      inView.delete(target);
      plots.delete(target);
      Plotly.purge(target);
    }
  }

  function matching() {
    const wanted = search.value.trim().toLowerCase();
    const byName = (a, b) => a.title.localeCompare(b.title, "en", { numeric: true });
    const order = sort.value === "name" ? byName : (a, b) => a.keys[sort.value] - b.keys[sort.value];
    return data.features.filter((card) => card.title.toLowerCase().includes(wanted)).sort(order);
  }

  function listFeatures(stale) {
    if (!search) return;
    const cards = matching();
    fill("features", cards.slice(0, shown), stale);
    const listed = Math.min(shown, cards.length);
    count.textContent = listed === data.features.length ? "" : `Showing ${listed} of ${data.features.length} features.`;
    more.hidden = listed === cards.length;
  }

  function listAll() {
    fill("importance", data.importance, true);
    listFeatures(true);
    fill("interactions", data.interactions, true);
  }

  function follow(event) {
    const link = event.target.closest("a[href^='#']");
    if (!link) return;
    event.preventDefault(); // within a notebook's frame, a link would load the notebook itself
    const id = link.getAttribute("href").slice(1);
    if (output && link.dataset.output && output.value !== link.dataset.output) {
      output.value = link.dataset.output;
      listAll();
    }
    if (!document.getElementById(id)) {
      search.value = "";
      shown = Math.max(shown, matching().findIndex((card) => card.id === id) + 1);
      listFeatures();
    }
    document.getElementById(id).scrollIntoView();
  }

  function showViews() {
    for (const made of document.querySelectorAll("figure")) made.hidden = !isOn(made.dataset.view);
    drawSoon();
  }

  function listAfresh() {
    shown = PAGE;
    listFeatures();
  }

  search?.addEventListener("input", listAfresh);
  sort?.addEventListener("change", listAfresh);
  more?.addEventListener("click", () => {
    shown += PAGE;
    listFeatures();
  });
  output?.addEventListener("change", listAll);
  for (const box of document.querySelectorAll("[name=view]")) box.addEventListener("change", showViews);
  document.addEventListener("click", follow);
  addEventListener("resize", drawSoon);
  addEventListener("beforeprint", () => {
    document.documentElement.classList.add("printing");
    for (const target of plots.keys()) draw(target);
  });
  addEventListener("afterprint", () => {
    document.documentElement.classList.remove("printing");
    drawSoon();
  });
  listAll();
})();
