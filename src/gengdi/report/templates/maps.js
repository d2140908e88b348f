const MAX_ZOOM = 64, WHOLE = { zoom: 1, x: 0.5, y: 0.5 };
const SITE_VIEW_M = 4000;
// Names and numbers cover at most these shares of a map, so that the map stays readable.
const NAME_SHARE = 0.16, NUMBER_SHARE = 0.06;
const NAME_WIDTH_EM = 9, LINE_EM = 1.25;

// A label is its text, its place in percent from the left and the top, and the radius of its room.
const zoneNames = JSON.parse(document.getElementById("zone-names").text);
const ruler = document.createElement("canvas").getContext("2d"), textWidths = new Map();
ruler.font = `100px ${getComputedStyle(document.body).fontFamily}`;
function widthEm(text) {
  if (!textWidths.has(text)) textWidths.set(text, ruler.measureText(text).width / 100);
  return textWidths.get(text);
}

// One map's zoom and labels. The camera's centre is in shares of the whole map.
class Viewer {
  constructor(map) {
    this.map = map;
    [this.layers, this.labels] = map.children;
    this.bar = map.parentNode.querySelector(".scale");
    this.names = zoneNames[map.dataset.frame];
    this.pins = JSON.parse(map.querySelector("script")?.text ?? "[]");
    this.camera = WHOLE;
    this.listen();
    new ResizeObserver(() => isPrinting || this.label()).observe(map);
  }

  listen() {
    const { map, layers } = this;
    for (const button of all("[data-by]", map)) button.onclick = () => this.zoomBy(+button.dataset.by);
    map.querySelector(".reset").onclick = () => this.reset();
    this.labels.onclick = (event) => this.onPin?.(event.target.dataset.site);
    layers.ondblclick = (event) => this.zoomBy(2, event);
    map.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.zoomBy(event.deltaY < 0 ? 1.25 : 0.8, event);
    }, { passive: false });
    let last = null;
    layers.onpointerdown = (event) => { last = event; layers.setPointerCapture(event.pointerId); };
    layers.onpointerup = layers.onpointercancel = () => { last = null; };
    layers.onpointermove = (event) => {
      if (!last) return;
      this.pan((last.clientX - event.clientX) / map.clientWidth, (last.clientY - event.clientY) / map.clientHeight);
      last = event;
    };
    map.onkeydown = (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      const step = { ArrowLeft: [-0.2, 0], ArrowRight: [0.2, 0], ArrowUp: [0, -0.2], ArrowDown: [0, 0.2] }[event.key];
      const by = { "+": 2, "=": 2, "-": 0.5 }[event.key];
      if (by) this.zoomBy(by);
      else if (step && this.camera.zoom > 1) this.pan(...step);
      else if (["0", "Home", "Escape"].includes(event.key)) this.reset();
      else return;
      event.preventDefault();
    };
  }

  pan(right, down) {
    const { zoom, x, y } = this.camera;
    this.show({ zoom, x: x + right / zoom, y: y + down / zoom });
  }

  // The point under the pointer stays where it is.
  zoomBy(by, event) {
    const { zoom, x, y } = this.camera, box = this.map.getBoundingClientRect();
    const shift = 1 / zoom - 1 / clamp(zoom * by, 1, MAX_ZOOM);
    const dx = event ? (event.clientX - box.left) / box.width - 0.5 : 0;
    const dy = event ? (event.clientY - box.top) / box.height - 0.5 : 0;
    this.show({ zoom: zoom * by, x: x + dx * shift, y: y + dy * shift });
  }

  reset() {
    this.chosen = null;
    this.onReset?.();
    this.show(WHOLE);
  }

  // The chosen site carries its zone's name, as the zone's label may be out of view.
  choose(number, zone) {
    this.chosen = { pin: this.pins.find(([text]) => text === number), text: `${number} · ${zone}` };
    this.label();
  }

  zoomToChosen() {
    const [, left, top] = this.chosen.pin;
    this.show({ zoom: Math.max((this.bar?.dataset.across ?? 0) / SITE_VIEW_M, 3), x: left / 100, y: top / 100 });
    this.map.scrollIntoView({ block: "nearest" });
  }

  show({ zoom, x, y }) {
    zoom = clamp(zoom, 1, MAX_ZOOM);
    [x, y] = [x, y].map((centre) => clamp(centre, 0.5 / zoom, 1 - 0.5 / zoom));
    this.camera = { zoom, x, y };
    this.map.classList.toggle("zoomed", zoom > 1);
    for (const [name, value] of Object.entries(this.camera)) this.layers.style.setProperty(`--${name}`, value);
    this.label();
    if (!this.bar) return;
    const across = this.bar.dataset.across / zoom, decade = 10 ** Math.floor(Math.log10(across / 4));
    const metres = [5, 2, 1].find((step) => step * decade <= across / 4 + 1e-6) * decade;
    this.bar.style.width = `${100 * metres / across}%`;
    this.bar.textContent = metres >= 1000 ? `${metres / 1000} km` : `${+metres.toPrecision(1)} m`;
  }

  // Places the labels in their order, each where it covers no other. Lengths are in em.
  label() {
    const frame = this.map.getBoundingClientRect(), { zoom, x, y } = this.camera;
    if (!frame.width) return;
    const em = parseFloat(getComputedStyle(this.labels).fontSize), width = frame.width / em, height = frame.height / em;
    const onMap = (left, top) => [width * (0.5 + (left / 100 - x) * zoom), height * (0.5 + (top / 100 - y) * zoom)];
    const taken = all(".zoom, .north", this.map).map((part) => part.getBoundingClientRect())
      .map((box) => [box.x - frame.x, box.y - frame.y, box.width, box.height].map((length) => length / em));
    const elements = [];
    const add = (className, left, top) => {
      const element = Object.assign(document.createElement("span"), { className });
      Object.assign(element.style, { left: `${100 * left / width}%`, top: `${100 * top / height}%` });
      elements.push(element);
      return element;
    };
    const place = (className, text, centres, w, h) => {
      for (const [across, down] of centres) {
        const left = clamp(across - w / 2, 0, width - w), top = clamp(down - h / 2, 0, height - h);
        if (taken.some(([l, t, tw, th]) => left < l + tw && l < left + w && top < t + th && t < top + h)) continue;
        taken.push([left, top, w, h]);
        const element = add(className, left + w / 2, top + h / 2);
        element.textContent = text;
        element.style.width = `${w - 0.1}em`;
        return element;
      }
    };
    const placePin = ([number, ...at], text, radius, style) => {
      const [left, top] = onMap(...at);
      if (left < 0 || left > width || top < 0 || top > height) return 0;
      const w = Math.min(widthEm(text) + 0.6, width), h = LINE_EM + 0.1, dx = w / 2 + radius, dy = h / 2 + radius;
      const centres = [[left, top - dy], [left + dx, top], [left - dx, top], [left, top + dy]];
      const element = place(`number ${style}`, text, centres, w, h);
      if (!element && !style) return 0;
      for (const part of [element, add(`pin ${style}`, left, top)]) if (part) part.dataset.site = number;
      taken.push([left - radius, top - radius, 2 * radius, 2 * radius]);
      return w * h + 4 * radius ** 2;
    };
    const placeName = ([text, ...at]) => {
      // A name slides into view for as long as it stays within its zone.
      const [across, down] = onMap(...at), left = clamp(across, 0, width), top = clamp(down, 0, height);
      if (Math.hypot(left - across, top - down) > at[2] / 100 * width * zoom) return 0;
      const lines = Math.ceil(widthEm(text) / NAME_WIDTH_EM), words = text.match(/[!-~]+/g) ?? [];
      // A line breaks between words, so it needs room for the longest of them.
      const slack = lines > 1 ? Math.max(1, ...words.map(widthEm)) : 0;
      const w = Math.min(widthEm(text) / lines + slack, widthEm(text)) + 0.6, h = lines * LINE_EM + 0.1;
      const shifts = at[2] / 100 * width * zoom > h ? [0, h, -h] : [0];
      return place("place", text, shifts.map((shift) => [left, top + shift]), w, h) ? w * h : 0;
    };
    const fill = (labels, share, draw) => {
      const budget = zoom < MAX_ZOOM ? share * width * height : Infinity;
      let covered = 0;
      labels.some((label) => (covered += draw(label)) > budget);
    };
    if (this.chosen) placePin(this.chosen.pin, this.chosen.text, 1.5, "chosen");
    fill(this.names, NAME_SHARE, placeName);
    fill(this.pins, NUMBER_SHARE, (pin) => (pin === this.chosen?.pin ? 0 : placePin(pin, pin[0], 0.35, "")));
    this.labels.replaceChildren(...elements);
  }
}
let isPrinting = false;
const viewers = all(".map").map((map) => new Viewer(map));
