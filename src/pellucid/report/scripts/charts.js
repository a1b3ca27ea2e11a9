// Each chart takes one output's numbers and gives Observable Plot's options. The numbers all come from Python.
const FORMULA = "var(--formula)", NETWORK = "var(--network)";
const DASHED = { strokeDasharray: "5 4" }, GUIDE = { stroke: "currentColor", strokeOpacity: 0.45 };

const shown = (value) => (value === null ? "–" : String(value).replace("-", "−"));
const cut = (text, most) => (text.length > most ? text.slice(0, most - 1) + "…" : text);
const tick = (value) => d3.format(value && (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e6) ? ".11~e" : ".9~f")(value);
const faintness = (count) => Math.max(0.25, Math.min(0.75, 12 / Math.sqrt(count)));

const named = (labels, value) => (labels ? cut(labels[value] ?? "other", 24) : shown(value));

function rowText(data, row, formula = data.rows.formula) {
  const { label, x, y } = data.rows;
  return [
    `Row ${label[row]}`,
    ...data.inputs.map(({ name, labels }, column) => `${cut(name, 28)}: ${named(labels, x[column][row])}`),
    `${data.source} ${cut(data.target, 20)}: ${shown(y[row])}`,
    `formula: ${shown(formula[row])}`,
  ].join("\n");
}

function tip(items, x, y, title, pointer = Plot.pointer) {
  return Plot.tip(items, pointer({ x, y, title, fontSize: 12, lineWidth: 40, lineHeight: 1.2 }));
}

// Rows as dots that show their values on hover. `x` and `y` are arrays over the rows.
function dots(data, x, y, fill, rows = d3.range(data.sampled), formula = undefined) {
  const [across, up] = [(row) => x[row], (row) => y[row]];
  return [
    Plot.dot(rows, { x: across, y: up, r: rows.length > 600 ? 1.9 : 2.5, fill, fillOpacity: faintness(rows.length) }),
    tip(rows, across, up, (row) => rowText(data, row, formula)),
  ];
}

function against(data, x, y, trend) {
  const [points, hover] = dots(data, x, y, FORMULA);
  return [Plot.ruleY([0], GUIDE), points, Plot.line(d3.zip(...trend), { strokeWidth: 2, curve: "monotone-x" }), hover];
}

function diagonal(values) {
  return Plot.line(d3.extent(values).map((end) => [end, end]), GUIDE);
}

function curve(effect, values, options) {
  const x = effect.grid, marker = effect.discrete ? "dot" : undefined;
  if (effect.labels?.length > 2) {
    const ring = options.strokeDasharray ? { r: 5.5, strokeWidth: 1.8 } : { r: 3, fill: options.stroke };
    return Plot.dot(x, { x, y: values, stroke: options.stroke, clip: true, ...ring }); // labels have no order to join them in
  }
  return Plot.line(x, { x, y: values, strokeWidth: 2, marker, clip: true, ...options });
}

// Each stretch of the grid that has no rows near, reaching half way to its neighbours.
function gaps({ grid, supported }) {
  const halfway = (place, step) => (grid[place] + (grid[place + step] ?? grid[place])) / 2, found = [];
  supported.forEach((near, place) => {
    if (near) return;
    if (supported[place - 1] !== 0) found.push([halfway(place, -1)]);
    found.at(-1)[1] = halfway(place, 1);
  });
  return Plot.rectX(found, { x1: (gap) => gap[0], x2: (gap) => gap[1], fill: "currentColor", fillOpacity: 0.08 });
}

const labelAxis = (labels) => labels && { ticks: d3.range(labels.length), tickFormat: (place) => cut(labels[place], labels.length > 3 ? 9 : 14), inset: 24 };

function inputAxis(effect) {
  const ticks = labelAxis(effect.labels) ?? (effect.discrete && effect.grid.length <= 5 ? { ticks: effect.grid } : {});
  return { label: effect.name, type: effect.log ? "log" : "linear", inset: effect.discrete ? 8 : 0, ...ticks };
}

const inUnits = (words, { unit }) => (unit ? `${words} (${unit})` : words);

const agreement = (data, values) => ({
  shape: 0.68,
  x: { label: `${data.source} ${data.target}` },
  y: { label: inUnits("formula", data) },
  marks: [diagonal(data.rows.y), dots(data, data.rows.y, values, FORMULA, undefined, values)],
});

const CHARTS = {
  fit: (data) => agreement(data, data.rows.formula),

  pick: (data) => agreement(data, data.curves[data.picked].rows ?? data.rows.formula),

  candidates({ candidates: all, picked, tried, relative, unit }) {
    const candidates = all.filter((each) => each.error !== null), label = inUnits(`error ${tried}`, { unit: relative ? "%" : unit });
    const at = { x: "size", y: "error" }, [least, most] = d3.extent(candidates, (each) => each.error);
    return {
      shape: 0.7,
      x: { label: "size", inset: 8, zero: true },
      y: { label, inset: 8, insetBottom: 18, ...(least > 0 && most > 30 * least ? { type: "log" } : { zero: true }) },
      marks: [
        Plot.line(candidates.filter((each, place) => candidates.slice(0, place).every((other) => other.error > each.error)), { ...at, ...GUIDE, curve: "step-after" }),
        Plot.dot(candidates, { ...at, r: 3.5, fill: "currentColor", fillOpacity: 0.6 }),
        Plot.dot(candidates, { ...at, filter: (each) => each.place === picked, r: 6, fill: FORMULA }),
        tip(candidates, "size", "error", (each) => `size ${each.size}\n${label}: ${each.error}`),
      ],
    };
  },

  effect(data, index) {
    const effect = data.effects[index], { grid, band, network, labels } = effect, { effects: { [index]: formula }, scale } = data.curves[data.picked];
    const text = (_, place) => [
      `${cut(effect.name, 24)}: ${named(labels, grid[place])}`,
      `network: ${shown(network[place])}`,
      ...(band ? [`band: ${shown(band[0][place])} to ${shown(band[1][place])}`] : []),
      `formula: ${shown(formula[place])}`,
    ].join("\n");
    const rug = labels ? [] : [...new Set((data.rows.x[index] ?? []).slice(0, data.sampled))];
    const shade = band && { x: grid, y1: band[0], y2: band[1], clip: true };
    return {
      shape: 0.8,
      x: inputAxis(effect),
      y: { label: data.target, domain: scale },
      marks: [
        gaps(effect),
        band && (labels ? Plot.ruleX(grid, { ...shade, stroke: NETWORK, strokeOpacity: 0.2, strokeWidth: 12 }) : Plot.areaY(grid, { ...shade, fill: NETWORK, fillOpacity: 0.2 })),
        Plot.ruleX(rug, { y1: scale[0], y2: d3.interpolate(...scale)(0.035), strokeOpacity: 0.3 }),
        curve(effect, network, { stroke: NETWORK }),
        curve(effect, formula, { stroke: FORMULA, ...DASHED }),
        tip(grid, grid, network, text, Plot.pointerX),
      ],
    };
  },

  interaction(data, index) {
    const pair = data.interactions[index], [formula, scale] = data.curves[data.picked].interactions[index];
    const curves = (level) => {
      const options = { stroke: `var(--level${level})` };
      const near = (values) => values.map((value, place) => (pair.supported[level][place] ? value : null));
      return [
        curve(pair, pair.network[level], { ...options, opacity: 0.22 }),
        curve(pair, formula[level], { ...options, opacity: 0.22, strokeWidth: 1.3, ...DASHED }),
        curve(pair, near(pair.network[level]), options),
        curve(pair, near(formula[level]), { ...options, strokeWidth: 1.3, ...DASHED }),
      ];
    };
    const y = { label: data.target, domain: scale };
    return { shape: 0.7, x: inputAxis(pair), y, marks: d3.range(pair.network.length).map(curves) };
  },

  pattern: (data, _, { along, alongName, alongLog, alongLabels, errors, pattern } = data.residuals) => ({
    x: { label: alongName, type: alongLog ? "log" : "linear", ...labelAxis(alongLabels) },
    y: { label: inUnits("error", data) },
    marks: against(data, along, errors, pattern),
  }),

  scatter: (data) => ({
    x: { label: inUnits("the formula's value", data) },
    y: { label: inUnits("size of error", data) },
    marks: against(data, data.rows.formula, data.residuals.sizes, data.residuals.scatter),
  }),

  tails: ({ residuals: { tails } }) => ({
    x: { label: "expected from bell-shaped noise" },
    y: { label: "error, in usual sizes" },
    marks: [diagonal(tails[0]), Plot.dot(d3.zip(...tails), { r: 2.3, fill: FORMULA, fillOpacity: 0.75 })],
  }),

  order: (data) => ({
    x: { label: "place in the table" },
    y: { label: inUnits("error", data) },
    marks: against(data, data.residuals.position, data.residuals.errors, data.residuals.order),
  }),

  influence(data) {
    const { leverage, surprise, flagged, listed } = data.influence;
    const at = { x: (row) => leverage[row], y: (row) => surprise[row] };
    const [points, hover] = dots(data, leverage, surprise, NETWORK, d3.range(leverage.length));
    return {
      shape: 0.7,
      x: { label: "leverage", insetRight: 20 },
      y: { label: "miss, in units of the noise", inset: 8 },
      marks: [
        Plot.ruleY([0], GUIDE),
        points,
        Plot.dot(flagged, { ...at, r: 3.5, fill: FORMULA }),
        Plot.text(listed, { ...at, text: (row) => cut(data.rows.label[row], 10), dx: 6, textAnchor: "start" }),
        hover,
      ],
    };
  },

  reliance(data) {
    const { picks, rows, weights } = data.reliance, { pick, across, up } = data.chosen;
    const columns = [...data.rows.x, data.rows.y], names = [...data.inputs, { name: data.target }];
    const at = { x: (row) => columns[across][row], y: (row) => columns[up][row] };
    const axis = (column) => ({ label: names[column].name, inset: 10, type: data.effects[column]?.log && column < data.inputs.length ? "log" : "linear", ...labelAxis(names[column].labels) });
    const weight = (_, place) => weights[pick][place];
    return {
      shape: 0.7,
      x: axis(across),
      y: axis(up),
      r: { range: [0, 12] },
      marks: [
        picks.length < data.sampled ? Plot.dot(d3.range(data.sampled), { ...at, r: 1.6, fill: "currentColor", fillOpacity: 0.12 }) : null,
        Plot.dot(picks, { ...at, r: picks.length > 200 ? 2.2 : 3, fill: "currentColor", fillOpacity: faintness(picks.length) * 0.7, className: "pickable" }),
        Plot.dot(rows[pick], {
          ...at,
          r: (row, place) => Math.abs(weight(row, place)),
          fill: (row, place) => (weight(row, place) > 0 ? NETWORK : FORMULA),
          fillOpacity: 0.75,
          stroke: "var(--paper)",
          ariaLabel: (row) => data.rows.label[row],
          className: "lit",
        }),
        Plot.dot([picks[pick]], { ...at, r: 6, stroke: "currentColor", strokeWidth: 2.5 }),
        tip(picks, at.x, at.y, (row) => rowText(data, row)),
      ],
    };
  },
};

// Round values along a scale: about `count`, and at least two. A logarithmic scale gets decades, or 1, 2 and 5.
function ticksOf({ type, domain }, count) {
  const [low, high] = d3.extent(domain), inside = (value) => low <= value && value <= high;
  if (type === "log" && high > 10 * low) {
    const decades = d3.range(Math.floor(Math.log10(low)), Math.log10(high) + 1), stride = Math.ceil(decades.length / (count + 3));
    const steps = Math.log10(high / low) > count / 2 ? [1] : [1, 2, 5];
    const found = decades.filter((decade) => decade % stride === 0).flatMap((decade) => steps.map((step) => Number(`${step}e${decade}`)));
    if (found.filter(inside).length > 1) return found.filter(inside);
  }
  const ticks = d3.ticks(low, high, count);
  return ticks.length > 1 ? ticks : d3.ticks(low, high, 2 * count);
}

// Every second or third tick, where labels side by side would touch.
function spaced(ticks, width) {
  const stride = Math.ceil((ticks.length * (7 * d3.max(ticks, (value) => tick(value).length) + 6)) / width);
  return ticks.filter((_, place) => place % stride === 0);
}

function plot(kind, data, index, width) {
  const { shape = 0.5, x, y, ...options } = CHARTS[kind](data, index);
  const longest = x.tickFormat ? d3.max(x.ticks, (value) => x.tickFormat(value).length) : 0;
  const slant = longest && (6.5 * longest + 4) * x.ticks.length > width - 60 ? 5 * longest : 0; // the room that slanted labels take
  const height = Math.round(Math.min(Math.max(shape * width, 195), 360)) + slant;
  const axis = (scale, length, spacing, drawn, thin = (ticks) => ticks) => ({
    ticks: drawn && thin(ticksOf(drawn, Math.max(length / spacing, 3))),
    grid: true,
    tickFormat: tick,
    tickSize: 0,
    tickPadding: 6,
    labelArrow: "none",
    ...scale,
    label: cut(scale.label, Math.floor(width / 7)),
  });
  const draw = (marginLeft, first) => Plot.plot({
    ...options,
    width, height, marginLeft, marginRight: 18, marginTop: 24, marginBottom: 36 + slant,
    style: { fontSize: "11.5px" },
    x: { ...axis(x, width, 85, first?.scale("x"), (ticks) => spaced(ticks, width - marginLeft - 18)), labelAnchor: "center", tickRotate: slant && (18 * x.ticks.length < width - 60 ? -45 : -90) },
    y: axis(y, height, 50, first?.scale("y")),
  });
  // The ticks depend on the scales, and the margin on the ticks. Only a first drawing shows the scales.
  const first = draw(40), { ticks, tickFormat } = axis(y, height, 50, first.scale("y"));
  return draw(Math.max(14 + 7 * (d3.max(ticks, (value) => tickFormat(value).length) ?? 0), 30), first);
}

// Drops each label that would touch an earlier one of its kind. Only a chart on the page has sizes to compare.
function thinLabels(svg) {
  for (const group of svg.querySelectorAll('[aria-label$="tick label"], [aria-label=text]')) {
    if (group.innerHTML.includes("rotate(-45)")) continue; // their boxes overlap, but they do not
    const kept = [];
    for (const [label, box] of Array.from(group.children, (each) => [each, each.getBoundingClientRect()])) {
      const touches = (other) => box.left < other.right + 3 && other.left < box.right + 3 && box.top < other.bottom - 2 && other.top < box.bottom - 2;
      if (kept.some(touches)) label.remove();
      else kept.push(box);
    }
  }
}
