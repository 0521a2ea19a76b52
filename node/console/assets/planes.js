// Fetches a result's planes, and colours them.

const PLANES_KEPT = 160;
const OFFSET = 32768;
const AMBER = [1, 0.62, 0.12];

export class Planes {
  #kept = new Map();

  constructor(address) {
    this.address = address;
  }

  /** A promise of the plane's stored values, top row first. */
  get(layer, orientation, index) {
    const address = `${this.address}/${layer.name}/${orientation}/${index}`;
    const plane = this.#kept.get(address) ?? this.#fetch(address);
    this.#kept.delete(address);
    this.#kept.set(address, plane);
    if (this.#kept.size > PLANES_KEPT) this.#kept.delete(this.#kept.keys().next().value);
    return plane;
  }

  async #fetch(address) {
    try {
      return new Int16Array(await (await fetched(address)).arrayBuffer());
    } catch (error) {
      this.#kept.delete(address);
      throw error;
    }
  }
}

export async function fetched(address) {
  const response = await fetch(address);
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** Grey over grey cannot be told apart, so a blended grey overlay turns amber. */
export function overlayPalette(layer, mode) {
  const isTinted = mode === "blend" && ["gray", "bone"].includes(layer.colours);
  return isTinted ? layer.palette.map((_, level) => AMBER.map((share) => Math.round(share * level))) : layer.palette;
}

/** The opaque pixel for each stored value. */
function colourTable({ slope, intercept, window: [low, high] }, palette) {
  const pixels = new Uint32Array(new Uint8Array(palette.flatMap((colour) => [...colour, 255])).buffer);
  const table = new Uint32Array(2 * OFFSET);
  for (let place = 0; place < table.length; place++) {
    const share = ((place - OFFSET) * slope + intercept - low) / (high - low);
    table[place] = pixels[Math.max(0, Math.min(255, Math.floor(256 * share)))];
  }
  return table;
}

/** A canvas of the plane, transparent where there is no data or `shows(column, row)` is false. */
export function painted(values, width, layer, palette, noData, shows = () => true) {
  const table = colourTable(layer, palette);
  const image = new ImageData(width, values.length / width);
  const pixels = new Uint32Array(image.data.buffer);
  for (let row = 0, place = 0; row < image.height; row++) {
    for (let column = 0; column < width; column++, place++) {
      if (values[place] !== noData && shows(column, row)) pixels[place] = table[values[place] + OFFSET];
    }
  }
  const canvas = new OffscreenCanvas(image.width, image.height);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}
