// Every selector shows the same group. Its charts are all in the page already.
for (const select of document.querySelectorAll(".selector select")) {
  select.onchange = ({ target: { value } }) => {
    for (const figure of document.querySelectorAll("[data-view]")) figure.hidden = figure.dataset.view !== value;
    for (const other of document.querySelectorAll(".selector select")) {
      other.value = value;
      // The title still describes the whole sample, so it gets a prefix that states this.
      other.closest("section")?.querySelector(".title")?.setAttribute("data-whose", value && `${other[0].text}: `);
      other.nextElementSibling.hidden = other.selectedIndex >= 0;
    }
  };
}
