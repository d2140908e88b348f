// Paper gets every section open and every map whole. A browser shrinks all pages to fit the widest
// thing on any of them, so a table that is too wide is shrunk by itself.
const PAPER_WIDTH = "182mm";
let restore;
addEventListener("beforeprint", () => {
  if (isPrinting) return;
  const folded = all("details:not([open])"), sheet = document.getElementById("paper"), top = scrollY;
  const states = viewers.map(({ camera, chosen }) => ({ camera, chosen }));
  restore = () => {
    for (const details of folded) details.open = false;
    viewers.forEach((viewer, index) => Object.assign(viewer, states[index]).show(viewer.camera));
    scrollTo(0, top);
  };
  isPrinting = true;
  for (const details of folded) details.open = true;
  // The page is still laid out for the screen, so it takes the paper's styles to be measured.
  sheet.media = "all";
  document.body.style.width = PAPER_WIDTH;
  const tables = all(".wide > table");
  for (const table of tables) table.style.removeProperty("--fit");
  const fits = tables.map((table) => table.parentNode.clientWidth / table.offsetWidth);
  tables.forEach((table, index) => fits[index] < 1 && table.style.setProperty("--fit", 0.97 * fits[index]));
  for (const viewer of viewers) Object.assign(viewer, { chosen: null }).show(WHOLE);
  sheet.media = "print";
  document.body.style.width = "";
});
addEventListener("afterprint", () => {
  isPrinting = false;
  restore();
});
