const locale = JSON.parse(document.body.dataset.locale);
// The decimal separator and the grouping separator.
const getNumberSymbols = (table) => (table.closest("[lang]").lang === "en" ? [".", ","] : locale.numberSymbols);
const readCells = (table) =>
  [...table.rows].map((row) =>
    [...row.cells].map((cell) => {
      const text = cell.textContent.trim().replace(/\s+/g, " ");
      if (cell.matches("td.number") && /\d$/.test(text)) return text.replaceAll("−", "-").replaceAll(" ", "").replaceAll(getNumberSymbols(table)[1], "");
      // An apostrophe stops a spreadsheet from running text as a formula.
      return text === "–" ? "" : text.replace(/^(?=[=+@-])/, "'");
    }),
  );
const formatDelimited = (table, separator) =>
  readCells(table).map((row) => row.map((text) => (/[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text)).join(separator)).join("\r\n");

for (const figure of document.querySelectorAll("figure.table")) {
  const table = figure.querySelector("table");
  const tools = figure.appendChild(Object.assign(document.createElement("div"), { className: "tools" }));
  const addButton = (textContent, onclick) => tools.append(Object.assign(document.createElement("button"), { type: "button", textContent, onclick }));
  addButton(locale.copy, ({ target }) =>
    navigator.clipboard.writeText(formatDelimited(table, "\t")).then(
      () => (target.textContent = locale.copied),
      () => (target.textContent = locale.copyFailed),
    ),
  );
  addButton(locale.save, () => {
    const href = URL.createObjectURL(new Blob(["\ufeff", formatDelimited(table, getNumberSymbols(table)[0] === "," ? ";" : ",")], { type: "text/csv" }));
    const name = table.parentElement.getAttribute("aria-label").replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 60);
    Object.assign(document.createElement("a"), { href, download: `${name}.csv` }).click();
  });
}

const contents = document.querySelector("nav details");
const desktopQuery = matchMedia("(min-width: 1000px)");
if (contents) (desktopQuery.onchange = () => (contents.open = desktopQuery.matches))();
document.querySelector("#the-evidence button")?.addEventListener("click", () => {
  for (const details of document.querySelectorAll("main details")) details.open = true;
});

// On a phone, a table that does not fit is stacked: one block for each row.
const mobileQuery = matchMedia("screen and (max-width: 560px)");
const fitTable = (container) => {
  const table = container.firstElementChild;
  table.classList.remove("stacked");
  if (!mobileQuery.matches || container.scrollWidth <= container.clientWidth) return;
  const headings = [...table.rows[0].cells].map((cell) => cell.textContent);
  for (const cell of table.querySelectorAll("td")) cell.dataset.heading = headings[cell.cellIndex];
  table.classList.add("stacked");
};
const fitTables = (root) => [...root.querySelectorAll(".table .scroll")].filter((container) => container.checkVisibility()).forEach(fitTable);
addEventListener("toggle", ({ target }) => fitTables(target), true);
(mobileQuery.onchange = () => fitTables(document))();
