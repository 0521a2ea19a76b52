// The viewer's controls, and the state that its panes share.

import { Pane } from "./pane.js";
import { Planes, fetched, overlayPalette } from "./planes.js";

const root = document.querySelector(".viewer");
const part = (name) => root.querySelector(`[data-part=${name}]`);

function showFailure(error) {
  Object.assign(part("failure"), { hidden: false, textContent: `The image cannot be shown. ${error.message}` });
}

function press(group, value) {
  for (const button of group.children) button.ariaPressed = button.value === value;
}

function drawBar(canvas, palette) {
  const colours = new Uint8ClampedArray(palette.flatMap((colour) => [...colour, 255]));
  canvas.getContext("2d").putImageData(new ImageData(colours, palette.length), 0, 0);
}

class View {
  mode = "blend";
  mix = 0.5;
  overlay = null;
  onFailure = showFailure;
  #pointer = null;

  constructor(description) {
    Object.assign(this, description);
    this.planes = new Planes(root.dataset.layers);
    this.cursor = this.counts.map((count) => Math.floor(count / 2));
    for (const layer of this.layers) {
      [layer.window] = Object.values(layer.windows);
      part("images").append(Object.assign(document.createElement("button"), { value: layer.name, textContent: layer.title }));
      part("overlays").append(new Option(layer.title, layer.name));
    }
    [this.image] = this.layers;
    this.panes = [...root.querySelectorAll(".pane")].map((element) => new Pane(element, this));
    this.#listen();
    this.#change({});
  }

  positionMm(voxel) {
    return this.patient_from_index.slice(0, 3).map(([x, y, z, origin]) => x * voxel[0] + y * voxel[1] + z * voxel[2] + origin);
  }

  moveTo(cursor) {
    this.cursor = cursor;
    for (const pane of this.panes) pane.update();
  }

  enlarge(chosen) {
    for (const pane of this.panes) pane.element.classList.toggle("main", pane === chosen);
  }

  dragWindow(right, down) {
    const [low, high] = this.image.window;
    const centre = (low + high) / 2 + (down * (high - low)) / 300;
    const half = Math.max(((high - low) / 2) * Math.exp(right / 200), this.image.slope);
    this.#setWindow([centre - half, centre + half]);
  }

  pointAt(pane, voxel) {
    this.#pointer = voxel && { pane, voxel };
    this.onShown();
  }

  /** Reads out the values under the pointer, or else at the cross. */
  onShown() {
    const { pane, voxel } = this.#pointer ?? { pane: this.panes[0], voxel: this.cursor };
    const lines = pane.valuesAt(voxel).map(([{ title, slope, intercept, decimals, unit }, stored]) =>
      stored === this.no_data ? `${title}  not scanned` : `${title}  ${(stored * slope + intercept).toFixed(decimals)} ${unit}`,
    );
    const position = this.positionMm(voxel).map((mm) => mm.toFixed(0));
    part("readout").value = [...lines, `${position.join(", ")} mm`].join("\n");
  }

  #setWindow([low, high]) {
    if (low < high) this.image.window = [low, high];
    this.#change({});
  }

  #change(changes) {
    Object.assign(this, changes);
    const { name, windows, window, decimals, unit, palette } = this.image;
    press(part("images"), name);
    press(part("modes"), this.mode);
    part("failure").hidden = true;

    const preset = Object.keys(windows).find((title) => String(windows[title]) === String(window));
    part("presets").replaceChildren(...[...Object.keys(windows), ...(preset ? [] : ["Custom"])].map((title) => new Option(title)));
    part("presets").value = preset ?? "Custom";
    [part("low").value, part("high").value] = window.map((value) => Number(value.toFixed(decimals)));
    part("unit").textContent = unit;
    drawBar(part("bar"), palette);
    this.#showLegend();
    this.moveTo(this.cursor);
  }

  #showLegend() {
    part("legend").hidden = part("fusion").hidden = !this.overlay;
    if (!this.overlay) return;
    const { title, window, decimals, unit } = this.overlay;
    const [start, bar, end] = part("legend").children;
    const [low, high] = window.map((value) => Number(value.toFixed(decimals)));
    [start.textContent, end.textContent] = [`${title}: ${low}`, `${high} ${unit}`];
    drawBar(bar, overlayPalette(this.overlay, this.mode));
  }

  #listen() {
    const named = (name) => this.layers.find((layer) => layer.name === name);
    const on = (name, event, handler) => part(name).addEventListener(event, ({ target }) => handler(target.value));
    on("images", "click", (name) => name && this.#change({ image: named(name) }));
    on("overlays", "change", (name) => this.#change({ overlay: named(name) }));
    on("modes", "click", (mode) => mode && this.#change({ mode }));
    on("mix", "input", (mix) => this.#change({ mix: Number(mix) }));
    on("presets", "change", (title) => this.#setWindow(this.image.windows[title]));
    for (const end of ["low", "high"]) {
      on(end, "change", () => this.#setWindow([part("low").valueAsNumber, part("high").valueAsNumber]));
    }
  }
}

if (root) {
  fetched(root.dataset.layers)
    .then(async (response) => new View(await response.json()))
    .catch(showFailure);
}
