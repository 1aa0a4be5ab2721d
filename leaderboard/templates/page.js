const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// The filter. A method's whole name shows only that method, and any other word shows all names that contain it.
const filter = document.querySelector("nav input");
const rows = all("tr[data-name]");
const nameOf = (row) => row.dataset.name.toLowerCase();
const withoutSettings = (row) => nameOf(row).split(/[: ]/)[0];
const wholeNames = new Set(rows.map(withoutSettings));

function applyFilter() {
  const words = filter.value.toLowerCase().split(/[\s,]+/).filter(Boolean);
  const matches = (row, word) => (wholeNames.has(word) ? withoutSettings(row) === word : nameOf(row).includes(word));
  for (const row of rows) row.hidden = words.length > 0 && !words.some((word) => matches(row, word));
  for (const table of all(".table")) {
    const isEmpty = !table.querySelector("tbody tr:not([hidden])");
    table.querySelector("table").hidden = isEmpty;
    table.querySelector(".no-match").hidden = !isEmpty;
  }
}

// The browser scrolls a focused field into view before it reports the input, so the place is noted earlier.
let place = null;
filter.addEventListener("beforeinput", () => {
  const bar = filter.parentElement.offsetHeight;
  const table = all(".table").find((each) => each.checkVisibility() && each.getBoundingClientRect().bottom > 2 * bar);
  place = table && { table, top: Math.max(bar, table.getBoundingClientRect().top) };
});
filter.addEventListener("input", () => {
  applyFilter();
  if (place) scrollBy(0, place.table.getBoundingClientRect().top - place.top);
});

// Sorting. The first click puts the best first.
for (const heading of all("thead th")) heading.addEventListener("click", () => {
  const table = heading.closest("table"), column = heading.cellIndex;
  const direction = { ascending: "descending", descending: "ascending" }[heading.ariaSort] ?? heading.dataset.best;
  const sign = direction === "ascending" ? 1 : -1;
  const text = (row) => row.cells[column].textContent;
  const number = (row) => (column ? parseFloat(text(row).replace(/[,<†]/g, "")) : NaN);
  // Cells without a number go last, whichever way the numbers run.
  const order = (a, b) => isNaN(number(a)) - isNaN(number(b))
    || sign * (isNaN(number(a)) ? text(a).localeCompare(text(b)) : number(a) - number(b));
  table.tBodies[0].append(...all("tbody tr", table).sort(order));
  for (const other of all("thead th", table)) other.ariaSort = null;
  heading.ariaSort = direction;
});

const widths = new ResizeObserver((changes) => requestAnimationFrame(() => {
  for (const { target } of changes) target.classList.toggle("wide", target.scrollWidth > target.clientWidth);
}));
for (const box of all(".scroll")) widths.observe(box);

// A method's details. They open at the task whose table was clicked, and their address can be shared.
function openMethod(hash, section) {
  const dialog = document.getElementById(hash.slice(1));
  if (dialog?.localName !== "dialog") return;
  const parts = all("details", dialog), wanted = parts.find((part) => part.dataset.section === section) ?? parts[0];
  for (const part of parts) part.open = part === wanted;
  history.replaceState(null, "", hash);
  dialog.showModal();
}
for (const link of all("tbody a")) link.addEventListener("click", (event) => {
  event.preventDefault();
  openMethod(link.hash, link.closest("section").id);
});
for (const dialog of all("dialog")) dialog.addEventListener("close", () => {
  if (!document.querySelector("dialog[open]")) history.replaceState(null, "", location.href.split("#")[0]);
});
addEventListener("hashchange", () => openMethod(location.hash));
openMethod(location.hash);

for (const button of all(".copy")) button.addEventListener("click", async () => {
  const commands = button.previousElementSibling;
  getSelection().selectAllChildren(commands); // It can then be copied by hand where the clipboard is refused.
  await navigator.clipboard.writeText(commands.textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
});

// The verdicts on two methods. Python wrote a sentence for each pair, and they are stored compressed.
const choices = all("#compare select");
const packed = new Blob([Uint8Array.fromBase64(document.getElementById("verdicts").textContent)]);
const verdicts = new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).json();

async function compare() {
  if (!choices.length) return;
  const tables = await verdicts, [first, second] = choices.map((choice) => choice.value);
  const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  const found = tables.flatMap(([name, pairs]) => pairs
    .filter(([own, rival]) => own === first && rival === second)
    .flatMap(([, , sentence]) => [element("dt", name), element("dd", sentence)]));
  const none = [element("dt", "No verdict"), element("dd", "Choose two different methods that share a table.")];
  document.querySelector("#compare dl").replaceChildren(...(found.length ? found : none));
}
for (const choice of choices) choice.addEventListener("change", compare);

// After Back, the browser refills the fields without an event, and only once the page has been shown.
addEventListener("pageshow", () => setTimeout(() => {
  applyFilter();
  compare();
}));
