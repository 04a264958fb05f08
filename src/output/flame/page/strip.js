// Each thread's activity over time. Dragging along it selects a range of slots.

const LANE_HEIGHT = 20;
const MOST_LANES = 100;

class Strip {
  /** It calls onRange([first, last]) and onThread(id). */
  constructor(profile, onRange, onThread) {
    Object.assign(this, { profile, onThread, canvas: byId("activity") });
    const slots = profile.parts.filter(part => part.weight).map(part => part.slot);
    this.first = slots.reduce((a, b) => Math.min(a, b), Infinity);
    this.last = slots.reduce((a, b) => Math.max(a, b), 0);
    byId("strip").hidden = !(this.first < this.last);
    this.anchor = null; // where a drag began
    this.canvas.onpointerdown = event => {
      this.canvas.setPointerCapture(event.pointerId);
      this.anchor = this.slotAt(event);
      this.drag(event);
    };
    this.canvas.onpointermove = event => this.drag(event);
    this.canvas.onpointerup = this.canvas.onpointercancel = () => {
      if (this.anchor !== null) onRange(this.range);
      this.anchor = null;
    };
    new ResizeObserver(() => this.draw()).observe(byId("lanes"));
  }

  get slotWidth() {
    return (
      (byId("lanes").clientWidth - byId("lane-names").offsetWidth) / (this.last - this.first + 1)
    );
  }

  slotAt({ offsetX }) {
    return Math.max(
      this.first,
      Math.min(this.first + Math.floor(offsetX / this.slotWidth), this.last),
    );
  }

  drag(event) {
    if (this.anchor === null) return;
    this.range = [this.anchor, this.slotAt(event)].sort((a, b) => a - b);
    this.draw();
  }

  /** Of very many threads it shows the heaviest, and the chosen one. `range` may be empty. */
  show(threads, chosen, range, palette) {
    Object.assign(this, { chosen, range, palette });
    this.lanes = threads.all.filter((thread, i) => i < MOST_LANES || thread.id === chosen);
    byId("lane-names").replaceChildren(
      ...this.lanes.map(({ id, name }) =>
        Object.assign(
          button("lane", name, () => this.onThread(id === chosen ? "" : id)),
          { title: name, ariaPressed: id === chosen },
        ),
      ),
    );
    this.draw();
  }

  /** Such as "12.00 ms, from 5.100 to 5.112 s". */
  describeRange() {
    const [first, last] = this.range.length ? this.range : [this.first, this.last];
    const { profile } = this;
    return `${duration((last + 1 - first) * profile.slotNs)}, from ${profile.slotTime(first)} to ${profile.slotTime(last + 1)} s`;
  }

  /** Time that no sample stands for comes in one lump, which must not dwarf the other slots. */
  fullHeightWeight() {
    const parts = this.lanes.flatMap(lane => lane.parts);
    const most = parts.reduce((most, part) => Math.max(most, part.weight), 0);
    return parts.some(part => part.waited) ? Math.min(most, this.profile.slotNs) : most;
  }

  draw() {
    if (!this.lanes || byId("strip").hidden) return;
    const { palette, slotWidth, lanes } = this;
    const [from, to] = this.range.length ? this.range : [this.first, this.last];
    const xOf = slot => Math.round((slot - this.first) * slotWidth);
    const pen = freshPen(this.canvas, xOf(this.last + 1), lanes.length * LANE_HEIGHT);
    const most = this.fullHeightWeight();
    const running = palette.colour(24, 90, -4);
    const waiting = palette.ofFrame({ isWait: true }, 0);
    lanes.forEach((lane, i) => {
      const bottom = (i + 1) * LANE_HEIGHT - 1;
      pen.fillStyle = palette.edge;
      pen.fillRect(0, bottom, xOf(this.last + 1), 1);
      for (const part of lane.parts) {
        const isChosen = part.slot >= from && part.slot <= to && isOfThread(part, this.chosen);
        const width = Math.max(xOf(part.slot + 1) - xOf(part.slot) - 1, 1);
        for (const [weight, fill] of [
          [part.weight, waiting],
          [part.weight - part.waited, running],
        ]) {
          const height = Math.ceil(((LANE_HEIGHT - 4) * weight) / Math.max(most, part.weight));
          pen.fillStyle = isChosen ? fill : palette.edge;
          pen.fillRect(xOf(part.slot), bottom - height, width, height);
        }
      }
    });
    pen.strokeStyle = palette.accent;
    if (this.range.length)
      pen.strokeRect(
        xOf(from) + 0.5,
        -1,
        xOf(to + 1) - xOf(from) - 1,
        lanes.length * LANE_HEIGHT + 2,
      );
    byId("range").textContent =
      this.describeRange() + (this.range.length ? "" : " · drag to select");
    byId("whole").hidden = !this.range.length;
  }
}
