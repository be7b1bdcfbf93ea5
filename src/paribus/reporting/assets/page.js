// Builds the cards, draws each as it comes into view, and works the controls.
"use strict";

(() => {
  const PAGE = 30; // feature cards added at a time
  const data = JSON.parse(document.getElementById("cards").textContent);
  const [search, sort, output, more, count] = ["search", "sort", "output", "more", "count"].map((id) => document.getElementById(id));
  const switches = [...document.querySelectorAll("[name=view]")];
  const isFramed = window.top !== window; // in a notebook, the history and the address are the notebook's
  const plots = new Map(); // from each plot's element to its panel
  const inView = new Set();
  let shown = PAGE;
  let listedOutput;

  // Children that are strings become text nodes, so no name is ever read as markup.
  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children.filter(Boolean));
    return made;
  }

  const switchOf = (view) => switches.find(({ value }) => value === view);
  const isOn = (view) => switchOf(view)?.checked ?? true;
  const versionOf = (card) => card.versions[output?.value] ?? card.versions[0];

  // Drawing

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

  // Cards

  function key({ label, form, colour, symbol }) {
    const swatch = element("i", { className: form }, symbol);
    swatch.style.color = colour;
    return element("span", {}, swatch, label);
  }

  function colourKey({ ruler, colours }) {
    if (ruler.kind === "level") {
      const levels = ruler.names.map((label, k) => key({ label, form: "point", colour: colours[k], symbol: "●" }));
      return [element("span", {}, `${ruler.label}:`), ...levels];
    }
    const [low, high] = ruler.limits.map((place) => Scales.spoken(ruler, place, 3));
    const ramp = element("i", { className: "ramp" });
    ramp.style.background = `linear-gradient(to right, ${colours})`;
    return [element("span", {}, `${ruler.label}: `, element("span", { className: "unbroken" }, low, ramp, high))];
  }

  function figure(panel) {
    const target = element("div", { className: "plot", role: "img", ariaLabel: `${panel.heading} ${panel.title}` });
    target.style.height = `${Draw.height(panel, Math.min(innerWidth - 42, 560))}px`;
    plots.set(target, panel);
    watcher.observe(target);
    const legend = element("div", { className: "legend" }, ...Draw.legend(panel).map(key), ...(panel.colours ? colourKey(panel.colours) : []));
    const caption = element("figcaption", {}, legend, [...panel.notes, ...panel.footer].join("; "));
    const made = element("figure", {}, element("h4", {}, panel.heading), target, caption);
    made.dataset.view = panel.view;
    return made;
  }

  // The CSV lines of the ICE curves and SHAP points that a card draws, for the columns of its table.
  function rowLines(charts, columns) {
    const quoted = (cell) => (/[",\r\n]/.test(cell) ? `"${String(cell).replaceAll('"', '""')}"` : cell ?? "");
    return charts.filter((panel) => panel.fields).flatMap((panel) => {
      const horizontal = Draw.isHorizontal(panel);
      const cell = (place) => {
        if (horizontal) return panel.cells[Math.round(place)];
        const mark = Scales.markAt(panel.x, place);
        return mark ? { "−∞": "-inf", "∞": "inf" }[mark] ?? "(missing)" : panel.x.kind === "date" ? Scales.date(place) : place;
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
    const { csv } = versionOf(card);
    const charts = chartsOf(card);
    const columns = csv.slice(0, csv.indexOf("\r")).split(",");
    // Without the byte-order mark, Excel reads the file in a local encoding.
    const file = new Blob(["\ufeff", csv, card.csv, ...rowLines(charts, columns)], { type: "text/csv" });
    const name = [card.title, outputName(card)].join(" ").replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-|-$/g, "");
    const link = element("a", { href: URL.createObjectURL(file), download: `${name.slice(0, 80) || card.id}.csv` });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60000);
  }

  const outputName = (card) => (output && card.versions.length > 1 ? output.selectedOptions[0].text : "");

  // With many outputs, a chart leaves out those of these parts that are the same as for the first output.
  const repeated = ({ density, footer, x, y, aside } = {}) => ({ density, footer, x, y, aside });
  const chartsOf = (card) => versionOf(card).charts.map((chart, k) => ({ ...repeated(card.versions[0].charts[k]), ...chart }));

  function article(card) {
    const { text, charts, warnings, remark } = versionOf(card);
    const remarks = [outputName(card), remark].filter(Boolean).map((words) => element("span", { className: "quiet" }, words));
    const button = element("button", { type: "button", onclick: () => download(card) }, "Download CSV");
    return element("article", { className: "card", id: card.id },
      element("header", {}, element("h3", {}, card.title), ...remarks, button),
      element("p", {}, text),
      ...warnings.map((warning) => element("p", { className: "warning" }, warning)),
      element("div", { className: "charts" }, ...chartsOf(card).map(figure)),
      charts.length && element("p", { className: "quiet switched-off" }, "This card's plots are all switched off."));
  }

  // Show these cards in a section, keeping those that are already there unless they are stale.
  function fill(section, cards, stale) {
    const holder = document.querySelector(`#${section} .cards`);
    if (!holder) return;
    const old = [...holder.children];
    const made = cards.map((card) => (!stale && old.find(({ id }) => id === card.id)) || article(card));
    if (made.length === old.length && made.every((card, k) => card === old[k])) return;
    holder.replaceChildren(...made);
    for (const target of old.filter((card) => !card.isConnected).flatMap((card) => [...card.querySelectorAll(".plot")])) {
      watcher.unobserve(target);
      inView.delete(target);
      plots.delete(target);
      Plotly.purge(target);
    }
  }

  function matching() {
    // "capital gain" finds capital_gain and CapitalGain.
    const words = search.value.toLowerCase().split(/[\s_.-]+/);
    const byName = (a, b) => a.title.localeCompare(b.title, "en", { numeric: true });
    const byKey = (a, b) => versionOf(a).keys[sort.value] - versionOf(b).keys[sort.value];
    const matches = ({ title }) => words.every((word) => title.toLowerCase().includes(word));
    return data.features.filter(matches).sort(sort.value === "name" ? byName : byKey);
  }

  function featuresToList() {
    if (!search) return [];
    const cards = matching();
    const listed = Math.min(shown, cards.length);
    const some = listed ? `Showing ${listed} of ${data.features.length} features.` : "No feature has such a name.";
    count.textContent = listed === data.features.length ? "" : some;
    more.hidden = listed === cards.length;
    return cards.slice(0, shown);
  }

  // Make the whole page agree with the controls.
  function render() {
    const stale = listedOutput !== output?.value;
    listedOutput = output?.value;
    for (const [section, cards] of Object.entries(data)) fill(section, section === "features" ? featuresToList() : cards, stale);
    for (const item of document.querySelectorAll("li[data-output]")) item.hidden = item.dataset.output !== (output?.value ?? "0");
    for (const made of document.querySelectorAll("#features figure")) made.hidden = !isOn(made.dataset.view);
    drawSoon();
  }

  // The controls and the history

  function settings() {
    const off = switches.filter(({ checked }) => !checked).map(({ value }) => value);
    return { output: output?.value, search: search?.value, sort: sort?.value, off, shown };
  }

  function restore(saved) {
    for (const control of [output, search, sort]) if (control) control.value = saved[control.id];
    for (const box of switches) box.checked = !saved.off.includes(box.value);
    shown = saved.shown;
    render();
  }

  function update() {
    render();
    if (!isFramed) history.replaceState(settings(), "");
  }

  function listAfresh() {
    shown = PAGE;
    update();
    const list = document.getElementById("feature-list");
    const { top } = list.getBoundingClientRect();
    if (top < document.querySelector("nav").offsetHeight || top > innerHeight / 2) list.scrollIntoView();
  }

  // Bring a card or section into view and focus, with the plot that is cited switched on.
  function reveal(id, { plot: view, choose } = {}) {
    if (choose) output.value = choose;
    if (switchOf(view)) switchOf(view).checked = true;
    if (data.features.some((card) => card.id === id)) {
      if (!matching().some((card) => card.id === id)) search.value = "";
      shown = Math.max(shown, matching().findIndex((card) => card.id === id) + 1);
    }
    update();
    const target = document.getElementById(id);
    if (!target) return;
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
    target.scrollIntoView();
    target.querySelector(`figure[data-view="${view}"]`)?.scrollIntoView({ block: "nearest" });
  }

  function follow(event) {
    const link = event.target.closest("a[href^='#']");
    if (!link || (!isFramed && (event.ctrlKey || event.metaKey || event.shiftKey))) return;
    event.preventDefault(); // the card may not be listed yet
    if (!isFramed) history.pushState(settings(), "", link.getAttribute("href"));
    reveal(link.getAttribute("href").slice(1), link.dataset);
  }

  function arrive() {
    if (!isFramed && history.state) restore(history.state);
    else reveal(location.hash.slice(1));
  }

  search?.addEventListener("input", listAfresh);
  sort?.addEventListener("change", listAfresh);
  more?.addEventListener("click", () => {
    shown += PAGE;
    update();
  });
  for (const control of [output, ...switches]) control?.addEventListener("change", update);
  document.addEventListener("click", follow);
  addEventListener("popstate", arrive);
  addEventListener("resize", drawSoon);

  let keyWasOpen;
  const plotKey = document.querySelector("details");
  addEventListener("beforeprint", () => {
    keyWasOpen = plotKey?.open;
    if (plotKey) plotKey.open = true;
    document.documentElement.classList.add("printing");
    for (const target of plots.keys()) draw(target);
  });
  addEventListener("afterprint", () => {
    if (plotKey) plotKey.open = keyWasOpen;
    document.documentElement.classList.remove("printing");
    drawSoon();
  });
  arrive();
})();
