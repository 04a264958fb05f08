// One flame graph: lays boxes out in rows, and draws those in sight on a canvas.

const ROW_HEIGHT = 20;
const LEAST_WIDTH = 1;
const WIDTH_AFTER_SKIP = 4; // the least, of the first box
const REST_WIDTH = 80;
const ANCESTORS_IN_SIGHT = 3;
const FONT = "12px system-ui, sans-serif";

class Graph {
  /** A scroller of the class "upward" has its first row at the bottom. */
  constructor(scroller) {
    this.scroller = scroller;
    this.isUpward = scroller.classList.contains("upward");
    this.canvas = Object.assign(element("canvas"), {
      tabIndex: 0,
      role: "img",
      ariaLabel: "Flame graph",
    });
    this.extent = element("div", this.canvas);
    scroller.append(this.extent);
    // By depth, from left to right: { box, x, width }. A place with `skip` stands for the children
    // of its box from that one on, which are too narrow to draw.
    this.rows = [];
    this.zoom = this.palette = this.search = this.selected = null;
    this.skip = 0; // how many of the widest children of `zoom` are left out
    scroller.onscroll = () => this.followViewport();
    new ResizeObserver(() => this.followViewport()).observe(scroller);
  }

  get viewport() {
    return `${this.scroller.clientWidth} ${this.scroller.clientHeight} ${this.scrolled}`;
  }

  /** The browser also reports the changes that show() has made, and has drawn already. */
  followViewport() {
    if (this.width !== this.scroller.clientWidth) this.layOut();
    else if (this.viewport !== this.drawnViewport) this.draw();
  }

  get scrolled() {
    return Math.abs(this.scroller.scrollTop);
  }

  set scrolled(distance) {
    this.scroller.scrollTop = Math.max(distance, 0) * (this.isUpward ? -1 : 1);
  }

  /** A new zoom comes near the start, so that what follows from it is in sight. */
  show(zoom, skip) {
    skip = skip < zoom.children.length ? skip : 0;
    if (zoom === this.zoom && skip === this.skip && this.width === this.scroller.clientWidth)
      return this.draw();
    Object.assign(this, { zoom, skip, selected: zoom.parent ? zoom : null });
    const inSight = Math.min(
      ANCESTORS_IN_SIGHT,
      Math.floor(this.scroller.clientHeight / ROW_HEIGHT / 4),
    );
    this.layOut(Math.max(zoom.depth - inSight, 0) * ROW_HEIGHT);
  }

  layOut(scrolled = this.scrolled) {
    const width = (this.width = this.scroller.clientWidth);
    if (!this.zoom || !width) return;
    const shown = this.skip ? this.zoom.children.slice(this.skip) : [this.zoom];
    this.scale = width / shown.reduce((sum, box) => sum + box.size, 0);
    // Where there are more boxes than pixels, they come a screenful at a time.
    this.overflows = this.skip && shown[0].size * this.scale < WIDTH_AFTER_SKIP;
    if (this.overflows) this.scale = WIDTH_AFTER_SKIP / shown[0].size;
    this.rows = [];
    for (let box = this.zoom; box; box = box.parent) this.rows[box.depth] = [{ box, x: 0, width }];
    this.isComplete = false;
    this.leastScroll = scrolled;
    this.growTo(scrolled);
    this.scrolled = scrolled;
    this.draw();
  }

  /** Rows are laid out only as they are about to come into sight. */
  growTo(scrolled) {
    const { rows, scroller } = this;
    const wanted = (scrolled + scroller.clientHeight) / ROW_HEIGHT + 8;
    while (!this.isComplete && rows.length < wanted) {
      const row = [];
      for (const above of rows.at(-1)) if (above.skip === undefined) this.placeChildren(above, row);
      if (row.length) rows.push(row);
      this.isComplete = !row.length;
    }
    this.extent.style.height = `max(${rows.length * ROW_HEIGHT}px, 100% + ${this.leastScroll}px)`;
  }

  placeChildren({ box: parent, x }, row) {
    const { children } = parent;
    const widthOf = i => children[i].size * this.scale;
    const end = parent === this.zoom && this.overflows ? this.width - REST_WIDTH : Infinity;
    let i = parent === this.zoom ? this.skip : 0;
    for (; i < children.length && widthOf(i) >= LEAST_WIDTH && x < end; x += widthOf(i++))
      row.push({ box: children[i], x, width: widthOf(i) });
    let width = 0;
    for (let j = i; j < children.length; j++) width += widthOf(j);
    width = Math.min(width, this.width - x);
    if (width >= LEAST_WIDTH) row.push({ box: parent, skip: i, x, width });
  }

  /** Where a row starts on the canvas. */
  yOf(depth) {
    const y = depth * ROW_HEIGHT - Math.round(this.scrolled);
    return this.isUpward ? this.scroller.clientHeight - y - ROW_HEIGHT + 1 : y;
  }

  draw() {
    const { clientWidth, clientHeight } = this.scroller;
    if (!this.rows.length || !clientWidth) return;
    this.growTo(this.scrolled);
    this.drawnViewport = this.viewport;
    const pen = freshPen(this.canvas, clientWidth, clientHeight);
    const first = Math.floor(this.scrolled / ROW_HEIGHT);
    this.paint(pen, first, first + clientHeight / ROW_HEIGHT + 2, depth => this.yOf(depth));
  }

  /** Draws the rows from `first` up to `end`, each at yOf(depth). */
  paint(pen, first, end, yOf) {
    const painter = new BoxPainter(pen, this);
    for (let depth = first; depth < Math.min(end, this.rows.length); depth++) {
      const y = yOf(depth);
      for (const place of this.rows[depth]) painter.paint(place, y);
    }
  }

  placeAt(x, y) {
    const along = this.isUpward ? this.scroller.clientHeight - y : y;
    const row = this.rows[Math.floor((along + this.scrolled) / ROW_HEIGHT)];
    return row?.find(place => x >= place.x && x < place.x + place.width);
  }

  /** The box that is drawn next to this one: at a step of 1 or -1 across, or along the calls. */
  neighbour(box, across, along) {
    if (along < 0) return box.parent;
    const row = (this.rows[box.depth + along] ?? []).filter(place => place.skip === undefined);
    if (along) return row.find(place => place.box.parent === box)?.box;
    return row[row.findIndex(place => place.box === box) + across]?.box;
  }

  select(box) {
    const start = box.depth * ROW_HEIGHT;
    this.selected = box;
    this.scrolled = Math.max(
      Math.min(this.scrolled, start),
      start + ROW_HEIGHT - this.scroller.clientHeight,
    );
    this.draw();
  }
}
