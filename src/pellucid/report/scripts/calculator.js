// A formula's value, intervals and range check at one point: `predict`, `interval` and `outside` as Python has them.

function erf(x) {
  if (!(Math.abs(x) < 6)) return Math.sign(x);
  let term = x, sum = x;
  for (let n = 1; Math.abs(term) > 1e-17 * Math.abs(sum); n++) sum += term *= (2 * x * x) / (2 * n + 1);
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

const product = (factors) => factors.reduce((a, b) => a * b, 1);
const total = (terms) => terms.reduce((a, b) => a + b, 0);
const dot = (a, b) => total(a.map((value, place) => value * b[place]));
const unary = (value, slope) => [value, (y, u) => [slope(y, u)]];
const condition = (holds) => [(a, b) => (Number.isNaN(a) || Number.isNaN(b) ? NaN : Number(holds(a, b))), () => [0, 0]];
const chosenSlopes = (y, ...all) => all.map((each) => (each === y) / all.filter((other) => other === y).length);

// For each function its value, and its slope in each argument from the result and the arguments.
const FUNCTIONS = {
  pi: [() => Math.PI, () => []],
  add: [(...terms) => total(terms), (_, ...terms) => terms.map(() => 1)],
  mul: [(...factors) => product(factors), (_, ...all) => all.map((_, own) => product(all.filter((_, other) => other !== own)))],
  div: [(a, b) => a / b, (y, _, b) => [1 / b, -y / b]],
  pow: [Math.pow, (y, a, b) => [b * a ** (b - 1), y === 0 ? 0 : y * Math.log(a)]],
  min: [Math.min, chosenSlopes],
  max: [Math.max, chosenSlopes],
  where: [(holds, a, b) => (holds === 1 ? a : holds === 0 ? b : NaN), (_, holds) => [0, holds, 1 - holds]],
  lookup: [(index, ...table) => table[index] ?? NaN, (_, index, ...table) => [0, ...table.map((_, place) => Number(place === index))]],
  less: condition((a, b) => a < b),
  less_equal: condition((a, b) => a <= b),
  and: condition((a, b) => a && b),
  or: condition((a, b) => a || b),
  neg: unary((u) => -u, () => -1),
  sqrt: unary(Math.sqrt, (y) => 0.5 / y),
  exp: unary(Math.exp, (y) => y),
  log: unary(Math.log, (_, u) => 1 / u),
  log10: unary(Math.log10, (_, u) => 1 / (u * Math.LN10)),
  sin: unary(Math.sin, (_, u) => Math.cos(u)),
  cos: unary(Math.cos, (_, u) => -Math.sin(u)),
  tan: unary(Math.tan, (y) => 1 + y * y),
  tanh: unary(Math.tanh, (y) => 1 - y * y),
  abs: unary(Math.abs, (_, u) => Math.sign(u)),
  atan: unary(Math.atan, (_, u) => 1 / (1 + u * u)),
  asin: unary(Math.asin, (_, u) => 1 / Math.sqrt(1 - u * u)),
  acos: unary(Math.acos, (_, u) => -1 / Math.sqrt(1 - u * u)),
  sinh: unary(Math.sinh, (_, u) => Math.cosh(u)),
  cosh: unary(Math.cosh, (_, u) => Math.sinh(u)),
  asinh: unary(Math.asinh, (_, u) => 1 / Math.sqrt(u * u + 1)),
  acosh: unary(Math.acosh, (_, u) => 1 / Math.sqrt(u * u - 1)),
  atanh: unary(Math.atanh, (_, u) => 1 / (1 - u * u)),
  erf: unary(erf, (_, u) => (2 / Math.sqrt(Math.PI)) * Math.exp(-u * u)),
};

// A tree's value, and its slopes in the constants that it holds.
function forward(tree, x, constants) {
  if (!Array.isArray(tree)) return { value: tree, slopes: new Map() };
  const [name, ...parts] = tree;
  if (name === "input") return { value: x[parts[0]], slopes: new Map() };
  if (name === "constant") return { value: constants[parts[0]], slopes: new Map([[parts[0], 1]]) };
  const below = parts.map((part) => forward(part, x, constants)), values = below.map((each) => each.value);
  const value = FUNCTIONS[name][0](...values), slopes = new Map();
  FUNCTIONS[name][1](value, ...values).forEach((outer, place) => {
    if (name === "where" && outer === 0) return; // the branch that is not taken may be undefined
    below[place].slopes.forEach((inner, constant) => slopes.set(constant, (slopes.get(constant) ?? 0) + outer * inner));
  });
  return { value, slopes };
}

function linearise({ tree, labels, constants, by }, x) {
  const codes = labels.map(([index]) => forward(index, x).value);
  const { value, slopes } = forward(tree, x, constants.map((values, place) => values[codes[by[place]] ?? 0]));
  return {
    value,
    slopes: constants.map((_, place) => (Number.isFinite(slopes.get(place)) ? slopes.get(place) : 0)),
    combination: codes.reduce((before, code, place) => before * labels[place][1] + code, 0),
  };
}

function curveBand({ form, roots, t }, x) {
  const { value, slopes, combination } = linearise(form, x);
  return [value, t * Math.hypot(...(roots[combination] ?? [[NaN]]).map((row, place) => dot(row, slopes.slice(place))))];
}

function interpolate(at, knots, heights) {
  const next = d3.bisectRight(knots, at);
  if (next === 0 || next === knots.length) return heights[Math.max(next - 1, 0)];
  return d3.interpolateNumber(heights[next - 1], heights[next])((at - knots[next - 1]) / (knots[next] - knots[next - 1]));
}

// As `Band.bounds`. `kind` is "measurement" or "mean".
function bounds(band, x, kind) {
  const { power, floor } = band, [[value, halfWidth], ...rivals] = band.curves.map((each) => curveBand(each, x));
  const spanned = kind === "mean" || !band.approximate ? rivals : [], size = power ? (Math.abs(value) + floor) ** power : 1;
  let [below, above] = [-1, 1].map((side) => d3.max([halfWidth, ...spanned.map(([other, reach]) => side * (other - value) + reach)]) / size);
  if (kind === "measurement") {
    const scatter = band.scatter * Math.exp(d3.sum(band.lines, ([place, ...line]) => interpolate([...x, value][place], ...line)));
    [below, above] = [Math.hypot(below, scatter), Math.hypot(above, scatter)];
  }
  let [lower, upper] = [value - below * size, value + above * size];
  if (band.skewed) {
    const rest = 1 - power, odd = (rule) => (y) => Math.sign(y) * rule(Math.abs(y));
    const steadied = odd((y) => (rest ? ((y + floor) ** rest - floor ** rest) / rest : Math.log1p(y / floor)));
    const restored = odd((z) => (rest ? (rest * z + floor ** rest) ** (1 / rest) - floor : floor * Math.expm1(z)));
    const middle = steadied(value) + (kind === "measurement" ? band.shift : 0);
    [lower, upper] = [restored(middle - below), restored(middle + above)];
  } else if (band.positive && lower < value / 2) {
    lower = (value / 2) * Math.exp((2 * lower) / value - 1);
  }
  return [band.positive && value > 0 ? Math.max(lower, 0) : lower, upper];
}

// As `Coverage.is_far`. `typed` holds each field's number, or its label's position.
function isFar({ inputs, byLabel, envelope }, x, typed) {
  const numbers = inputs.map((place) => x[place]);
  const beyond = (ends) => ends && numbers.some((value, place) => value < ends[0][place] || value > ends[1][place]);
  if (byLabel.some(([field, ends]) => beyond(ends[typed[field]]))) return true;
  if (!envelope) return false;
  const { centre, units, normals, lows, highs, axes, patches, radii } = envelope;
  const standard = numbers.map((value, place) => (value - centre[place]) / units[place]), white = axes.map((axis) => dot(axis, standard));
  return (
    normals.some((normal, face) => dot(normal, standard) < lows[face] || dot(normal, standard) > highs[face]) ||
    patches.every((patch, place) => Math.hypot(...patch.map((value, axis) => value - white[axis])) > radii[place])
  );
}

function calculate({ start, fields, formulas, regions }, place, typed) {
  const { form, band, ranges, region } = formulas[place], x = [...start];
  fields.forEach(({ inputs, coded }, field) => inputs.forEach((input, own) => (x[input] = coded ? coded[typed[field]][own] : typed[field])));
  const beyond = (strict) => ranges.filter(([field, low, high, margin]) => Math.max(low - typed[field], typed[field] - high) > !strict * margin * (high - low));
  return {
    value: linearise(form, x).value,
    measurement: band && bounds(band, x, "measurement"),
    mean: band?.hasMean ? bounds(band, x, "mean") : null,
    outOfRange: beyond(true).map(([field]) => fields[field].name),
    far: beyond(false).length > 0 || isFar(regions[region], x, typed),
  };
}
