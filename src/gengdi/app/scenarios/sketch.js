// Drawing on the map with Leaflet.draw's handlers. The server has shapes in rows and columns.
L.Map.include({
  startSketching({ origin, perRow, perColumn, texts }) {
    const { polygon, polyline } = L.drawLocal.draw.handlers;
    polygon.tooltip = { start: texts.first_point, cont: texts.next_point, end: texts.close_area };
    polyline.tooltip = { start: texts.first_point, cont: texts.next_point, end: texts.end_line };
    const size = perRow[0] * perColumn[1] - perRow[1] * perColumn[0];
    this.fromCell = ([row, column]) => origin.map((at, k) => at + row * perRow[k] + column * perColumn[k]);
    this.toCell = ({ lat, lng }) => {
      const [v, u] = [lat - origin[0], lng - origin[1]];
      return [(v * perColumn[1] - u * perColumn[0]) / size, (u * perRow[0] - v * perRow[1]) / size];
    };
    this.lineRenderer = L.canvas({ pane: "zones" });
    this.vertex = new L.DivIcon({ iconSize: [11, 11], className: "leaflet-div-icon leaflet-editing-icon" });
    this.on("draw:created", ({ layer }) => this.tell({ event: "drawn", sketch: this.sketchOf(layer) }));
    this.on("draw:drawstop", () => {
      this.pen = null;
      this.tell({ event: "stopped" });
      // The second click of a double click is still to come.
      setTimeout(() => this.pen || this.doubleClickZoom.enable(), 500);
    });
    this.on("click", () => this.chosen && this.tell({ event: "chosen", shape: null }));
    this.on("keydown", ({ originalEvent }) => {
      const { key } = originalEvent;
      const erases = key === "Delete" || key === "Backspace";
      if (this.pen && erases) this.pen.deleteLastVertex();
      else if (this.pen && key === " ") {
        originalEvent.preventDefault();
        this.pen.addVertex(this.getCenter());
      } else if (this.pen && key === "Enter") this.endSketch();
      else if (this.chosen && erases) this.tell({ event: "erased" });
      else if (this.chosen && key === "Escape") this.tell({ event: "chosen", shape: null });
    });
  },

  tell(detail) {
    this.getContainer().dispatchEvent(new CustomEvent("sketch", { detail }));
  },

  sketchOf(layer) {
    const rings = layer instanceof L.Polygon ? layer.getLatLngs() : [layer.getLatLngs()];
    return rings.map((ring) => ring.map(this.toCell));
  },

  beginSketch(isLine, color) {
    this.pen?.disable();
    const shapeOptions = { color, weight: 3, opacity: 1 };
    const options = { shapeOptions, showLength: false, icon: this.vertex, touchIcon: this.vertex };
    this.pen = new (isLine ? L.Draw.Polyline : L.Draw.Polygon)(this, options);
    this.pen.enable();
    this.doubleClickZoom.disable();
    this.tell({ event: "begun" });
  },

  endSketch() {
    const isLine = !(this.pen instanceof L.Draw.Polygon);
    if (this.pen?._markers.length >= (isLine ? 2 : 3)) this.pen.completeShape();
  },

  undoPoint() {
    this.pen?.deleteLastVertex();
  },

  cancelSketch() {
    this.pen?.disable();
  },

  showLines(name, groups) {
    this[name]?.remove();
    const lines = groups.map(({ sketches, ...style }) => {
      const paths = sketches.flat().map((ring) => ring.map(this.fromCell));
      return L.polyline(paths, { ...style, renderer: this.lineRenderer, interactive: false });
    });
    this[name] = L.layerGroup(lines).addTo(this);
  },

  // The chosen shape has handles, and each move of one is saved.
  showSketches(shapes) {
    this.chosen?.editing.disable();
    this.chosen = null;
    this.sketches?.remove();
    this.sketches = L.featureGroup().addTo(this);
    for (const { id, sketch, isLine, isChosen, color } of shapes) {
      const rings = sketch.map((ring) => ring.map(this.fromCell));
      const poly = { icon: this.vertex, touchIcon: this.vertex };
      const style = { color, poly, weight: isLine ? 4 : 2, fillOpacity: 0.3, bubblingMouseEvents: false };
      const layer = isLine ? L.polyline(rings[0], style) : L.polygon(rings, style);
      layer.addTo(this.sketches).getElement().classList.add("sketch");
      layer.on("click", () => this.pen || this.tell({ event: "chosen", shape: id }));
      if (!isChosen) continue;
      this.chosen = layer;
      layer.editing.enable();
      layer.on("edit", () => this.tell({ event: "moved", shape: id, sketch: this.sketchOf(layer) }));
    }
  },
});
