// Makes the page show a state. Each step is done again only if what it depends on has changed.

class Page {
  constructor(profile) {
    this.profile = profile;
    this.keep = makeMemo();
    this.views = new Views(
      sort => this.go({ sort }, true),
      key => this.choose(key),
    );
    this.strip = new Strip(
      profile,
      range => this.go({ range: range.join("-") }),
      thread => this.go({ thread }),
    );
    this.title = profile.compares ? `${profile.title} against ${profile.baseTitle}` : profile.title;
    byId("title").textContent = byId("title").title = this.title;
    document.title = `${this.title} – flame graph`;
    for (const { name } of profile.events) byId("event").add(new Option(name, name));
    byId("event").hidden = profile.events.length < 2;
    this.notes =
      profile.size > 1
        ? profile.notes
        : ["no samples and no traced instructions to draw", ...profile.notes];
    for (const note of this.notes) byId("notes").append(element("li", note));
    this.show(readState());
    listen(this);
    this.focus();
  }

  go(changes, replaces = false) {
    const state = { ...this.state, ...changes };
    this.show(state);
    writeState(state, replaces);
  }

  /** What a URL says may be of another profile, or of none: then the default counts. */
  show(state) {
    this.state = state;
    if (!VIEWS.includes(state.view)) state.view = DEFAULT_STATE.view;
    hideTip();
    this.showScheme();
    this.showSelection();
    this.showSearch();
    this.views.show(state, this.selection, this.search, this.palette);
    this.showStatus(this.views.selectedBox);
  }

  showScheme() {
    const isDark = this.state.scheme
      ? this.state.scheme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    this.palette = this.keep("palette", [isDark], () => {
      document.documentElement.classList.toggle("dark", isDark);
      const palette = new Palette(isDark);
      showLegend(this.profile, palette);
      return palette;
    });
  }

  showSelection() {
    const { profile, state, palette } = this;
    const event = Math.max(
      profile.events.findIndex(({ name }) => name === state.event),
      0,
    );
    const threads = this.keep("threads", [event], () => new Threads(profile, event));
    this.keep("menu", [threads], () => threads.fillMenu(byId("thread")));
    if (state.thread && !threads.has(state.thread)) state.thread = "";
    const range =
      /^\d+-\d+$/.test(state.range) && !byId("strip").hidden
        ? state.range.split("-").map(Number)
        : [];
    const [first = 0, last = Infinity] = range;
    const keeps = part => part.slot >= first && part.slot <= last && isOfThread(part, state.thread);
    this.selection = this.keep(
      "selection",
      [event, state.thread, first, last],
      () => new Selection(profile, event, keeps),
    );
    byId("event").selectedIndex = event;
    byId("thread").value = state.thread;
    byId("totals").textContent = describeTotals(this.selection);
    byId("qualities").textContent = describeQualities(this.selection);
    this.keep("strip", [this.selection, palette], () =>
      this.strip.show(threads, state.thread, range, palette),
    );
  }

  showSearch() {
    const { selection } = this;
    const text = this.state.search.trim();
    const search = (this.search = this.keep("search", [selection, text], () =>
      text ? new Search(selection, text) : null,
    ));
    if (byId("search").value !== this.state.search) byId("search").value = this.state.search;
    byId("matched").textContent = !search
      ? ""
      : search.isFaulty
        ? "bad regex"
        : percent(search.weight, selection.now.whole);
  }

  showStatus(box) {
    showStatus(this.selection, box, key => this.openFunction(key));
  }

  focus() {
    (this.state.view === "functions" ? byId("table") : this.views.activeGraph.canvas).focus({
      preventScroll: true,
    });
  }

  select(graph, box) {
    hideTip();
    graph.select(box);
    this.showStatus(box);
  }

  /** From the hottest functions up there is only self weight, so one of those opens in full. */
  zoomTo(graph, box, skip = 0) {
    if (this.state.view === "callers" && box.depth === 1 && !skip && box.names.isFunction)
      return this.openFunction(box.key);
    this.views.activeGraph = graph;
    const name = this.views.shown.find(name => this.views.graphs[name] === graph);
    if (name) this.go({ [name]: formatZoom(box.path, skip) });
  }

  openFunction(key, replaces = false) {
    this.go({ view: "functions", function: `${key}`, zoom: "", above: "", below: "" }, replaces);
    if (document.activeElement !== byId("search")) this.focus();
  }

  /** A row of the table. Beside the graph of callees, it leads to the function's widest box. */
  choose(key, replaces = false) {
    if (key === undefined) return;
    if (this.state.view !== "callees") return this.openFunction(key, replaces);
    this.go({ function: `${key}`, zoom: formatZoom(this.selection.heaviestPath(key)) }, replaces);
  }

  save() {
    const { palette, state } = this;
    const narrowing = [
      state.thread && byId("thread").selectedOptions[0].text.trim(),
      state.range && this.strip.describeRange(),
      state.search && `search: ${state.search}`,
    ];
    const paragraphs = [
      [`${this.title}: ${describeTotals(this.selection)}`, palette.text],
      [
        [describeQualities(this.selection), ...narrowing].filter(Boolean).join(" · "),
        palette.faint,
      ],
      ...this.notes.map(note => [note, palette.accent]),
    ];
    savePicture(
      this.views.shown.map(name => this.views.graphs[name]),
      paragraphs,
      palette,
    );
  }
}

// The data follows the script.
window.loaded = new Promise(resolve => addEventListener("DOMContentLoaded", resolve)).then(
  async () => {
    const data = JSON.parse(byId("data").textContent);
    window.page = new Page(new Profile(data, await unpackColumns(data.columns)));
  },
);
