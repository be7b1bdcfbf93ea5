// A panel's rulers as words and as plotly's axes. See plots/panels.py for what a ruler holds.
"use strict";

const Scales = (() => {
  const GRID = "#eceef1";
  const DAY = 86400000;
  const CHARACTER = 6.3; // pixels, at the size of the ticks

  // Plotly reads tags and entities in every label.
  const escaped = (text) => text.replace(/[&<>]/g, (c) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;" })[c]);
  const lines = (...texts) => texts.filter(Boolean).map(escaped).join("<br>");

  function shortened(text, most) {
    const letters = [...text];
    if (letters.length <= most) return text;
    const tail = Math.floor(most / 3); // names often differ only at their end
    return `${letters.slice(0, most - tail - 1).join("")}…${letters.slice(-tail).join("")}`;
  }

  // A text as lines of at most `most` characters, broken at spaces where it can be.
  function wrapped(text, most, count) {
    const line = new RegExp(`\\S.{0,${most - 1}}(?=\\s|$)|\\S{1,${most}}`, "gu");
    return shortened(text, count * most).match(line) ?? [];
  }

  // `digits` are those of the ruler's range, so that close values far from zero stay apart.
  function number(value, ruler, digits = 4) {
    const [low, high] = ruler?.limits ?? [0, value];
    const beyondRange = Math.max(Math.floor(Math.log10(Math.abs(value / (high - low)))) || 0, 0);
    const notation = value !== 0 && Math.abs(value) < 1e-5 ? "scientific" : "standard";
    const useGrouping = Math.max(-low, high) >= 10000; // not for years
    const rounding = Number.isInteger(value) ? {} : { maximumSignificantDigits: Math.min(digits + beyondRange, 17) };
    return (value + 0).toLocaleString("en", { notation, useGrouping, ...rounding }).replace("-", "−");
  }

  function date(days) {
    const moment = new Date(Math.round(days * 86400) * 1000);
    return moment.toISOString().replace(/T00:00:00.*|\.000Z/, "").replace("T", " ");
  }

  // From a value to a position, in which equal steps are drawn at equal distances.
  function forward(ruler, value) {
    if (value === null) return null;
    return ruler.log ? Math.log(value) : ruler.knee ? Math.asinh(value / ruler.knee) : value;
  }

  const length = (ruler) => forward(ruler, ruler.limits[1]) - forward(ruler, ruler.limits[0]);
  const distance = (ruler, a, b) => Math.abs(forward(ruler, a) - forward(ruler, b)) / length(ruler);
  const markAt = (ruler, place) => ruler.marks.find(([at]) => distance(ruler, at, place) < 2e-3)?.[1];
  const isCalendar = (ruler) => ruler.kind === "date" && !ruler.marks.length;

  // A value as plotly takes it on the ruler's axis, which for a calendar is in milliseconds.
  function position(ruler, value) {
    return value !== null && isCalendar(ruler) ? value * DAY : forward(ruler, value);
  }

  function spoken(ruler, place, digits) {
    if (place === null || place === undefined) return "";
    if (ruler.kind === "level") return ruler.names[Math.round(place)] ?? "";
    return markAt(ruler, place) ?? (ruler.kind === "date" ? date(place) : number(place, ruler, digits));
  }

  function evenTicks(low, high, count, whole) {
    const rough = (high - low) / count;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = Math.max([1, 2, 5, 10].find((factor) => factor * power >= rough * 0.85) * power, whole ? 1 : 0);
    const first = Math.ceil(low / step);
    const ticks = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, k) => (first + k) * step);
    return ticks.length < 2 && count < 8 ? evenTicks(low, high, count + 1, whole) : ticks; // one gives no scale
  }

  // On a bent scale: zero, then powers of ten, then their doubles and halves, each where there is space.
  function bentTicks(ruler, low, high, count) {
    const top = Math.ceil(Math.log10(Math.max(-low, high)));
    const powers = Array.from({ length: 16 }, (_, k) => top - k);
    const sizes = [1, 5, 2].flatMap((factor) => powers.map((power) => Number(`${factor}e${power}`)));
    const ticks = [];
    for (const value of [0, ...sizes.flatMap((size) => [size, -size])]) {
      const fits = value >= low && value <= high && (!ruler.whole || Number.isInteger(value));
      if (fits && ticks.every((tick) => distance(ruler, tick, value) > 0.7 / count)) ticks.push(value);
    }
    return ticks;
  }

  // `names` are the lines of each level's name.
  function axis(ruler, pixels, upright, names) {
    const title = lines(...wrapped(ruler.label, Math.max(Math.floor(pixels / CHARACTER), 12), 2));
    const common = {
      type: "linear",
      range: ruler.limits.map((end) => position(ruler, end)),
      title: { text: title, standoff: 6, font: { size: 12 } },
      fixedrange: true,
      zeroline: false,
      automargin: true,
      gridcolor: GRID,
      ticklabelstandoff: 3,
    };
    if (ruler.kind === "level") {
      const range = upright ? [...ruler.limits].reverse() : ruler.limits;
      return { ...common, range, tickvals: names.map((_, k) => k), ticktext: names.map((name) => lines(...name)) };
    }
    if (isCalendar(ruler)) return { ...common, type: "date" };
    const [low, high] = [ruler.span[0] ?? ruler.limits[0], ruler.span[1] ?? ruler.limits[1]];
    const isLong = !upright && Math.max(-low, high) >= 10000;
    const count = Math.max(pixels / (upright ? 38 : ruler.kind === "date" ? 120 : isLong ? 84 : 62), isLong ? 2 : 3);
    const isClear = (place) => ruler.marks.every(([at]) => distance(ruler, at, place) * pixels > (upright ? 14 : 40));
    const candidates = () => (ruler.log || ruler.knee ? bentTicks(ruler, low, high, count) : evenTicks(low, high, count, ruler.whole));
    const ticks = high > low ? candidates().filter(isClear) : [];
    // Where every bin is a mark, there is space for only some of their names.
    const stride = Math.ceil(ruler.marks.length / count);
    const marks = ruler.marks.filter((_, k) => (ruler.marks.length - 1 - k) % stride === 0);
    return {
      ...common,
      tickangle: 0,
      tickvals: [...ticks, ...marks.map(([place]) => place)].map((place) => forward(ruler, place)),
      ticktext: [...ticks.map((place) => spoken(ruler, place)), ...marks.map(([, name]) => name)].map(escaped),
    };
  }

  return { CHARACTER, axis, date, distance, escaped, lines, markAt, number, position, shortened, spoken, wrapped };
})();
