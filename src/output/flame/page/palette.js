// The colours of one scheme, dark or light, for what is drawn on a canvas.

/** A number from 0 up to 1 that stays the same for a text. */
function scatter(text) {
  let hash = 2166136261;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 16777619);
  return (Math.imul(hash ^ (hash >>> 15), 2246822507) >>> 0) / 2 ** 32;
}

function makeHatch() {
  const tile = document.createElement("canvas");
  const pen = tile.getContext("2d");
  tile.width = tile.height = 8;
  pen.strokeStyle = "#fffa";
  pen.lineWidth = 2;
  for (const x of [-8, 0, 8]) {
    pen.moveTo(x - 1, 9);
    pen.lineTo(x + 9, -1);
  }
  pen.stroke();
  return pen.createPattern(tile, "repeat");
}

class Palette {
  /** The page has to be in that scheme already. */
  constructor(isDark) {
    const style = getComputedStyle(document.documentElement);
    for (const name of ["page", "bar", "edge", "text", "faint", "accent", "found"])
      this[name] = style.getPropertyValue(`--${name}`);
    this.isDark = isDark;
    this.ink = "#1f150c"; // on a box
    this.match = this.colour(285, 75, 0);
    this.hatch = makeHatch();
    this.fills = new Map();
  }

  colour(hue, saturation, paleness) {
    return this.isDark
      ? `hsl(${hue} ${saturation * 0.8}% ${60 + paleness}%)`
      : `hsl(${hue} ${saturation}% ${70 + paleness}%)`;
  }

  /** `change` goes from -1 to 1. */
  ofChange(change) {
    const strength = Math.sqrt(Math.min(Math.abs(change), 1));
    return this.colour(change > 0 ? 4 : 212, 100 * strength, 18 - 22 * strength);
  }

  /** A module sets the hue, and the function shifts it a little. */
  ofFrame({ name, module, isFunction, isWait }, flags) {
    if (flags & (TRUNCATED | LOST)) return this.colour(220, 4, 2);
    if (isWait) return this.colour(name === "[preempted]" ? 95 : 150, 42, 4);
    if (!isFunction) return this.colour(32, 14, 13);
    const shift = scatter(name);
    const paleness = (flags & INLINED ? 14 : 0) + 6 * scatter(name + name) - 3;
    if (flags & KERNEL) return this.colour(188 + 24 * shift, 62, paleness);
    return this.colour(6 + 20 * scatter(module) + 24 * shift, 90, paleness);
  }

  ofBox(box) {
    const { base, largestChange } = box.tree.selection;
    if (base) return this.ofChange((box.weight - box.base) / (largestChange || 1));
    const id = box.key * 256 + (box.flags & 255);
    if (!this.fills.has(id)) this.fills.set(id, this.ofFrame(box.names, box.flags));
    return this.fills.get(id);
  }
}
