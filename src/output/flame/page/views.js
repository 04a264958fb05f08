// The middle of the page: a graph, or the table with one function in detail.

const VIEWS = ["callees", "callers", "functions"];
const ORDERS = /^-?(self|total|count|name|module)$/;

class Views {
  /** The callbacks are the table's. */
  constructor(onSort, onChoose) {
    this.keep = makeMemo();
    this.table = new FunctionTable(onSort, onChoose);
    // By the member of the state that has their zoom.
    this.graphs = {
      zoom: new Graph(byId("graph")),
      above: new Graph(byId("above")),
      below: new Graph(byId("below")),
    };
    this.shown = []; // their names
    this.activeGraph = this.graphs.zoom; // which the keys move in
  }

  get selectedBox() {
    return this.shown.length ? this.activeGraph.selected : null;
  }

  show(state, selection, search, palette) {
    const isDetail = state.view === "functions";
    const isKey =
      /^\d+$/.test(state.function) && state.function < selection.profile.names.length - 1;
    const chosen = isKey ? Number(state.function) : isDetail ? selection.hottest() : undefined;
    for (const view of VIEWS) byId(view).ariaPressed = view === state.view;
    document.querySelector("main").className = state.view;
    byId("table").hidden = !isDetail && !search;
    byId("graph").hidden = isDetail;
    byId("detail").hidden = !isDetail || chosen === undefined;
    this.shown = isDetail ? [] : ["zoom"];
    if (!byId("detail").hidden) this.showDetail(state, selection, chosen);
    const order = ORDERS.test(state.sort) ? state.sort : isDetail ? "self" : "total";
    if (!byId("table").hidden) this.table.show(selection, search, order, chosen);
    for (const name of this.shown) {
      Object.assign(this.graphs[name], { palette, search });
      this.showGraph(name, state, selection, isDetail ? chosen : undefined);
    }
    if (!this.shown.some(name => this.graphs[name] === this.activeGraph))
      this.activeGraph = this.graphs[this.shown.at(-1) ?? "zoom"];
    byId("reset").disabled = !this.shown.some(name => state[name]);
    byId("save").disabled = !this.shown.length;
  }

  /** Without a `focus` it has all stacks. */
  showGraph(name, state, selection, focus) {
    const goesUp = name === "above" || state.view === "callers";
    const top = this.keep(`${name} ${goesUp}`, [selection, focus], () =>
      focus === undefined ? Box.all(selection, goesUp) : Box.focus(selection, goesUp, focus),
    );
    const { path, skip } = parseZoom(state[name]);
    this.graphs[name].show(top.follow(path), skip);
  }

  showDetail(state, selection, key) {
    const { names, sources } = selection.profile;
    const { name, module, isFunction } = names[key];
    const hasSource = sources.length > 0 && isFunction;
    const showsSource = hasSource && state.source !== "";
    byId("function-name").textContent = byId("function-name").title = name;
    byId("function-figures").replaceChildren(
      ...figureSpans(figuresOfFunction(selection, key)),
      element("span.faint", module),
    );
    Object.assign(byId("show-source"), { hidden: !hasSource, ariaPressed: showsSource });
    byId("source").hidden = !showsSource;
    byId("below").hidden = showsSource;
    this.shown = showsSource ? ["above"] : ["above", "below"];
    this.keep(
      "source",
      [selection, key, showsSource],
      () => showsSource && showSource(selection, key),
    );
  }
}
