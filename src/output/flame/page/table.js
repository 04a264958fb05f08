// The sortable table of functions, or of a search's matches. Only the rows in sight exist.

class FunctionTable {
  /** It calls onSort(order) and onChoose(key). An order is a column, with a "-" if reversed. */
  constructor(onSort, onChoose) {
    Object.assign(this, { onSort, onChoose, keys: [], scroller: byId("listing") });
    this.scroller.onscroll = () => this.draw();
    new ResizeObserver(() => this.draw()).observe(this.scroller);
  }

  get rowHeight() {
    return parseFloat(getComputedStyle(this.scroller).getPropertyValue("--row"));
  }

  show(selection, search, order, chosen) {
    if (selection !== this.selection || search !== this.search || order !== this.order) {
      Object.assign(this, { selection, search, order, chosen: null, rows: new Map() });
      byId("rows").replaceChildren();
      this.list();
      this.drawHeadings();
      this.scroller.scrollTop = 0;
    }
    const isNew = chosen !== this.chosen;
    this.chosen = chosen;
    this.draw();
    if (isNew && this.keys.includes(chosen)) this.reveal(this.keys.indexOf(chosen));
  }

  /** Ties go as in a report: by total, and then by name, which is the order of the keys. */
  list() {
    const { selection, search } = this;
    const { names } = selection.profile;
    const column = this.order.replace("-", "");
    const sizes = kind =>
      Float64Array.from(names, (_, key) => Math.abs(selection.measure(key, kind)));
    const totals = sizes("total");
    const firsts = column === "name" || column === "module" ? null : sizes(column);
    const byText = (a, b) => (a < b ? -1 : a > b ? 1 : 0);
    const compare = firsts
      ? (a, b) => firsts[b] - firsts[a]
      : (a, b) => byText(names[a][column], names[b][column]);
    this.keys = [...names.keys()]
      .filter(key => (search ? search.matches[key] : names[key].isFunction) && selection.ran(key))
      .sort((a, b) => compare(a, b) || totals[b] - totals[a] || a - b);
    if (this.order.startsWith("-")) this.keys.reverse();
  }

  drawHeadings() {
    const { event, base } = this.selection;
    const change = base ? " change" : "";
    const headings = {
      self: `Self${change}`,
      total: `Total${change}`,
      count: COUNT_HEADINGS[event.counted],
      name: "Function",
      module: "Module",
    };
    const cells = Object.entries(headings)
      .filter(([, text]) => text)
      .map(([column, text]) => {
        const cell = button(column, text, () =>
          this.onSort(this.order === column ? `-${column}` : column),
        );
        const falls = (column === "name" || column === "module") === this.order.startsWith("-");
        cell.role = "columnheader";
        if (this.order.replace("-", "") === column)
          cell.ariaSort = falls ? "descending" : "ascending";
        return cell;
      });
    byId("columns").replaceChildren(...cells);
    // Wide enough for the largest number that a column can have.
    const widest = Math.max(this.selection.now.whole, base?.whole ?? 0);
    const { style } = byId("table");
    style.setProperty(
      "--amount",
      `${Math.max(this.selection.amount(widest).length, event.unit === "nanoseconds" ? 9 : 4)}ch`,
    );
    style.setProperty(
      "--count",
      `${Math.max(this.selection.count(Math.max(this.selection.now.wholeCount, base?.wholeCount ?? 0)).length, 9)}ch`,
    );
  }

  draw() {
    const { scroller, keys } = this;
    if (!this.selection || !scroller.clientHeight) return;
    const { rowHeight } = this;
    const first = Math.floor(scroller.scrollTop / rowHeight);
    const shown = keys.slice(first, first + scroller.clientHeight / rowHeight + 2);
    const rows = shown.map(key => this.rows.get(key) ?? this.makeRow(key));
    this.rows = new Map(shown.map((key, i) => [key, rows[i]]));
    for (const [key, row] of this.rows) row.ariaSelected = key === this.chosen;
    const holder = byId("rows");
    holder.style.height = `${keys.length * rowHeight}px`;
    holder.style.paddingTop = `${first * rowHeight}px`;
    if (rows.length !== holder.children.length || rows.some((row, i) => row !== holder.children[i]))
      holder.replaceChildren(...rows);
  }

  makeRow(key) {
    const { selection } = this;
    const { name, module, brief, isFunction } = selection.profile.names[key];
    const weight = kind => {
      const measure = selection.measure(key, kind);
      const cell = element(
        `span.${kind}`,
        element("span.share", selection.share(measure)),
        " ",
        element("span.amount", selection.amount(measure)),
      );
      cell.style.setProperty(
        "--share",
        `${(100 * Math.abs(measure)) / ((selection.base ?? selection.now).whole || 1)}%`,
      );
      cell.classList.toggle("less", measure < 0);
      return cell;
    };
    const cells = [weight("self"), weight("total")];
    if (selection.event.counted)
      cells.push(element("span.count", selection.count(selection.measure(key, "count"))));
    cells.push(
      element("span.name", name.length > 40 ? (brief ?? name) : name),
      element("span.module", isFunction ? module : "command"),
    );
    for (const cell of cells) cell.role = "gridcell";
    return Object.assign(element("div.row", ...cells), {
      role: "row",
      title: name,
      onclick: () => this.onChoose(key),
    });
  }

  reveal(index) {
    const { scroller, rowHeight } = this;
    const top = index * rowHeight;
    scroller.scrollTop = Math.max(
      Math.min(scroller.scrollTop, top),
      top + rowHeight - scroller.clientHeight,
    );
    this.draw();
  }

  /** The key that is so many rows from the chosen one, or the first. */
  step(rows) {
    const index = this.keys.indexOf(this.chosen);
    return this.keys[index < 0 ? 0 : Math.max(0, Math.min(index + rows, this.keys.length - 1))];
  }
}
