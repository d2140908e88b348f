"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// The reader's choices are in the address's query, which a reload and the chapters' links keep.
const choices = new URLSearchParams(location.search);
function remember(changes = {}) {
  for (const [name, value] of Object.entries(changes)) choices.set(name, value);
  if (String(choices)) history.replaceState(null, "", `?${choices}${location.hash}`);
}
addEventListener("popstate", () => remember());

// Scenario and year. A scenario need not have every year.
const nav = document.querySelector("nav"), [scenario, year] = all("select", nav);
function showView() {
  const views = all("[data-scenario]").filter((part) => part.dataset.scenario === scenario.value);
  const years = views.map((part) => part.dataset.year).filter(Boolean);
  for (const option of year.options) option.disabled = !years.includes(option.value);
  if (!years.includes(year.value)) year.value = Math.max(...years);
  for (const part of all("[data-scenario]")) {
    part.hidden = !views.includes(part) || (part.dataset.year ?? year.value) !== year.value;
  }
}
if (scenario) {
  for (const select of [scenario, year]) {
    const option = [...select.options].find(({ value }) => value === choices.get(select.id));
    if (option) option.selected = true;
  }
  showView();
  nav.onchange = () => { showView(); remember({ scenario: scenario.value, year: year.value }); };
}

// Whatever is scrolled to stops below the bar, however many lines the bar takes.
function clearBar() { document.documentElement.style.scrollPaddingTop = `${nav.offsetHeight + 8}px`; }
clearBar();
new ResizeObserver(clearBar).observe(nav);
