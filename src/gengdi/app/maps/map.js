// Puts NiceGUI's Leaflet maps on a project's plane. Names are only ever set as text.
L.Map.mergeOptions({
  crs: L.CRS.Simple,
  attributionControl: false,
  zoomControl: false,
  zoomSnap: 0.25,
  fadeAnimation: false,
});

const PANES = { base: 210, left: 220, right: 230, zones: 350, names: 360, marks: 370 };
const NAME_OVERHANG = 1.6;
const SWIPE_KEYS = { ArrowLeft: -0.05, ArrowRight: 0.05, Home: -1, End: 1 };

function element(tag, className, text, parent) {
  return Object.assign(L.DomUtil.create(tag, className, parent), { textContent: text });
}

L.Map.addInitHook(function () {
  const { plane, texts } = this.options;
  this.whole = L.latLngBounds([-plane.height, 0], [0, plane.width]);
  Object.assign(this, { tiles: {}, marks: {}, names: [], swipeAt: 0.5 });
  for (const [name, zIndex] of Object.entries(PANES)) {
    Object.assign(this.createPane(name).style, { zIndex, pointerEvents: "none" });
  }
  const container = this.getContainer();
  container.setAttribute("role", "application");
  container.setAttribute("aria-label", texts.map);
  this.addControls();
  this.on("move resize", this.clipSides).on("zoomend", this.thinNames);
  this.on("keydown", ({ originalEvent: { key, target } }) => {
    if (key === "Enter" && target === container) this.fire("click", { latlng: this.getCenter() });
  });
  for (const type of ["keyup", "pointerdown"]) {
    container.addEventListener(type, () => (container.dataset.by = type));
  }
  // A map may be made while it is hidden, and has a size only later.
  new ResizeObserver(() => this.takeSize()).observe(container);
});

L.Map.include({
  takeSize() {
    const { clientWidth, clientHeight } = this.getContainer();
    if (!clientWidth || !clientHeight) return;
    this.invalidateSize();
    if (this.hasStarted) return;
    this.hasStarted = true;
    const [v, u, zoom] = this.options.start;
    if (zoom === undefined) this.showWhole();
    else this.setView([v, u], zoom, { animate: false });
  },

  showWhole() {
    this.fitBounds(this.whole, { padding: [6, 6], animate: false });
  },

  // A layer on another grid may lie elsewhere, or be a speck on this one.
  bringIntoView([west, south, east, north]) {
    if (!this.hasStarted) return;
    const [bounds, view] = [L.latLngBounds([south, west], [north, east]), this.getBounds()];
    const isSpeck = Math.max(east - west, north - south) < (view.getEast() - view.getWest()) / 8;
    if (isSpeck || !view.intersects(bounds)) this.fitBounds(bounds, { animate: false });
  },

  addControls() {
    const { plane, texts } = this.options;
    const zoom = L.control.zoom({ zoomInTitle: texts.zoom_in, zoomOutTitle: texts.zoom_out });
    const whole = element("a", "material-icons whole", "crop_free", zoom.addTo(this).getContainer());
    Object.assign(whole, { href: "#", title: texts.whole, role: "button", ariaLabel: texts.whole });
    L.DomEvent.disableClickPropagation(whole).on(whole, "click", (event) => {
      event.preventDefault();
      this.showWhole();
    });
    if (plane.unit_m.length) L.control.scale({ imperial: false, maxWidth: 120 }).addTo(this);
  },

  // In metres. On a map in degrees, the scale from west to east changes with the latitude.
  distance(from, to) {
    const { unit_m: units, height } = this.options.plane;
    [from, to] = [L.latLng(from), L.latLng(to)];
    const last = units.length - 1;
    const band = Math.min(Math.max((-(from.lat + to.lat) / 2 / height) * units.length - 0.5, 0), last);
    const [north, south] = [units[Math.floor(band)], units[Math.ceil(band)]];
    const east = (to.lng - from.lng) * (north + (south - north) * (band % 1));
    return Math.hypot(east, (to.lat - from.lat) * units[last >> 1]);
  },

  showTiles(pane, url) {
    this.tiles[pane]?.remove();
    const { minZoom, maxZoom } = this.options;
    this.tiles[pane] = url && L.tileLayer(url, { pane, minZoom, maxZoom }).addTo(this);
  },

  setOpacity(opacity) {
    for (const pane of ["left", "right"]) this.getPane(pane).style.opacity = opacity;
  },

  showZones(zones) {
    this.zones?.remove();
    this.zoneRenderer ??= L.canvas({ pane: "zones" });
    const style = { color: "#333", weight: 1, fill: false };
    const options = { style, renderer: this.zoneRenderer, interactive: false };
    this.zones = L.geoJSON(zones.map((zone) => zone.shape), options).addTo(this);
    this.names = zones
      .sort((one, other) => other.area - one.area)
      .map(({ name, at, width }) => {
        const html = element("span", "", name);
        const icon = L.divIcon({ html, className: "zone-name", iconSize: [0, 0] });
        L.marker(at, { icon, pane: "names", interactive: false, keyboard: false }).addTo(this.zones);
        return { html, width };
      });
    this.thinNames();
  },

  // A name gives way to those of larger zones, and waits until its own zone is wide enough.
  thinNames() {
    const taken = [];
    const boxes = this.names.map(({ html }) => html.getBoundingClientRect());
    boxes.forEach(({ left, top, right, bottom }, index) => {
      const box = L.bounds([left - 4, top - 2], [right + 4, bottom + 2]);
      const { html, width } = this.names[index];
      const fits = right - left < NAME_OVERHANG * width * 2 ** this.getZoom();
      const hasRoom = fits && !taken.some((other) => other.overlaps(box));
      if (hasRoom) taken.push(box);
      html.style.visibility = hasRoom ? "" : "hidden";
    });
  },

  mark(kind, shape, zooms) {
    this.marks[kind]?.remove();
    if (!shape) return;
    const style = (className) => ({ pane: "marks", interactive: false, fill: false, className });
    const lines = ["mark halo", `mark ${kind}`].map(style).map((options) => {
      const pointToLayer = (_, at) => L.circleMarker(at, { ...options, radius: 7 });
      return L.geoJSON(shape, { ...options, pointToLayer });
    });
    this.marks[kind] = L.featureGroup(lines).addTo(this);
    if (!zooms) return;
    const view = { padding: [40, 40], maxZoom: this.options.maxZoom - 2, animate: false };
    this.fitBounds(this.marks[kind].getBounds(), view);
  },

  // Takes the two sides' names, or nothing to end the swipe.
  showSwipe(names) {
    this.swipe?.remove();
    this.swipe = names && element("div", "swipe", "", this.getContainer());
    if (names) {
      names.forEach((name, side) => element("span", side ? "right" : "left", name, this.swipe));
      const handle = element("div", "handle material-icons", "swap_horiz", this.swipe);
      Object.assign(handle, { tabIndex: 0, role: "slider", ariaLabel: this.options.texts.swipe });
      const move = (share) => {
        this.swipeAt = Math.min(Math.max(share, 0), 1);
        this.clipSides();
      };
      L.DomEvent.disableClickPropagation(this.swipe);
      handle.onpointerdown = (event) => handle.setPointerCapture(event.pointerId);
      handle.onpointermove = (event) => {
        if (!handle.hasPointerCapture(event.pointerId)) return;
        move(this.mouseEventToContainerPoint(event).x / this.getSize().x);
      };
      handle.onkeydown = (event) => {
        if (!(event.key in SWIPE_KEYS)) return;
        L.DomEvent.stop(event);
        move(this.swipeAt + SWIPE_KEYS[event.key]);
      };
    }
    this.clipSides();
  },

  clipSides() {
    const [left, right] = [this.getPane("left").style, this.getPane("right").style];
    left.clip = right.clip = "";
    if (!this.swipe) return;
    const [from, to] = [[0, 0], this.getSize()].map((at) => this.containerPointToLayerPoint(at));
    const cut = from.x + (to.x - from.x) * this.swipeAt;
    left.clip = `rect(${from.y}px, ${cut}px, ${to.y}px, ${from.x}px)`;
    right.clip = `rect(${from.y}px, ${to.x}px, ${to.y}px, ${cut}px)`;
    this.swipe.style.left = `${100 * this.swipeAt}%`;
    this.swipe.lastChild.ariaValueNow = Math.round(100 * this.swipeAt);
  },
});
