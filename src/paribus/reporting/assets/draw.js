// Draws a panel with plotly. What it shows was decided in Python: see plots/panels.py.
"use strict";

const Draw = (() => {
  const [INK, GREY, DENSITY, EMPTY, GRID] = ["#1a1a1a", "#8c8c8c", "#c4c4c4", "#e6e6e6", "#eceef1"];
  const DASHES = { solid: "solid", dashed: "dash", dotted: "dot", dashdot: "dashdot" };
  const SYMBOLS = { circle: "circle", square: "square", diamond: "diamond", triangle: "triangle-up" };
  const UNREALISTIC = "mostly unrealistic rows";
  const DAY = 86400000;
  const CHARACTER = 6.3; // pixels, at the size of the ticks

  // Plotly reads tags and entities in every label.
  const escaped = (text) => text.replace(/[&<>]/g, (c) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;" })[c]);
  const lines = (...texts) => texts.filter(Boolean).map(escaped).join("<br>");
  const isHorizontal = (panel) => panel.y.kind === "level";
  const cellsOf = (panel) => panel.layers.find((layer) => layer.type === "Cells");

  function shortened(text, most) {
    const letters = [...text];
    if (letters.length <= most) return text;
    const tail = Math.floor(most / 3); // names often differ only at their end
    return `${letters.slice(0, most - tail - 1).join("")}…${letters.slice(-tail).join("")}`;
  }

  function wrapped(text, pixels) {
    const most = Math.max(Math.floor(pixels / CHARACTER), 12);
    const rows = shortened(text, 2 * most).match(new RegExp(`\\S.{0,${most - 1}}(?=\\s|$)|\\S{1,${most}}`, "gu"));
    return lines(...(rows ?? []));
  }

  // `digits` are those of the ruler's range, so that close values far from zero stay apart.
  function number(value, ruler, digits = 4) {
    const [low, high] = ruler?.limits ?? [0, value];
    const maximumSignificantDigits = Math.min(digits + Math.max(Math.floor(Math.log10(Math.abs(value / (high - low)))) || 0, 0), 17);
    const notation = value !== 0 && Math.abs(value) < 1e-5 ? "scientific" : "standard";
    const useGrouping = Math.max(-low, high) >= 10000; // not for years
    const rounding = Number.isInteger(value) ? {} : { maximumSignificantDigits };
    return (value + 0).toLocaleString("en", { notation, useGrouping, ...rounding }).replace("-", "−");
  }

  const date = (days) => new Date(Math.round(days * 86400) * 1000).toISOString().replace(/T00:00:00.*|\.000Z/, "").replace("T", " ");
  const markAt = (ruler, place) => ruler.marks.find(([at]) => Math.abs(at - place) < 2e-3 * (ruler.limits[1] - ruler.limits[0]))?.[1];

  function spoken(ruler, place, digits) {
    if (place === null || place === undefined) return "";
    if (ruler.kind === "level") return ruler.names[Math.round(place)] ?? "";
    return markAt(ruler, place) ?? (ruler.kind === "date" ? date(place) : number(place, ruler, digits));
  }

  function roundTicks(low, high, count, whole) {
    const rough = (high - low) / count;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = Math.max([1, 2, 5, 10].find((factor) => factor * power >= rough * 0.85) * power, whole ? 1 : 0);
    const first = Math.ceil(low / step);
    return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, k) => (first + k) * step);
  }

  function axis(ruler, pixels, upright, room) {
    const common = { range: ruler.limits, fixedrange: true, zeroline: false, automargin: true, gridcolor: GRID, ticklabelstandoff: 3, type: "linear" };
    common.title = { text: wrapped(ruler.label, pixels), standoff: 6, font: { size: 12 } };
    if (ruler.kind === "level") {
      const ticktext = ruler.names.map((name) => escaped(shortened(name, room)));
      const range = upright ? [...ruler.limits].reverse() : ruler.limits;
      return { ...common, range, tickvals: ruler.names.map((_, k) => k), ticktext };
    }
    const [low, high] = [ruler.span[0] ?? ruler.limits[0], ruler.span[1] ?? ruler.limits[1]];
    const count = Math.max(pixels / (upright ? 38 : ruler.kind === "date" ? 120 : 62), 3);
    if (!ruler.marks.length && ruler.kind === "date") {
      return { ...common, type: "date", range: ruler.limits.map((days) => new Date(days * DAY).toISOString()) };
    }
    const isClear = (place) => ruler.marks.every(([at]) => (Math.abs(at - place) * pixels) / (ruler.limits[1] - ruler.limits[0]) > (upright ? 14 : 40));
    const ticks = high > low ? roundTicks(low, high, count, ruler.whole).filter(isClear) : [];
    // Where every bin is a mark, there is room for only some of their names.
    const stride = Math.ceil(ruler.marks.length / count);
    const marks = ruler.marks.filter((_, k) => (ruler.marks.length - 1 - k) % stride === 0);
    return {
      ...common,
      tickangle: 0,
      tickvals: [...ticks, ...marks.map(([place]) => place)],
      ticktext: [...ticks.map((place) => spoken(ruler, place)), ...marks.map(([, name]) => name)].map(escaped),
    };
  }

  function rgb(colour) {
    return [1, 3, 5].map((start) => parseInt(colour.slice(start, start + 2), 16));
  }

  function shade(scale, place) {
    if (place === null) return GREY;
    if (scale.ruler.kind === "level") return scale.colours[Math.round(place)];
    const [low, high] = scale.ruler.limits;
    const at = Math.min(Math.max((place - low) / (high - low), 0), 1) * (scale.colours.length - 1);
    const [from, to] = [Math.floor(at), Math.ceil(at)].map((k) => rgb(scale.colours[k]));
    return `rgb(${from.map((part, k) => Math.round(part + (to[k] - part) * (at % 1)))})`;
  }

  function hover(panel, layer) {
    const [along, value] = isHorizontal(panel) ? ["y", "x"] : ["x", "y"];
    const hovertext = layer.x.map((_, k) => {
      const interval = layer.lower?.[k] == null ? "" : ` (${[layer.lower, layer.upper].map((end) => spoken(panel[value], end[k])).join(" to ")})`;
      const partner = layer.shades?.[k] == null ? "" : `${panel.colours.ruler.label}: ${spoken(panel.colours.ruler, layer.shades[k])}`;
      return lines(
        [panel[along].label, spoken(panel[along], layer[along][k])].filter(Boolean).join(": "),
        `${layer.style.label || panel[value].label}: ${spoken(panel[value], layer[value][k])}${interval}`,
        partner,
        layer.weak?.[k] ? UNREALISTIC : "",
      );
    });
    return { hovertext, hoverinfo: "text" };
  }

  function marker({ style, weak }, size) {
    const color = weak ? weak.map((is) => (is ? "#fff" : style.colour)) : style.colour;
    return { color, size, symbol: SYMBOLS[style.marker], line: { color: style.colour, width: 1.2 }, opacity: 1 };
  }

  function errorBars(panel, layer, color) {
    if (!layer.lower) return {};
    const name = isHorizontal(panel) ? "x" : "y";
    const reach = (ends) => ends.map((end, k) => (end === null ? 0 : Math.abs(end - layer[name][k])));
    return { [`error_${name}`]: { array: reach(layer.upper), arrayminus: reach(layer.lower), width: 0, thickness: 1.2, color } };
  }

  // Each of a layer's lines as [xs, ys]. Coordinates that all lines share are given once.
  function linesOf({ x, y }) {
    const count = [x, y].find((values) => Array.isArray(values[0]))?.length ?? 1;
    return Array.from({ length: count }, (_, k) => [x, y].map((values) => (Array.isArray(values[0]) ? values[k] : values)));
  }

  // One trace for many rectangles, each [left, right, bottom, top].
  function rectangles(boxes, look) {
    return {
      x: boxes.flatMap(([left, right]) => [left, right, right, left, left, null]),
      y: boxes.flatMap(([, , bottom, top]) => [bottom, bottom, top, top, bottom, null]),
      mode: "none",
      fill: "toself",
      hoverinfo: "skip",
      ...look,
    };
  }

  function covering(layer, where, look) {
    const boxes = [];
    layer.values.forEach((row, j) => row.forEach((value, i) => {
      if (value === null || !where(j, i)) return;
      const last = boxes.at(-1);
      if (last?.[1] === layer.x_edges[i] && last[2] === layer.y_edges[j]) last[1] = layer.x_edges[i + 1];
      else boxes.push([layer.x_edges[i], layer.x_edges[i + 1], layer.y_edges[j], layer.y_edges[j + 1]]);
    }));
    return boxes.length ? [rectangles(boxes, look)] : [];
  }

  function cellName(ruler, edges, k) {
    const middle = (edges[k] + edges[k + 1]) / 2;
    const named = ruler.kind === "level" || markAt(ruler, middle);
    return `${ruler.label}: ${named ? spoken(ruler, middle) : edges.slice(k, k + 2).map((edge) => spoken(ruler, edge)).join(" to ")}`;
  }

  const TRACES = {
    Line(panel, layer) {
      const { style, x, y, weak } = layer;
      const line = { color: style.colour, width: style.width * 1.1, dash: DASHES[style.dash], shape: layer.steps ? "hv" : "linear" };
      const mode = layer.markers ? "lines+markers" : "lines";
      const whole = { x, y, mode, line, marker: marker(layer, 5), ...hover(panel, layer) };
      if (!weak?.some(Boolean)) return [whole];
      const strong = { x, y: y.map((value, k) => (weak[k] ? null : value)), mode, line, marker: whole.marker, hoverinfo: "skip" };
      return [{ ...whole, opacity: 0.55, line: { ...line, dash: "4px,3px" } }, strong];
    },
    Band(panel, { style, x, lower, upper, steps }) {
      const side = { x, mode: "lines", line: { width: 0, shape: steps ? "hv" : "linear" }, hoverinfo: "skip" };
      return [{ ...side, y: lower }, { ...side, y: upper, fill: "tonexty", fillcolor: `rgba(${rgb(style.colour)},0.2)` }];
    },
    Dots(panel, layer) {
      const { x, y, style } = layer;
      return [{ x, y, mode: "markers", marker: marker(layer, 7), ...errorBars(panel, layer, style.colour), ...hover(panel, layer) }];
    },
    Bars(panel, layer) {
      const look = { type: "bar", orientation: "h", width: 0.66, marker: { color: layer.style.colour } };
      return [{ x: layer.x, y: layer.y, ...look, ...errorBars(panel, layer, INK), ...hover(panel, layer) }];
    },
    Traces(panel, layer) {
      const all = linesOf(layer);
      const [x, y] = [0, 1].map((k) => all.flatMap((line) => [...line[k], null]));
      const line = { color: layer.style.colour, width: 0.9, shape: layer.steps ? "hv" : "linear" };
      return [{ x, y, mode: "lines", line, opacity: 0.35, hoverinfo: "skip" }];
    },
    Scatter(panel, layer) {
      const color = layer.shades ? layer.shades.map((place) => shade(panel.colours, place)) : layer.style.colour;
      const look = { color, size: 4, opacity: layer.shades ? 0.7 : 0.4 };
      return [{ x: layer.x, y: layer.y, mode: "markers", marker: look, ...hover(panel, layer) }];
    },
    Cells(panel, layer) {
      const { ruler, colours } = panel.colours;
      const isEmpty = (j, i) => layer.empty?.[j][i];
      const hovertext = layer.values.map((row, j) => row.map((value, i) => lines(
        cellName(panel.x, layer.x_edges, i),
        cellName(panel.y, layer.y_edges, j),
        value === null ? "" : `${ruler.label}: ${number(value, ruler)}`,
        isEmpty(j, i) ? "no data nearby" : layer.weak?.[j][i] ? UNREALISTIC : "",
      )));
      const hatching = { shape: "/", size: 6, solidity: 0.2, fgcolor: "#999", fgopacity: 0.9, bgcolor: "rgba(0,0,0,0)" };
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
        ...covering(layer, (j, i) => layer.weak?.[j][i] && !isEmpty(j, i), { fillpattern: hatching }),
      ];
    },
  };

  function densityTrace(panel) {
    const { label, starts, ends, heights, tallest } = panel.density;
    const middles = starts.map((start, k) => (start + ends[k]) / 2);
    const sizes = heights.map((size) => Math.min(size, tallest));
    const along = isHorizontal(panel) ? panel.y : panel.x;
    return {
      type: "bar",
      ...(isHorizontal(panel) ? { x: sizes, y: middles, orientation: "h", xaxis: "x2" } : { x: middles, y: sizes, yaxis: "y2" }),
      width: starts.map((start, k) => ends[k] - start),
      marker: { color: DENSITY, line: { width: 0 } },
      hovertext: heights.map((size, k) => lines(spoken(along, middles[k]), `${label}: ${number(size)}`)),
      hoverinfo: "text",
    };
  }

  function aside(panel) {
    const look = { xref: "paper", x: 1, xanchor: "left", xshift: 3, showarrow: false, font: { size: 10, color: "#5f6670" } };
    const [heading, ...entries] = panel.aside;
    return [
      { ...look, text: escaped(shortened(heading, 9)), yref: "paper", y: 1, yanchor: "bottom" },
      ...entries.map((text, y) => ({ ...look, text: escaped(text), y })),
    ];
  }

  function height(panel) {
    if (cellsOf(panel)) return Math.max(340, 15 * panel.y.names.length + 90);
    return isHorizontal(panel) ? Math.max(150, 17 * panel.y.names.length + 70) : 250;
  }

  function plot(target, panel, withDensity) {
    const [width, tall, horizontal] = [target.clientWidth, height(panel), isHorizontal(panel)];
    const room = Math.max(Math.floor((width * (panel.view === "ranking" ? 0.45 : 0.33)) / CHARACTER), 8);
    const names = CHARACTER * Math.min(Math.max(0, ...panel.y.names.map((name) => name.length)), room);
    const density = withDensity && panel.density;
    const beside = panel.aside.length > 0 && (withDensity || !panel.density);
    const layout = {
      width,
      height: tall,
      margin: { l: 8, r: beside ? 56 : 14, t: beside ? 18 : 8, b: 8 },
      font: { family: getComputedStyle(target).fontFamily, size: 11, color: INK },
      xaxis: axis(panel.x, width - (horizontal ? names + 70 : 70), false, 14),
      yaxis: axis(panel.y, tall - 60, true, room),
      showlegend: false,
      hovermode: "closest",
      hoverlabel: { bgcolor: "#fff", bordercolor: GREY, font: { color: INK }, align: "left" },
      dragmode: false,
      barmode: "overlay",
      annotations: beside ? aside(panel) : [],
    };
    if (panel.zero) Object.assign(horizontal ? layout.xaxis : layout.yaxis, { zeroline: true, zerolinecolor: GREY });
    if (cellsOf(panel)) layout.xaxis.showgrid = layout.yaxis.showgrid = false;
    const traces = panel.layers.flatMap((layer) => TRACES[layer.type](panel, layer));
    if (density) {
      const strip = { range: [0, density.tallest || 1], visible: false, fixedrange: true };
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
    for (const name of ["x", "y"]) {
      if (layout[`${name}axis`].type !== "date") continue;
      for (const trace of traces.filter((one) => !one[`${name}axis`])) {
        trace[name] = trace[name].map((days) => (days === null ? null : new Date(days * DAY).toISOString()));
        if (name === "x" && Array.isArray(trace.width)) trace.width = trace.width.map((days) => days * DAY);
      }
    }
    return Plotly.react(target, traces, layout, { displayModeBar: false });
  }

  // Entries of [label, form, colour].
  function legend(panel) {
    const entries = new Map();
    const add = (label, form, colour) => label && !entries.has(label) && entries.set(label, [label, form, colour]);
    const styled = panel.layers.filter((layer) => layer.style).reverse();
    const isLine = (label) => styled.some(({ type, style }) => style.label === label && (type === "Line" || type === "Traces"));
    for (const { type, style } of styled) {
      const point = ["square", "diamond"].includes(style.marker) ? style.marker : "dot";
      const form = isLine(style.label) ? "line" : type === "Band" ? "area" : point;
      const pale = type === "Band" || type === "Traces";
      add(style.label, form === "line" && style.dash !== "solid" ? "dashed" : form, style.colour + (pale ? "66" : ""));
    }
    for (const { type, weak, empty } of panel.layers) {
      if (weak?.flat().some((is, k) => is && !empty?.flat()[k])) add(UNREALISTIC, { Line: "dashed", Cells: "hatched" }[type] ?? "hollow", GREY);
      if (empty?.flat().some(Boolean)) add("no data nearby", "area", EMPTY);
    }
    return [...entries.values()];
  }

  return { cellsOf, date, height, isHorizontal, legend, linesOf, markAt, plot, spoken };
})();
