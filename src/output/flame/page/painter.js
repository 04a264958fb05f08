// Draws one box of a graph, with its label and its marks.

const LEAST_LABELLED_WIDTH = 26;
const LABEL_MARGIN = 5;

class BoxPainter {
  constructor(pen, { palette, search, zoom, selected }) {
    Object.assign(this, { pen, palette, search, zoom, selected });
    pen.font = FONT;
  }

  paint(place, y) {
    const left = Math.round(place.x);
    const span = Math.round(place.x + place.width) - left;
    const width = span > 2 ? span - 1 : span;
    if (place.skip === undefined) this.paintBox(place.box, left, y, width);
    else this.paintRest(place.box.children.slice(place.skip), left, y, width);
  }

  fill(style, x, y, width, height = ROW_HEIGHT - 1) {
    this.pen.fillStyle = style;
    this.pen.fillRect(x, y, width, height);
  }

  paintBox(box, x, y, width) {
    const { pen, palette, search } = this;
    const isMatch = search?.matches[box.key];
    const isFaded = search ? !isMatch : box.depth < this.zoom.depth;
    const doubted = box.flags & (TRUNCATED | LOST) ? 1 : box.inferred / box.size;
    pen.globalAlpha = isFaded ? 0.4 : 1;
    this.fill(isMatch ? palette.match : palette.ofBox(box), x, y, width);
    if (doubted) this.fill(palette.hatch, x, y, Math.ceil(width * doubted));
    if (box.tree.selection.base && box.flags & KERNEL)
      this.fill(palette.ink, x, y + ROW_HEIGHT - 2, width, 1);
    pen.globalAlpha = 1;
    if (search && !isMatch) this.markMatches([box], x, y, width);
    const { name, brief, own } = box.names;
    if (width >= LEAST_LABELLED_WIDTH) {
      if (box.flags & INLINED) pen.font = `italic ${FONT}`;
      this.label(
        [name, brief, own].filter(Boolean),
        isFaded ? palette.text : palette.ink,
        x,
        y,
        width,
      );
      if (box.flags & INLINED) pen.font = FONT;
    }
    if (box !== this.selected) return;
    pen.strokeStyle = palette.text;
    pen.strokeRect(x + 0.5, y + 0.5, Math.max(width - 1, 1), ROW_HEIGHT - 2);
  }

  paintRest(boxes, x, y, width) {
    this.fill(this.palette.edge, x, y, width);
    if (this.search) this.markMatches(boxes, x, y, width);
    const more = `${grouped(boxes.length)} more`;
    if (width >= LEAST_LABELLED_WIDTH) this.label([more, "…"], this.palette.faint, x, y, width);
  }

  /** Underlines the share that leads to matches, which may be too narrow or too deep to see. */
  markMatches(boxes, x, y, width) {
    const { matches, within } = this.search;
    let matched = 0;
    let weight = 0;
    for (const box of boxes) {
      matched += matches[box.key] ? box.weight : box.tree.goesUp ? 0 : box.sum(within);
      weight += box.weight;
    }
    if (matched)
      this.fill(
        this.palette.found,
        x,
        y + ROW_HEIGHT - 4,
        Math.min(Math.max((width * matched) / weight, 3), width),
        3,
      );
  }

  /** The first of the texts that fits, or else the start of the last. */
  label(texts, colour, x, y, width) {
    const { pen } = this;
    const room = width - 2 * LABEL_MARGIN;
    let shown = texts.find(text => pen.measureText(text).width <= room);
    for (let text = texts.at(-1), kept = text.length; !shown && kept > 0; ) {
      const tried = `${text.slice(0, kept)}…`;
      const needed = pen.measureText(tried).width;
      if (needed <= room) shown = tried;
      kept = Math.min(kept - 1, Math.floor((kept * room) / needed));
    }
    pen.fillStyle = colour;
    pen.fillText(shown ?? "", x + LABEL_MARGIN, y + ROW_HEIGHT / 2);
  }
}
