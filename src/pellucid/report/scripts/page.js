// Draws each chart when it first has a width, fits equations and tables to theirs, and wires up tabs and copying.

function outputData(article) {
  const data = Object.assign({}, ...Array.from(article.querySelectorAll("script"), (part) => JSON.parse(part.textContent)));
  const { rows, more } = data;
  data.sampled = rows.y.length;
  data.picked = data.candidates?.find((each) => each.chosen).place;
  if (more) {
    for (const name of ["label", "y", "formula"]) rows[name].push(...more[name]);
    rows.x.forEach((column, index) => column.push(...more.x[index]));
  }
  return data;
}

function draw(holder, data) {
  holder.replaceChildren(plot(holder.dataset.chart, data, Number(holder.dataset.index), holder.clientWidth));
  thinLabels(holder.firstChild);
}

function fitEquation(equation) {
  const inner = equation.firstElementChild, em = parseFloat(getComputedStyle(inner).fontSize);
  const indent = (part) => (part === inner ? 0 : (part.matches(".fraction") ? 2 : part.matches(".term, .cases") * 0.6) + indent(part.parentElement));
  inner.style.setProperty("--widest", d3.max(inner.querySelectorAll("math"), (part) => part.getBoundingClientRect().width / em + indent(part)) * 1.03);
}

function fitTable(holder) {
  const table = holder.firstElementChild;
  table.classList.remove("stacked");
  if (holder.scrollWidth <= holder.clientWidth || !table.tHead) return;
  const names = Array.from(table.tHead.rows[0].cells).flatMap((cell) => Array(cell.colSpan).fill(cell.textContent));
  for (const cell of table.querySelectorAll("td")) cell.dataset.column = names[cell.cellIndex];
  table.classList.add("stacked");
}

function watch(elements, act) {
  const observer = new ResizeObserver((entries) => requestAnimationFrame(() => entries.forEach(({ target }) => refresh(target))));
  const refresh = (element) => {
    if (element.clientWidth && element.drawnAt !== element.clientWidth && !element.closest("details:not([open])")) {
      act(element);
      element.drawnAt = element.clientWidth;
    }
  };
  for (const element of elements) {
    refresh(element);
    observer.observe(element);
    element.closest("details")?.addEventListener("toggle", () => refresh(element));
  }
}

for (const article of document.querySelectorAll("article")) {
  const data = outputData(article);
  if (data.reliance) wirePicking(article.querySelector(".reliance"), data);
  if (data.candidates) wireChoice(article.querySelector(".follows"), data);
  watch(article.querySelectorAll(".chart"), (holder) => draw(holder, data));
}
watch(document.querySelectorAll(".equation"), fitEquation);
watch(document.querySelectorAll(".scroll"), fitTable);

for (const exports of document.querySelectorAll(".exports")) {
  const tabs = exports.querySelectorAll(".tabs button"), texts = exports.querySelectorAll("[data-format]");
  tabs.forEach((tab, chosen) => tab.addEventListener("click", () => {
    tabs.forEach((other, index) => other.setAttribute("aria-pressed", index === chosen));
    texts.forEach((text) => (text.hidden = text.dataset.format !== tab.textContent));
  }));
}

for (const button of document.querySelectorAll(".copy")) {
  button.addEventListener("click", async () => {
    const text = button.parentElement.querySelector("pre");
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(text); // where the browser withholds the clipboard
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}

// MathML copies as bare characters, without its roots, powers and fractions. So an equation copies as formula text.
document.addEventListener("copy", (event) => {
  const selection = getSelection();
  if (selection.isCollapsed) return;
  const range = selection.getRangeAt(0), common = range.commonAncestorContainer;
  const whole = (common.closest ? common : common.parentElement).closest(".equation"), copy = document.createElement("div");
  copy.append(whole ? whole.cloneNode() : range.cloneContents());
  if (!copy.querySelector(".equation")) return;
  for (const equation of copy.querySelectorAll(".equation")) equation.replaceWith(equation.dataset.text);
  document.body.append(copy); // only on the page does it have lines, and lose its hidden parts
  event.clipboardData.setData("text/plain", whole?.dataset.text ?? copy.innerText.trim());
  copy.remove();
  event.preventDefault();
});
