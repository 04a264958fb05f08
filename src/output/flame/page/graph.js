// Lays boxes out in rows and draws those in sight on a canvas.

const ROW_HEIGHT = 20,
  LEAST_WIDTH = 0.6,
  LEAST_LABELLED_WIDTH = 26,
  LABEL_MARGIN = 5;
const FONT = "12px system-ui, sans-serif";

/** A number from 0 up to 1 that stays the same for a text. */
function scatter(text) {
  let hash = 2166136261;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 16777619);
  return (Math.imul(hash ^ (hash >>> 15), 2246822507) >>> 0) / 2 ** 32;
}

/** The colours of one scheme. */
class Palette {
  constructor(isDark, compares) {
    Object.assign(this, { isDark, compares });
    this.ink = "#1f150c"; // on a box
    this.pageInk = isDark ? "#f4f1ec" : this.ink;
    this.match = this.colour(285, 75, 0);
    const tile = document.createElement("canvas"),
      pen = tile.getContext("2d");
    tile.width = tile.height = 8;
    pen.strokeStyle = "#fffa";
    pen.lineWidth = 2;
    for (const x of [-8, 0, 8]) {
      pen.moveTo(x - 1, 9);
      pen.lineTo(x + 9, -1);
    }
    pen.stroke();
    this.hatch = pen.createPattern(tile, "repeat");
  }

  colour(hue, saturation, paleness) {
    return this.isDark
      ? `hsl(${hue} ${saturation * 0.8}% ${60 + paleness}%)`
      : `hsl(${hue} ${saturation}% ${70 + paleness}%)`;
  }

  /** A module sets the hue, and the function shifts it a little. */
  fillOf(box) {
    const { name, module, flags } = box.frame;
    if (flags & (TRUNCATED | LOST)) return this.colour(220, 4, 2);
    if (this.compares) {
      const change = (box.weight - box.base) / box.size,
        strength = Math.sqrt(Math.abs(change));
      return this.colour(change > 0 ? 4 : 212, 95 * strength, 16 * (1 - strength));
    }
    if (box.label < 0) return this.colour(32, 14, 13);
    const shift = scatter(name),
      paleness = (flags & INLINED ? 14 : 0) + 6 * scatter(name + name) - 3;
    if (flags & KERNEL) return this.colour(188 + 24 * shift, 62, paleness);
    return this.colour(6 + 20 * scatter(module) + 24 * shift, 90, paleness);
  }

  paint(pen, box, x, y, width, height, fill = this.fillOf(box)) {
    pen.fillStyle = fill;
    pen.fillRect(x, y, width, height);
    if (box.frame.flags & (INFERRED | TRUNCATED | LOST)) {
      pen.fillStyle = this.hatch;
      pen.fillRect(x, y, width, height);
    }
    if (this.compares && box.frame.flags & KERNEL) {
      pen.fillStyle = this.ink;
      pen.fillRect(x, y + height - 1, width, 1);
    }
  }
}

class Graph {
  constructor(canvas, scroller) {
    Object.assign(this, { canvas, scroller, pen: canvas.getContext("2d") });
    this.rows = []; // by depth: { box, x, width }, from left to right
    this.palette = this.zoom = this.selected = this.matches = null;
  }

  layOut() {
    const width = this.scroller.clientWidth,
      scale = width / this.zoom.size;
    this.rows = [];
    for (let box = this.zoom; box; box = box.parent) this.rows[box.depth] = [{ box, x: 0, width }];
    for (;;) {
      const row = [];
      for (const above of this.rows.at(-1)) {
        let x = above.x;
        for (const box of above.box.children) {
          if (box.size * scale < LEAST_WIDTH) break;
          row.push({ box, x, width: box.size * scale });
          x += box.size * scale;
        }
      }
      if (!row.length) break;
      this.rows.push(row);
    }
    this.canvas.parentNode.style.height = `${this.rows.length * ROW_HEIGHT}px`;
    this.draw();
  }

  draw() {
    const {
      canvas,
      pen,
      scroller: { clientWidth, clientHeight, scrollTop },
    } = this;
    canvas.width = clientWidth * devicePixelRatio;
    canvas.height = clientHeight * devicePixelRatio;
    canvas.style.width = `${clientWidth}px`;
    canvas.style.height = `${clientHeight}px`;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.textBaseline = "middle";
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT));
    this.rows.slice(first, first + clientHeight / ROW_HEIGHT + 2).forEach((row, i) => {
      for (const place of row)
        this.drawBox(place, (first + i) * ROW_HEIGHT - Math.round(scrollTop));
    });
  }

  drawBox({ box, x, width }, y) {
    const { pen, palette } = this,
      isMatch = this.matches?.[box.label];
    const left = Math.round(x),
      span = Math.round(x + width) - left;
    const inner = span > 2 ? span - 1 : span;
    const isFaded = this.matches ? !isMatch : box.depth < this.zoom.depth;
    pen.globalAlpha = isFaded ? 0.4 : 1;
    palette.paint(pen, box, left, y, inner, ROW_HEIGHT - 1, isMatch ? palette.match : undefined);
    pen.globalAlpha = isFaded ? 0.75 : 1;
    pen.fillStyle = isFaded ? palette.pageInk : palette.ink;
    pen.strokeStyle = palette.pageInk;
    if (width >= LEAST_LABELLED_WIDTH) {
      pen.font = box.frame.flags & INLINED ? `italic ${FONT}` : FONT;
      pen.fillText(
        this.fit(box.frame.name, inner - 2 * LABEL_MARGIN),
        left + LABEL_MARGIN,
        y + ROW_HEIGHT / 2,
      );
    }
    if (box === this.selected)
      pen.strokeRect(left + 0.5, y + 0.5, Math.max(inner - 1, 1), ROW_HEIGHT - 2);
  }

  fit(text, room) {
    for (let kept = text.length, shown = text; kept > 0; shown = text.slice(0, kept) + "…") {
      const width = this.pen.measureText(shown).width;
      if (width <= room) return shown;
      kept = Math.min(kept - 1, Math.floor((kept * room) / width));
    }
    return "";
  }

  boxAt(x, y) {
    const row = this.rows[Math.floor((y + this.scroller.scrollTop) / ROW_HEIGHT)];
    return row?.find(place => x >= place.x && x < place.x + place.width)?.box;
  }

  /** The box that is drawn `step` places to the right of this one. */
  beside(box, step) {
    const row = this.rows[box.depth] ?? [];
    return row[row.findIndex(place => place.box === box) + step]?.box;
  }

  below(box) {
    return this.rows[box.depth + 1]?.find(place => place.box.parent === box)?.box;
  }

  reveal(box) {
    const { scroller } = this,
      top = box.depth * ROW_HEIGHT;
    scroller.scrollTop = Math.max(
      Math.min(scroller.scrollTop, top),
      top + ROW_HEIGHT - scroller.clientHeight,
    );
  }
}
