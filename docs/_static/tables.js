// A table that is too wide for the screen becomes a list of its rows, with each column's heading beside its cell.
function stackWideTables() {
  for (const table of document.querySelectorAll("article table")) {
    table.classList.remove("stacked");
    table.classList.toggle("stacked", table.offsetWidth > table.parentElement.clientWidth);
  }
}

function labelCells() {
  for (const cell of document.querySelectorAll("article table:has(thead) td")) {
    cell.dataset.heading = cell.closest("table").tHead.rows[0].cells[cell.cellIndex].textContent.trim();
    cell.classList.toggle("empty", !cell.textContent.trim() && !cell.querySelector("img"));
  }
}

addEventListener("load", labelCells);
addEventListener("load", stackWideTables);
addEventListener("resize", stackWideTables);
