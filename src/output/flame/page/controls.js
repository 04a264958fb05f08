// The page around the graph. Names from the recording only ever become text nodes.

const HINT = "Click or Enter zooms · arrows move · Esc zooms out · / searches · I inverts";

const byId = id => document.getElementById(id);
const grouped = number => number.toLocaleString("en-US");
const signed = (number, text) => (number > 0 ? "+" : "") + text;

function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  if (share > 0 && share < 0.005) return "<0.01%";
  return (share < 100 ? Math.min(share, 99.99) : share).toFixed(2) + "%";
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

class Page {
  constructor(data) {
    this.data = data;
    this.stacks = new Stacks(data);
    this.compares = data.baseTitle !== null;
    this.graph = new Graph(byId("graph"), byId("scroller"));
    this.inverted = false;
    const title = this.compares ? `${data.title} against ${data.baseTitle}` : data.title;
    byId("title").textContent = title;
    document.title = `${title} – flame graph`;
    data.events.forEach((event, i) => byId("event").add(new Option(event.name, i)));
    byId("event").hidden = data.events.length < 2;
    this.setScheme(matchMedia("(prefers-color-scheme: dark)").matches);
    this.listThreads();
    this.rebuild();
    this.listen();
  }

  get eventIndex() {
    return Math.max(byId("event").selectedIndex, 0);
  }

  get event() {
    return this.data.events[this.eventIndex] ?? { name: "samples", unit: "count", counted: "" };
  }

  /** Offers each command, and its threads if it has several, the heaviest first. */
  listThreads() {
    const { stacks } = this,
      commands = new Map();
    const nodes = stacks.rootNodes((root, isBase) => root.event === this.eventIndex && !isBase);
    for (const node of nodes.sort((a, b) => stacks.total[b] - stacks.total[a])) {
      const root = stacks.roots[stacks.label[node]];
      if (!commands.has(root.command)) commands.set(root.command, { weight: 0, threads: [] });
      commands.get(root.command).weight += stacks.total[node];
      commands.get(root.command).threads.push({ root, weight: stacks.total[node] });
    }
    const whole = nodes.reduce((sum, node) => sum + stacks.total[node], 0),
      menu = byId("thread");
    menu.replaceChildren(new Option("All threads"));
    this.filters = [() => true];
    for (const [command, { weight, threads }] of [...commands].sort(
      (a, b) => b[1].weight - a[1].weight,
    )) {
      menu.add(new Option(`${command} (${percent(weight, whole)})`));
      this.filters.push(root => root.command === command);
      // Thread IDs do not carry over to a base.
      for (const thread of threads.length > 1 && !this.compares ? threads : []) {
        menu.add(
          new Option(
            `\u2003${command} ${thread.root.pid}/${thread.root.tid} (${percent(thread.weight, whole)})`,
          ),
        );
        this.filters.push(root => root === thread.root);
      }
    }
  }

  rebuild() {
    const keeps = this.filters[byId("thread").selectedIndex],
      { name, unit, counted } = this.event;
    this.roots = this.stacks.rootNodes(root => root.event === this.eventIndex && keeps(root));
    const top = (this.top = Box.top(this.stacks, this.roots, this.inverted));
    byId("totals").textContent =
      `${grouped(top.weight)} ${unit === "count" ? "" : unit + " of "}${name}` +
      (this.compares
        ? `, from ${grouped(top.base)}`
        : counted && ` in ${grouped(top.totalCount)} ${counted}`);
    byId("callees").setAttribute("aria-pressed", !this.inverted);
    byId("callers").setAttribute("aria-pressed", this.inverted);
    this.zoomTo(top);
    this.select(null);
    this.search();
  }

  invert(inverted) {
    this.inverted = inverted;
    this.rebuild();
  }

  zoomTo(box) {
    this.graph.zoom = box;
    byId("reset").disabled = box === this.top;
    this.graph.layOut();
    this.graph.reveal(box);
    this.select(box);
  }

  select(box) {
    this.graph.selected = box;
    if (box) this.graph.reveal(box);
    byId("status").textContent = !box
      ? HINT
      : [box.frame.name, this.remarks(box), ...this.figures(box).map(row => row.join(" ").trim())]
          .filter(Boolean)
          .join(" · ");
    this.graph.draw();
  }

  search() {
    const text = byId("search").value.trim(),
      pattern = /^\/(.+)\/$/.exec(text)?.[1];
    let test = name => name.toLowerCase().includes(text.toLowerCase());
    try {
      const expression = pattern && new RegExp(pattern);
      if (expression) test = name => expression.test(name);
    } catch {
      byId("matched").textContent = "bad regex";
      return;
    }
    const matches = (this.graph.matches = text
      ? this.stacks.frames.map(frame => test(frame.name))
      : null);
    byId("matched").textContent = !matches
      ? ""
      : percent(this.stacks.matchedWeight(this.roots, matches), this.top.weight);
    this.graph.draw();
  }

  setScheme(isDark) {
    document.documentElement.classList.toggle("dark", isDark);
    const palette = (this.graph.palette = new Palette(isDark, this.compares));
    const present = this.stacks.frames.reduce((flags, frame) => flags | frame.flags, 0);
    const kinds = [
      ["kernel", KERNEL],
      ["inlined", INLINED],
      ["inferred", INFERRED],
      ["truncated or lost", TRUNCATED | LOST],
    ].filter(([, flags]) => flags & present);
    const shades = this.compares
      ? [
          ["more", 0, 1],
          ["less", 0, -1],
        ]
      : [["user", 0]];
    byId("legend").replaceChildren(
      ...[...shades, ...kinds].map(([text, flags, change = 0]) => {
        const swatch = element("canvas");
        const box = {
          frame: { name: "", module: "", flags },
          label: 0,
          weight: change,
          base: 0,
          size: 1,
        };
        swatch.width = 16;
        swatch.height = 11;
        palette.paint(swatch.getContext("2d"), box, 0, 0, swatch.width, swatch.height);
        return element("span", swatch, flags === INLINED ? element("i", text) : text);
      }),
    );
    this.graph.draw();
  }

  remarks({ frame: { module, flags } }) {
    return [
      module,
      flags & KERNEL && "kernel",
      flags & INLINED && "inlined",
      flags & INFERRED && "inferred",
      flags & TRUNCATED && "the outer callers are unknown",
      flags & LOST && "one caller is unknown",
    ]
      .filter(Boolean)
      .join(", ");
  }

  /** Rows of a name, an exact number and a share. */
  figures(box) {
    const unit = { count: "", nanoseconds: " ns" }[this.event.unit] ?? ` ${this.event.unit}`;
    const row = (name, weight, whole = this.top.weight) => [
      name,
      grouped(weight) + unit,
      percent(weight, whole),
    ];
    const rows = [row(this.inverted && box.parent ? "Self" : "Total", box.weight)];
    if (this.compares) {
      const change = box.weight - box.base;
      rows.push(row("Base", box.base, this.top.base), [
        "Change",
        signed(change, grouped(change)) + unit,
        box.base ? signed(change, percent(change, box.base)) : "new",
      ]);
    }
    const isCallee = !this.inverted && box.label >= 0;
    if (isCallee) rows.push(row("Self", box.self));
    if (this.event.counted === "samples") rows.push(["Samples", grouped(box.totalCount), ""]);
    if (this.event.counted === "calls" && isCallee) rows.push(["Calls", grouped(box.count), ""]);
    return rows;
  }

  hover(event) {
    const box = this.graph.boxAt(event.offsetX, event.offsetY),
      tip = byId("tip");
    tip.hidden = !box;
    this.graph.canvas.style.cursor = box ? "pointer" : "";
    if (!box) return;
    const rows = this.figures(box).map(row =>
      element("tr", ...row.map(cell => element("td", cell))),
    );
    tip.replaceChildren(
      element("b", box.frame.name),
      element("p", this.remarks(box)),
      element("table", ...rows),
    );
    tip.style.left = "0";
    const under = event.clientY + 18,
      fits = under + tip.offsetHeight < innerHeight;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8))}px`;
    tip.style.top = `${fits ? under : event.clientY - tip.offsetHeight - 10}px`;
  }

  /** What a key does outside the menus and the search box. */
  actionOf(key) {
    const { graph } = this,
      box = graph.selected;
    const move = find => () => this.select(box ? (find() ?? box) : graph.zoom);
    return new Map([
      ["ArrowUp", move(() => box.parent)],
      ["ArrowDown", move(() => graph.below(box))],
      ["ArrowLeft", move(() => graph.beside(box, -1))],
      ["ArrowRight", move(() => graph.beside(box, 1))],
      ["Enter", () => this.zoomTo(box ?? graph.zoom)],
      ["Backspace", () => this.zoomTo(graph.zoom.parent ?? this.top)],
      ["Escape", () => this.zoomTo(this.top)],
      ["/", () => byId("search").select()],
      ["i", () => this.invert(!this.inverted)],
      ["t", () => this.setScheme(!graph.palette.isDark)],
    ]).get(key.length > 1 ? key : key.toLowerCase());
  }

  press(event) {
    const { key, target } = event,
      hasModifier = event.ctrlKey || event.metaKey || event.altKey;
    if (target === byId("search")) {
      if (key === "Enter" || key === "Escape") this.graph.canvas.focus();
      if (key === "Escape") target.value = "";
      if (key === "Escape") this.search();
      return;
    }
    const isForControl =
      target.tagName === "SELECT" || (target.tagName === "BUTTON" && key === "Enter");
    // The browser's own search cannot see into a canvas.
    const action = hasModifier
      ? key === "f" && this.actionOf("/")
      : !isForControl && this.actionOf(key);
    if (!action) return;
    event.preventDefault();
    byId("tip").hidden = true;
    action();
  }

  listen() {
    const { graph } = this;
    graph.canvas.onmousemove = event => this.hover(event);
    graph.canvas.onmouseleave = () => {
      byId("tip").hidden = true;
    };
    graph.canvas.onclick = event => {
      const box = graph.boxAt(event.offsetX, event.offsetY);
      if (box) this.zoomTo(box);
    };
    graph.scroller.onscroll = () => graph.draw();
    new ResizeObserver(() => graph.layOut()).observe(graph.scroller);
    document.onkeydown = event => this.press(event);
    byId("event").onchange = () => {
      this.listThreads();
      this.rebuild();
    };
    byId("thread").onchange = () => this.rebuild();
    byId("callees").onclick = () => this.invert(false);
    byId("callers").onclick = () => this.invert(true);
    byId("search").oninput = () => this.search();
    byId("reset").onclick = () => this.zoomTo(this.top);
    byId("scheme").onclick = () => this.setScheme(!graph.palette.isDark);
  }
}

// The data follows the script.
addEventListener("DOMContentLoaded", () => {
  window.page = new Page(JSON.parse(byId("data").textContent));
});
