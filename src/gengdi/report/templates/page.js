"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Scenario and year. A scenario need not have every year.
const [scenario, year] = all("nav select");
function showView() {
  const views = all("[data-scenario]").filter((part) => part.dataset.scenario === scenario.value);
  const years = views.map((part) => part.dataset.year).filter(Boolean);
  for (const option of year.options) option.disabled = !years.includes(option.value);
  if (!years.includes(year.value)) year.value = Math.max(...years);
  for (const part of all("[data-scenario]")) {
    part.hidden = !views.includes(part) || (part.dataset.year ?? year.value) !== year.value;
  }
}
document.querySelector("nav").addEventListener("change", showView);

// Sorting. Blanks come last either way.
function valueOf(cell) {
  const text = (cell.querySelector("small") ? cell.firstChild : cell).textContent.trim();
  const plain = text.replace(/[,%<> ]/g, "").replace("−", "-");
  return text === "" || text === "–" ? null : plain && isFinite(plain) ? Number(plain) : text;
}
function sortBy(header) {
  const body = header.closest("table").tBodies[0], column = header.cellIndex;
  const isText = column === 0 || header.classList.contains("text"), was = header.ariaSort;
  const sign = (was ? was === "descending" : isText) ? 1 : -1;
  for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const order = new Intl.Collator(document.documentElement.lang, { numeric: true }).compare;
  body.append(...[...body.rows].sort((one, other) => {
    const [a, b] = [one, other].map((row) => valueOf(row.cells[column]));
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (typeof a === "number" && typeof b === "number" ? a - b : order(a, b));
  }));
}
for (const header of all(".sortable thead th")) {
  header.tabIndex = 0;
  header.onclick = () => sortBy(header);
  header.onkeydown = (event) => event.key === "Enter" && sortBy(header);
}

// Zoom. The centre is in shares of the whole map.
const MAX_ZOOM = 32, cameras = new Map();
function setCamera(map, zoom, x, y) {
  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  zoom = clamp(zoom, 1, MAX_ZOOM);
  [x, y] = [x, y].map((centre) => clamp(centre, 0.5 / zoom, 1 - 0.5 / zoom));
  cameras.set(map, { zoom, x, y });
  map.classList.toggle("zoomed", zoom > 1);
  const size = `${100 * zoom}%`, [left, top] = [x, y].map((centre) => `${50 - 100 * centre * zoom}%`);
  Object.assign(map.firstElementChild.style, { width: size, height: size, left, top });
  const bar = map.parentNode.querySelector(".scale");
  if (!bar) return;
  const across = bar.dataset.across / zoom, decade = 10 ** Math.floor(Math.log10(across / 4));
  const metres = [5, 2, 1].find((step) => step * decade <= across / 4 + 1e-6) * decade;
  bar.style.width = `${100 * metres / across}%`;
  bar.textContent = metres >= 1000 ? `${metres / 1000} km` : `${+metres.toPrecision(1)} m`;
}
for (const map of all(".map")) {
  cameras.set(map, { zoom: 1, x: 0.5, y: 0.5 });
  const zoomAt = (by, event) => {
    const { zoom, x, y } = cameras.get(map), box = map.getBoundingClientRect();
    const shift = 1 / zoom - 1 / Math.min(Math.max(zoom * by, 1), MAX_ZOOM);
    const dx = event ? (event.clientX - box.left) / box.width - 0.5 : 0;
    const dy = event ? (event.clientY - box.top) / box.height - 0.5 : 0;
    setCamera(map, zoom * by, x + dx * shift, y + dy * shift);
  };
  for (const button of all("button", map)) button.onclick = () => zoomAt(+button.dataset.by);
  const layers = map.firstElementChild;
  layers.ondblclick = (event) => zoomAt(2, event);
  layers.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoomAt(event.deltaY < 0 ? 1.25 : 0.8, event);
  }, { passive: false });
  let last = null;
  layers.onpointerdown = (event) => { last = event; layers.setPointerCapture(event.pointerId); };
  layers.onpointerup = layers.onpointercancel = () => { last = null; };
  layers.onpointermove = (event) => {
    if (!last) return;
    const { zoom, x, y } = cameras.get(map);
    const dx = (event.clientX - last.clientX) / map.clientWidth;
    const dy = (event.clientY - last.clientY) / map.clientHeight;
    setCamera(map, zoom, x - dx / zoom, y - dy / zoom);
    last = event;
  };
}
for (const row of all("tr[data-site]")) {
  row.onclick = () => {
    const pin = document.querySelector(`.pin[data-site="${row.dataset.site}"]`), map = pin.closest(".map");
    for (const other of all(".chosen")) other.classList.remove("chosen");
    for (const element of [row, pin]) element.classList.add("chosen");
    const across = map.parentNode.querySelector(".scale").dataset.across;
    setCamera(map, Math.max(across / 4000, 2), parseFloat(pin.style.left) / 100, parseFloat(pin.style.top) / 100);
    map.scrollIntoView({ block: "nearest" });
  };
}

// Paper has no way to open a section.
let opened = [];
onbeforeprint = () => { (opened = all("details:not([open])")).forEach((details) => { details.open = true; }); };
onafterprint = () => opened.forEach((details) => { details.open = false; });
