// The panels that answer the reader: the calculator, the choice of candidate, and picking a prediction.

// Also when the page is shown again, since Back may restore a control's value without any event.
function onChange(element, update) {
  element.addEventListener("input", update);
  addEventListener("pageshow", () => setTimeout(update));
  update();
}

// The nearest dot, found here because a finger does not hover first. Capturing keeps Plot from pinning its tip.
function onNearest(holder, points, act) {
  holder.addEventListener("pointerdown", (event) => event.stopPropagation(), true);
  holder.addEventListener("click", (event) => {
    const svg = holder.firstChild, [left, top] = d3.pointer(event, svg), [toLeft, toTop] = [svg.scale("x").apply, svg.scale("y").apply];
    act(d3.minIndex(points(), ([x, y]) => Math.hypot(toLeft(x) - left, toTop(y ?? NaN) - top)));
  });
}

// To the second digit of `doubt`, so that a value and its bounds end in the same place.
function written(value, doubt) {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "–" : value > 0 ? "∞" : "−∞";
  const decade = (each) => Math.floor(Math.log10(Math.abs(each))), size = decade(value || doubt || 1);
  const digits = Math.min(Math.max(doubt > 0 ? size - decade(doubt) + 2 : 6, 2), 10);
  const text = size < -4 || size > 8 ? value.toExponential(digits - 1) : value.toFixed(Math.max(digits - size - 1, 0));
  const raised = (_, power) => "×10" + Array.from(power, (sign) => "⁰¹²³⁴⁵⁶⁷⁸⁹"[sign] ?? "⁻").join("");
  return text.replace(/e\+?(.*)/, raised).replace("-", "−");
}

function warning({ value, outOfRange, far }) {
  if (!Number.isFinite(value)) return "The formula has no value here.";
  const names = `${outOfRange.join(" and ")} ${outOfRange.length > 1 ? "are" : "is"}`;
  if (far) return `Far from the rows: ${outOfRange.length ? `${names} out of range` : "none has a combination like this"}. Trust neither the value nor its interval.`;
  return outOfRange.length ? `${names} a little beyond the rows.` : "";
}

// Returns what to call when another formula is picked.
function wireCalculator(form, data) {
  const labels = [...form.querySelectorAll("label")], controls = labels.map((label) => label.querySelector("input, select"));
  const [main, minor] = form.querySelectorAll(".fields"), concern = form.querySelector(".concern");

  function update() {
    const typed = controls.map((control) => (control.value === "" ? NaN : Number(control.value)));
    const missing = typed.some((value, field) => Number.isNaN(value) && !labels[field].hidden);
    const found = missing ? { value: NaN } : calculate(data.calculator, data.picked, typed);
    const doubt = (ends) => ends && d3.min(ends, (end) => Math.abs(end - found.value));
    const show = (element, value, ends) => ([element.value, element.textContent] = [value, written(value, doubt(ends))]);
    show(form.querySelector(".value"), found.value, found.measurement);
    for (const kind of ["measurement", "mean"]) {
      const line = form.querySelector(`.${kind}`), ends = found[kind];
      line.hidden = !ends || ends.some(Number.isNaN);
      if (ends) line.querySelectorAll("data").forEach((element, end) => show(element, ends[end], ends));
    }
    form.querySelector(".mean span").hidden = !(found.mean && (found.mean[0] < found.measurement[0] || found.mean[1] > found.measurement[1]));
    form.querySelector(".bare").hidden = found.measurement !== null;
    concern.textContent = missing ? "Type a number in each field." : warning(found);
    concern.hidden = !concern.textContent;
    concern.classList.toggle("poor", Boolean(found.far));
  }

  form.addEventListener("submit", (event) => event.preventDefault());
  onChange(form, update);
  return () => {
    const { used, needed, noisy } = data.calculator.formulas[data.picked];
    labels.forEach((label, field) => {
      label.hidden = !needed.includes(field) && !noisy.includes(field);
      label.classList.toggle("rival", needed.includes(field) && !used.includes(field));
      (needed.includes(field) ? main : minor).append(label);
    });
    minor.parentElement.hidden = !minor.querySelector("label:not([hidden])");
    update();
  };
}

function wireChoice(part, data) {
  const form = part.querySelector(".calculator"), arrange = form && wireCalculator(form, data), banner = part.querySelector(".banner");
  const radios = [...part.querySelectorAll(".candidates input")], recommended = data.picked;
  const pick = (place) => radios.find((radio) => Number(radio.value) === place)?.click();
  arrange?.();
  if (!radios.length) return;

  onChange(part.querySelector(".candidates"), () => {
    const place = Number(radios.find((radio) => radio.checked).value);
    if (place === data.picked) return;
    data.picked = place;
    for (const radio of radios) radio.closest("tr").classList.toggle("picked", radio.checked);
    for (const each of part.querySelectorAll("[data-candidate]")) each.hidden = Number(each.dataset.candidate) !== place;
    banner.hidden = place === recommended;
    banner.querySelector("b").textContent = data.candidates.find((each) => each.place === place).size;
    for (const holder of part.querySelectorAll(".chart")) if (holder.drawnAt && holder.clientWidth) draw(holder, data);
    arrange?.();
  });
  for (const radio of radios) radio.closest("tr").addEventListener("click", (event) => event.target === radio || !getSelection().isCollapsed || radio.click());
  banner.querySelector("button").addEventListener("click", () => pick(recommended));
  const points = () => data.candidates.map((each) => [each.size, each.error]);
  onNearest(part.querySelector("[data-chart=candidates]"), points, (index) => pick(data.candidates[index].place));
}

function wirePicking(panel, data) {
  const { picks, rows, weights, effective, predicted, interval } = data.reliance, { label, x, y } = data.rows;
  const holder = panel.querySelector(".chart"), names = [...data.inputs.map((each) => each.name), data.target];
  const [pick, across, up] = panel.querySelectorAll("select");
  pick.append(...picks.map((row, place) => new Option(label[row], place)));
  for (const select of [across, up]) select.append(...names.map((name, column) => new Option(name, column)));
  [pick.value, up.value] = [picks.length >> 1, names.length - 1];

  function update() {
    const place = Number(pick.value), columns = d3.range(Math.min(data.inputs.length, 3));
    data.chosen = { pick: place, across: Number(across.value), up: Number(up.value) };
    panel.querySelector(".reading").textContent =
      `For row ${label[picks[place]]} the network predicts ${shown(predicted[place])}. A new measurement should fall ` +
      `between ${shown(interval[0][place])} and ${shown(interval[1][place])}, 19 times in 20. ` +
      `The prediction is as steady as an average of about ${effective[place]} row${effective[place] === 1 ? "" : "s"}.`;
    const table = d3.select(panel).select("table").html("");
    const heads = ["Row", "Its weight", ...columns.map((column) => names[column]), data.target];
    table.append("thead").append("tr").selectAll().data(heads).join("th").attr("title", String).text((name) => cut(name, 10));
    table.append("tbody").selectAll().data(rows[place]).join("tr").selectAll()
      .data((row, rank) => [label[row], shown(weights[place][rank]), ...columns.map((column) => named(data.inputs[column].labels, x[column][row])), shown(y[row])])
      .join("td").text(String);
    fitTable(table.node().parentElement);
    if (holder.drawnAt) draw(holder, data);
  }

  const columns = [...x, y];
  onNearest(holder, () => picks.map((row) => [columns[across.value][row], columns[up.value][row]]), (place) => {
    pick.value = place;
    update();
  });
  onChange(panel, update);
}
