// Draws a panel with plotly. What it shows was decided in Python: see plots/panels.py.
"use strict";

const Draw = (() => {
  const { CHARACTER, axis, distance, escaped, lines, number, position, shortened, spoken, wrapped } = Scales;
  const [INK, GREY, DENSITY, EMPTY] = ["#1a1a1a", "#8c8c8c", "#c4c4c4", "#e6e6e6"];
  // For each marker, plotly's symbol and the character that stands for it in a legend.
  const MARKERS = {
    circle: ["circle", "●"],
    square: ["square", "■"],
    diamond: ["diamond", "◆"],
    triangle: ["triangle-up", "▲"],
  };
  const UNREALISTIC = "mostly unrealistic rows";
  const FONT = 11; // pixels: 8.25 pt in print
  const MARKS_A_LINE = 8;

  const isHorizontal = (panel) => panel.y.kind === "level";
  const cellsOf = (panel) => panel.layers.find((layer) => layer.type === "Cells");
  const rgb = (colour) => [1, 3, 5].map((start) => parseInt(colour.slice(start, start + 2), 16));
  const styledLines = (panel) => panel.layers.filter(({ type }) => type === "Line").map(({ style }) => style);
  // On this page a dash means an unrealistic stretch and nothing else, so markers tell lines of one colour apart.
  const needsMarkers = (panel) => styledLines(panel).some((a, _, all) =>
    all.some((b) => a.label !== b.label && a.colour === b.colour));

  // The red, green and blue of a place on a colour scale.
  function shade(scale, place) {
    if (place === null) return rgb(GREY);
    if (scale.ruler.kind === "level") return rgb(scale.colours[Math.round(place)]);
    const [low, high] = scale.ruler.limits;
    const at = Math.min(Math.max((place - low) / (high - low), 0), 1) * (scale.colours.length - 1);
    const [from, to] = [Math.floor(at), Math.ceil(at)].map((k) => rgb(scale.colours[k]));
    return from.map((part, k) => Math.round(part + (to[k] - part) * (at % 1)));
  }

  function hover(panel, layer) {
    const [along, value] = isHorizontal(panel) ? ["y", "x"] : ["x", "y"];
    const range = (from, to) => `${spoken(panel[value], from)} to ${spoken(panel[value], to)}`;
    const hovertext = layer.x.map((_, k) => {
      const place = layer.names?.[k] ?? spoken(panel[along], layer[along][k]);
      const size = layer.starts ? range(layer.starts[k], layer[value][k]) : spoken(panel[value], layer[value][k]);
      const interval = layer.lower?.[k] == null ? "" : ` (${range(layer.lower[k], layer.upper[k])})`;
      const partner = layer.shades?.[k] == null ? "" : `${panel.colours.ruler.label}: ${spoken(panel.colours.ruler, layer.shades[k])}`;
      return lines(
        [panel[along].label, place].filter(Boolean).join(": "),
        `${layer.style.label || panel[value].label}: ${size}${interval}`,
        partner,
        layer.weak?.[k] ? UNREALISTIC : "",
      );
    });
    return { hovertext, hoverinfo: "text" };
  }

  function marker({ style, weak }, size) {
    const color = weak ? weak.map((is) => (is ? "#fff" : style.colour)) : style.colour;
    return { color, size, symbol: MARKERS[style.marker][0], line: { color: style.colour, width: 1.2 }, opacity: 1 };
  }

  function errorBars(panel, layer, color) {
    if (!layer.lower) return {};
    const name = isHorizontal(panel) ? "x" : "y";
    const at = (value) => position(panel[name], value);
    const reach = (ends) => ends.map((end, k) => (end === null ? 0 : Math.abs(at(end) - at(layer[name][k]))));
    return { [`error_${name}`]: { array: reach(layer.upper), arrayminus: reach(layer.lower), width: 0, thickness: 1.2, color } };
  }

  // Each of a layer's lines as [xs, ys]. Coordinates that all lines share are given once.
  function linesOf({ x, y }) {
    const count = [x, y].find((values) => Array.isArray(values[0]))?.length ?? 1;
    return Array.from({ length: count }, (_, k) => [x, y].map((values) => (Array.isArray(values[0]) ? values[k] : values)));
  }

  // One trace that covers the cells for which `where` holds, a run of neighbours at a time.
  function covering(layer, where, look) {
    const boxes = [];
    layer.values.forEach((row, j) => row.forEach((value, i) => {
      if (value === null || !where(j, i)) return;
      const last = boxes.at(-1);
      if (last?.[1] === layer.x_edges[i] && last[2] === layer.y_edges[j]) last[1] = layer.x_edges[i + 1];
      else boxes.push([layer.x_edges[i], layer.x_edges[i + 1], layer.y_edges[j], layer.y_edges[j + 1]]);
    }));
    const x = boxes.flatMap(([left, right]) => [left, right, right, left, left, null]);
    const y = boxes.flatMap(([, , bottom, top]) => [bottom, bottom, top, top, bottom, null]);
    return boxes.length ? [{ x, y, mode: "none", fill: "toself", hoverinfo: "skip", ...look }] : [];
  }

  function cellName(panel, layer, side, k) {
    const edges = layer[`${side}_edges`];
    return `${panel[side].label}: ${layer[`${side}_names`]?.[k] ?? spoken(panel[side], (edges[k] + edges[k + 1]) / 2)}`;
  }

  const TRACES = {
    Line(panel, layer) {
      const { style, x, y, weak } = layer;
      const line = { color: style.colour, width: style.width * 1.1, shape: layer.steps ? "hv" : "linear" };
      const mode = layer.markers || needsMarkers(panel) ? "lines+markers" : "lines";
      const marks = layer.markers ? marker(layer, 5) : { ...marker(layer, 7), maxdisplayed: MARKS_A_LINE };
      const whole = { x, y, mode, line, marker: marks, ...hover(panel, layer) };
      if (!weak?.some(Boolean)) return [whole];
      const strong = { x, y: y.map((value, k) => (weak[k] ? null : value)), mode, line, marker: marks, hoverinfo: "skip" };
      return [{ ...whole, opacity: 0.55, line: { ...line, dash: "4px,3px" } }, strong];
    },
    Band(panel, { style, x, lower, upper, steps, opacity }) {
      const ends = hover(panel, { style, x, y: upper, starts: lower });
      const side = { x, mode: "lines", line: { width: 0, shape: steps ? "hv" : "linear" }, ...ends };
      return [{ ...side, y: lower }, { ...side, y: upper, fill: "tonexty", fillcolor: `rgba(${rgb(style.colour)},${opacity})` }];
    },
    Dots(panel, layer) {
      const { x, y, style } = layer;
      return [{ x, y, mode: "markers", marker: marker(layer, 7), ...errorBars(panel, layer, style.colour), ...hover(panel, layer) }];
    },
    Bars(panel, layer) {
      const { x, y, starts, thickness, opacity, style } = layer;
      const [value, orientation] = isHorizontal(panel) ? ["x", "h"] : ["y", "v"];
      const floating = starts && { base: starts, [value]: layer[value].map((end, k) => end - starts[k]) };
      const look = { type: "bar", orientation, width: thickness, marker: { color: style.colour, opacity } };
      return [{ x, y, ...floating, ...look, ...errorBars(panel, layer, INK), ...hover(panel, layer) }];
    },
    Traces(panel, layer) {
      const all = linesOf(layer);
      const [x, y] = [0, 1].map((k) => all.flatMap((line) => [...line[k], null]));
      const line = { color: layer.style.colour, width: 0.9, shape: layer.steps ? "hv" : "linear" };
      return [{ x, y, mode: "lines", line, opacity: 0.35, ...hover(panel, { style: layer.style, x, y }) }];
    },
    Scatter(panel, layer) {
      const color = layer.shades ? layer.shades.map((place) => `rgb(${shade(panel.colours, place)})`) : layer.style.colour;
      const look = { color, size: 4, opacity: layer.shades ? 0.7 : 0.4 };
      return [{ x: layer.x, y: layer.y, mode: "markers", marker: look, ...hover(panel, layer) }];
    },
    Texts(panel, { x, y, texts, style }) {
      return [{ x, y, mode: "text", text: texts.map(escaped), textfont: { color: style.colour }, hoverinfo: "skip" }];
    },
    Cells(panel, layer) {
      const { ruler, colours } = panel.colours;
      const isEmpty = (j, i) => layer.empty?.[j][i];
      const isWeak = (j, i) => layer.weak?.[j][i] && !isEmpty(j, i);
      const isDark = (j, i) => {
        const [red, green, blue] = shade(panel.colours, layer.values[j][i]);
        return 0.3 * red + 0.59 * green + 0.11 * blue < 140;
      };
      const hatching = (fgcolor) => ({ fillpattern: { shape: "/", size: 6, solidity: 0.15, fgcolor, fgopacity: 0.8, bgcolor: "rgba(0,0,0,0)" } });
      const hovertext = layer.values.map((row, j) => row.map((value, i) => lines(
        cellName(panel, layer, "x", i),
        cellName(panel, layer, "y", j),
        value === null ? "" : `${ruler.label}: ${number(value, ruler)}`,
        isEmpty(j, i) ? "no data nearby" : isWeak(j, i) ? UNREALISTIC : "",
      )));
      return [
        {
          type: "heatmap",
          x: layer.x_edges,
          y: layer.y_edges,
          z: layer.values,
          zmin: ruler.limits[0],
          zmax: ruler.limits[1],
          colorscale: colours.map((colour, k) => [k / (colours.length - 1), colour]),
          showscale: false,
          hovertext,
          hoverinfo: "text",
          hoverongaps: false,
        },
        ...covering(layer, isEmpty, { fillcolor: EMPTY }),
        ...covering(layer, (j, i) => isWeak(j, i) && isDark(j, i), hatching("#fff")),
        ...covering(layer, (j, i) => isWeak(j, i) && !isDark(j, i), hatching("#333")),
      ];
    },
  };

  // Bars from 0 to 1. Those of a histogram differ in width, so there a bar's area stands for its weight.
  function densityTrace(panel) {
    const { type, label, starts, ends, heights, names, tallest } = panel.density;
    const ruler = isHorizontal(panel) ? panel.y : panel.x;
    const [from, to] = [starts, ends].map((places) => places.map((place) => position(ruler, place)));
    let sizes = heights.map((size) => Math.min(size / (tallest || 1), 1));
    if (type === "Histogram") {
      sizes = heights.map((size, k) => size / Math.max(distance(ruler, starts[k], ends[k]), 0.01));
      const most = Math.max(...sizes);
      sizes = sizes.map((size) => Math.max(size / most, 0.03));
    }
    const middles = from.map((start, k) => (start + to[k]) / 2);
    return {
      type: "bar",
      ...(isHorizontal(panel) ? { x: sizes, y: middles, orientation: "h", xaxis: "x2" } : { x: middles, y: sizes, yaxis: "y2" }),
      width: from.map((start, k) => to[k] - start),
      marker: { color: DENSITY, line: { width: 0 } },
      hovertext: heights.map((size, k) => lines(names?.[k] ?? spoken(ruler, (starts[k] + ends[k]) / 2), `${label}: ${number(size)}`)),
      hoverinfo: "text",
    };
  }

  function aside(panel) {
    const look = { xref: "paper", x: 1, xanchor: "left", xshift: 3, showarrow: false, font: { color: "#5f6670" } };
    const [heading, ...entries] = panel.aside;
    return [
      { ...look, text: escaped(shortened(heading, 9)), yref: "paper", y: 1, yanchor: "bottom" },
      ...entries.map((text, y) => ({ ...look, text: escaped(text), y })),
    ];
  }

  function referenceLine(panel) {
    if (panel.reference === undefined) return [];
    const [value, across] = isHorizontal(panel) ? ["x", "y"] : ["y", "x"];
    const at = position(panel[value], panel.reference);
    const ends = { [`${value}0`]: at, [`${value}1`]: at, [`${across}ref`]: `${across} domain`, [`${across}0`]: 0, [`${across}1`]: 1 };
    return [{ type: "line", layer: "below", line: { color: GREY, width: 1 }, ...ends }];
  }

  // The lines of each name down the side. A ranking's names are all that tells its bars apart.
  function sideNames(panel, width) {
    const isRanking = panel.view === "ranking";
    const most = Math.max(Math.floor((width * (isRanking ? 0.45 : 0.33)) / CHARACTER), 8);
    return panel.y.names.map((name) => (isRanking ? wrapped(name, most, 4) : [shortened(name, most)]));
  }

  function height(panel, width) {
    if (cellsOf(panel)) return Math.max(340, 15 * panel.y.names.length + 90);
    if (!isHorizontal(panel)) return 250;
    const names = sideNames(panel, width);
    return Math.max(150, (3 + 14 * Math.max(1, ...names.map((name) => name.length))) * names.length + 70);
  }

  function plot(target, panel, withDensity) {
    const [width, horizontal] = [target.clientWidth, isHorizontal(panel)];
    const [tall, names] = [height(panel, width), sideNames(panel, width)];
    const side = CHARACTER * Math.max(0, ...names.flat().map((line) => line.length));
    const beside = panel.aside.length > 0 && (withDensity || !panel.density);
    const layout = {
      width,
      height: tall,
      margin: { l: 8, r: beside ? 60 : 14, t: beside ? 18 : 8, b: 8 },
      font: { family: getComputedStyle(target).fontFamily, size: FONT, color: INK },
      xaxis: axis(panel.x, width - side - 70, false, panel.x.names.map((name) => [shortened(name, 14)])),
      yaxis: axis(panel.y, tall - 60, true, names),
      showlegend: false,
      hovermode: "closest",
      hoverlabel: { bgcolor: "#fff", bordercolor: GREY, font: { color: INK }, align: "left" },
      dragmode: false,
      barmode: "overlay",
      annotations: beside ? aside(panel) : [],
      shapes: referenceLine(panel),
    };
    if (cellsOf(panel)) layout.xaxis.showgrid = layout.yaxis.showgrid = false;
    const traces = panel.layers.flatMap((layer) => TRACES[layer.type](panel, layer));
    for (const trace of traces) {
      for (const name of ["x", "y"]) trace[name] = trace[name].map((value) => position(panel[name], value));
    }
    if (withDensity && panel.density) {
      const strip = { range: [0, 1], visible: false, fixedrange: true };
      if (horizontal) {
        layout.xaxis.domain = [0, 0.86];
        layout.xaxis2 = { ...strip, domain: [0.89, 1] };
      } else {
        layout.yaxis.domain = [0.16, 1];
        layout.yaxis2 = { ...strip, domain: [0, 0.12] };
        layout.xaxis.anchor = "y2";
      }
      traces.push(densityTrace(panel));
    }
    target.style.height = `${tall}px`;
    return Plotly.react(target, traces, layout, { displayModeBar: false });
  }

  // Entries of { label, form, colour, symbol }, where the form is a class in page.css.
  function legend(panel) {
    const entries = new Map();
    const add = (entry) => entry.label && !entries.has(entry.label) && entries.set(entry.label, entry);
    const styled = panel.layers.filter((layer) => layer.style).reverse();
    for (const layer of styled) {
      const { label, colour, marker } = layer.style;
      const line = styled.find(({ type, style }) => style.label === label && (type === "Line" || type === "Traces"));
      const symbol = MARKERS[marker][1];
      const alpha = Math.round(255 * Math.min(1.4 * (layer.opacity ?? 0.3), 1)).toString(16).padStart(2, "0");
      if (line?.type === "Traces") add({ label, form: "line", colour: colour + alpha });
      else if (line) add({ label, form: "line", colour, symbol: (line.markers || needsMarkers(panel)) && symbol });
      else if (layer.opacity) add({ label, form: "area", colour: colour + alpha });
      else add({ label, form: "point", colour, symbol });
    }
    for (const { type, weak, empty } of panel.layers) {
      const form = { Line: "line dashed", Cells: "hatched" }[type];
      if (weak?.flat().some((is, k) => is && !empty?.flat()[k])) add({ label: UNREALISTIC, form: form ?? "point", colour: GREY, symbol: !form && "○" });
      if (empty?.flat().some(Boolean)) add({ label: "no data nearby", form: "area", colour: EMPTY });
    }
    return [...entries.values()];
  }

  return { height, isHorizontal, legend, linesOf, plot };
})();
