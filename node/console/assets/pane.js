// One of the viewer's three planes. `view` is the state that they share.

import { overlayPalette, painted } from "./planes.js";

const WHEEL_PIXELS_PER_SLICE = 40;
const SLICES_PER_KEY = { ArrowUp: 1, ArrowDown: -1, PageUp: 10, PageDown: -10 };
const CROSS_GAP_PIXELS = 14;
const MARGIN_PIXELS = 36;

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

export class Pane {
  #zoom = 1;
  #pan = [0, 0];
  #wheel = 0;
  #shown = null;
  #pictures = { key: "", canvases: [] };

  constructor(element, view) {
    Object.assign(this, { element, view, orientation: element.dataset.orientation });
    this.axes = view.axes[this.orientation];
    this.size = [view.counts[this.axes.across], view.counts[this.axes.down]];
    this.spacing = [view.spacing_mm[this.axes.across], view.spacing_mm[this.axes.down]];
    this.canvas = element.querySelector("canvas");
    this.slider = element.querySelector("input");
    this.slider.max = view.counts[this.axes.through] - 1;
    this.#listen();
    new ResizeObserver(() => this.#draw()).observe(element);
  }

  get #wanted() {
    const index = this.view.cursor[this.axes.through];
    const layers = [this.view.image, this.view.overlay].filter(Boolean);
    return { index, layers, key: [index, ...layers.map((layer) => layer.name)].join(" ") };
  }

  /** One plane at a time, always the one wanted last, so fast scrolling builds no queue. */
  async update() {
    this.slider.value = this.#wanted.index;
    if (this.#wanted.key === this.#shown?.key) this.#draw();
    if (this.element.ariaBusy === "true") return;
    this.element.ariaBusy = "true";
    try {
      while (this.#wanted.key !== this.#shown?.key) {
        const wanted = this.#wanted;
        const planes = wanted.layers.map((layer) => this.view.planes.get(layer, this.orientation, wanted.index));
        this.#fetchAhead(wanted);
        this.#shown = { ...wanted, values: await Promise.all(planes) };
        this.#draw();
        this.view.onShown();
      }
    } catch (error) {
      // An old picture must never pass for the one that was asked for.
      this.#shown = null;
      this.#draw();
      this.view.onFailure(error);
    } finally {
      this.element.ariaBusy = "false";
    }
  }

  /** Someone who has scrolled one slice will want the next. If that fails, it is reported once it is wanted. */
  #fetchAhead({ index, layers }) {
    const step = index - this.#shown?.index;
    if (Math.abs(step) !== 1 || index + step < 0 || index + step > this.slider.max) return;
    for (const layer of layers) this.view.planes.get(layer, this.orientation, index + step).catch(() => null);
  }

  /** Each shown layer with its stored value at a voxel, if this pane shows that voxel. */
  valuesAt(voxel) {
    if (this.#shown?.index !== voxel[this.axes.through]) return [];
    const [column, row] = this.#pixelOf(voxel);
    return this.#shown.layers.map((layer, place) => [layer, this.#shown.values[place][row * this.size[0] + column]]);
  }

  #pixelOf(voxel) {
    const row = voxel[this.axes.down];
    return [voxel[this.axes.across], this.axes.flipped ? this.size[1] - 1 - row : row];
  }

  #voxelAt(event) {
    const { corner, step } = this.#placement();
    const [column, row] = [event.offsetX, event.offsetY].map((offset, axis) =>
      clamp(Math.floor((offset - corner[axis]) / step[axis]), 0, this.size[axis] - 1),
    );
    const voxel = [...this.view.cursor];
    voxel[this.axes.across] = column;
    voxel[this.axes.down] = this.axes.flipped ? this.size[1] - 1 - row : row;
    return voxel;
  }

  /** The image's top left corner and the size of its pixels, on the screen. */
  #placement() {
    const room = [this.canvas.clientWidth, this.canvas.clientHeight];
    const fits = room.map((side, axis) => (side - MARGIN_PIXELS) / (this.size[axis] * this.spacing[axis]));
    const step = this.spacing.map((spacing) => spacing * Math.min(...fits) * this.#zoom);
    return { room, step, corner: room.map((side, axis) => (side - step[axis] * this.size[axis]) / 2 + this.#pan[axis]) };
  }

  #paint() {
    const { mode, mix, no_data: noData } = this.view;
    const { layers, values } = this.#shown;
    const key = [this.#shown.key, mode, mix, ...layers.map((layer) => layer.window)].join(" ");
    if (key !== this.#pictures.key) {
      const [across, down] = this.spacing.map((spacing) => spacing / (10 + 70 * mix));
      const onBlack = (column, row) => (Math.floor(column * across) + Math.floor(row * down)) % 2 === 1;
      const canvases = layers.map((layer, isOverlay) => {
        const palette = isOverlay ? overlayPalette(layer, mode) : layer.palette;
        const shows = isOverlay && mode === "checkerboard" ? onBlack : undefined;
        return painted(values[isOverlay], this.size[0], layer, palette, noData, shows);
      });
      this.#pictures = { key, canvases };
    }
    return this.#pictures.canvases;
  }

  #draw() {
    const { room, corner, step } = this.#placement();
    [this.canvas.width, this.canvas.height] = room.map((side) => side * devicePixelRatio);
    this.element.dataset.shown = this.#shown?.key ?? "";
    if (!this.#shown) return;
    const context = this.canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    this.#paint().forEach((picture, isOverlay) => {
      context.globalAlpha = isOverlay && this.view.mode === "blend" ? this.view.mix : 1;
      context.drawImage(picture, ...corner, step[0] * this.size[0], step[1] * this.size[1]);
    });
    this.#drawMarks(context, room, this.#pixelOf(this.view.cursor).map((pixel, axis) => corner[axis] + (pixel + 0.5) * step[axis]));

    const { through } = this.axes;
    const position = this.view.positionMm(this.view.cursor.with(through, this.#shown.index))[through];
    this.element.querySelector("[data-part=position]").textContent =
      `${this.#shown.index + 1} of ${this.view.counts[through]} · ${"xyz"[through]} ${position.toFixed(1)} mm`;
  }

  #drawMarks(context, [width, height], [x, y]) {
    Object.assign(context, { globalAlpha: 0.45, strokeStyle: "#3fd0d3", fillStyle: "#7fe0e2" });
    for (const side of [-1, 1]) {
      context.moveTo(x + side * CROSS_GAP_PIXELS, y);
      context.lineTo(side < 0 ? 22 : width - 22, y);
      context.moveTo(x, y + side * CROSS_GAP_PIXELS);
      context.lineTo(x, side < 0 ? 22 : height - 22);
    }
    context.stroke();
    Object.assign(context, { globalAlpha: 1, font: "600 12px sans-serif", textAlign: "center", textBaseline: "middle" });
    const places = [[11, height / 2], [width - 11, height / 2], [width / 2, 12], [width / 2, height - 11]];
    places.forEach((place, edge) => context.fillText(this.axes.edges[edge], ...place));
  }

  #goTo(index) {
    const { through } = this.axes;
    this.view.moveTo(this.view.cursor.with(through, clamp(index, 0, this.view.counts[through] - 1)));
  }

  #onWheel(event) {
    event.preventDefault();
    if (event.ctrlKey) {
      const zoom = clamp(this.#zoom * Math.exp(-clamp(event.deltaY, -25, 25) / 120), 1, 12);
      const pointer = [event.offsetX - this.canvas.clientWidth / 2, event.offsetY - this.canvas.clientHeight / 2];
      this.#pan = pointer.map((at, axis) => (zoom === 1 ? 0 : at - ((at - this.#pan[axis]) * zoom) / this.#zoom));
      this.#zoom = zoom;
      return this.#draw();
    }
    // A wheel's notch is one slice, and a touchpad's small steps add up.
    this.#wheel += event.deltaY;
    if (Math.abs(this.#wheel) < WHEEL_PIXELS_PER_SLICE) return;
    this.#goTo(this.#wanted.index - Math.sign(this.#wheel));
    this.#wheel = 0;
    this.view.pointAt(this, this.#voxelAt(event));
  }

  #onPointer(event) {
    if (event.buttons === 2) return this.view.dragWindow(event.movementX, event.movementY);
    if (event.buttons === 1 && event.shiftKey) {
      this.#pan = [this.#pan[0] + event.movementX, this.#pan[1] + event.movementY];
      return this.#draw();
    }
    if (event.buttons === 1) this.view.moveTo(this.#voxelAt(event));
    this.view.pointAt(this, this.#voxelAt(event));
  }

  #listen() {
    const on = (name, handler) => this.canvas.addEventListener(name, handler, { passive: false });
    on("wheel", (event) => this.#onWheel(event));
    on("pointermove", (event) => this.#onPointer(event));
    on("pointerdown", (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      this.#onPointer(event);
    });
    on("pointerleave", () => this.view.pointAt(this, null));
    on("contextmenu", (event) => event.preventDefault());
    on("dblclick", () => this.view.enlarge(this));
    on("keydown", (event) => {
      if (!(event.key in SLICES_PER_KEY)) return;
      event.preventDefault();
      this.#goTo(this.#wanted.index + SLICES_PER_KEY[event.key]);
    });
    this.slider.addEventListener("input", () => this.#goTo(this.slider.valueAsNumber));
  }
}
