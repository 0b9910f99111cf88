"use strict";
const form = document.getElementById("filters");
const rows = Array.from(document.querySelectorAll("#matrix tbody tr"), (row) => ({
  row,
  text: row.cells[0].textContent.toLowerCase(),
  group: row.parentNode.dataset.group,
  verdicts: row.dataset.verdicts.split(" "),
  varies: "varies" in row.dataset,
}));

function filter() {
  const { search, group, verdict, varies, count } = form.elements;
  const words = search.value.toLowerCase().split(/\s+/);
  let shown = 0;
  for (const entry of rows) {
    const passes =
      words.every((word) => entry.text.includes(word)) &&
      (!group.value || entry.group === group.value) &&
      (!verdict.value || entry.verdicts.includes(verdict.value)) &&
      (!varies.checked || entry.varies);
    entry.row.hidden = !passes;
    shown += passes;
  }
  count.value = `${shown} of ${rows.length} cases`;
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
// A browser restores the fields on its way back to the page.
window.addEventListener("pageshow", filter);
form.hidden = false;
