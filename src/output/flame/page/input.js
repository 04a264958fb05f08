// What the mouse and the keys do.

const PAGE_ROWS = 20;

function listenToGraph(page, graph) {
  const { canvas } = graph;
  canvas.onmousemove = event => {
    const place = graph.placeAt(event.offsetX, event.offsetY);
    canvas.style.cursor = place ? "pointer" : "";
    if (place) showTip(place, event);
    else hideTip();
  };
  canvas.onmouseleave = hideTip;
  canvas.onfocus = () => (page.views.activeGraph = graph);
  canvas.onclick = event => {
    const place = graph.placeAt(event.offsetX, event.offsetY);
    if (place) page.zoomTo(graph, place.box, place.skip);
  };
  canvas.oncontextmenu = event => {
    const place = graph.placeAt(event.offsetX, event.offsetY);
    if (!place?.box.names.isFunction || place.skip !== undefined) return;
    event.preventDefault();
    page.openFunction(place.box.key);
  };
}

function graphActions(page) {
  const graph = page.views.activeGraph;
  const { selected, zoom, skip } = graph;
  const down = graph.isUpward ? -1 : 1;
  const move = (across, along) => () =>
    page.select(graph, selected ? (graph.neighbour(selected, across, along) ?? selected) : zoom);
  return {
    ArrowUp: move(0, -down),
    ArrowDown: move(0, down),
    ArrowLeft: move(-1, 0),
    ArrowRight: move(1, 0),
    Enter: () => page.zoomTo(graph, selected ?? zoom),
    Backspace: () => page.zoomTo(graph, skip ? zoom : (zoom.parent ?? zoom)),
    f: () => selected?.names.isFunction && page.openFunction(selected.key),
  };
}

function tableActions(page) {
  const step = rows => () => page.choose(page.views.table.step(rows), true);
  return {
    ArrowUp: step(-1),
    ArrowDown: step(1),
    PageUp: step(-PAGE_ROWS),
    PageDown: step(PAGE_ROWS),
    Home: step(-Infinity),
    End: step(Infinity),
    Enter: () => page.views.activeGraph.canvas.focus(),
  };
}

function pageActions(page) {
  const click = id => () => !byId(id).hidden && byId(id).click();
  return {
    1: click("callees"),
    2: click("callers"),
    3: click("functions"),
    i: click(page.state.view === "callers" ? "callees" : "callers"),
    l: click("show-source"),
    s: click("save"),
    t: click("scheme"),
    Escape: click("reset"),
    "/": () => byId("search").select(),
  };
}

/** Enter goes to the next match. */
function pressInSearch(page, { key, shiftKey }) {
  if (key === "Enter") page.choose(page.views.table.step(shiftKey ? -1 : 1));
  if (key !== "Escape") return;
  page.go({ search: "" });
  page.focus();
}

function press(page, event) {
  const { target } = event;
  const key = event.key.length > 1 ? event.key : event.key.toLowerCase();
  if (target === byId("search")) return pressInSearch(page, event);
  if (target.tagName === "SELECT" || (target.tagName === "BUTTON" && key === "Enter")) return;
  if (target === byId("source") && key.startsWith("Arrow")) return;
  const local =
    target === byId("table")
      ? tableActions(page)
      : page.views.activeGraph.zoom && graphActions(page);
  // The browser's own search cannot see into a canvas.
  const action =
    event.ctrlKey || event.metaKey || event.altKey
      ? key === "f" && pageActions(page)["/"]
      : { ...local, ...pageActions(page) }[key];
  if (!action) return;
  event.preventDefault();
  action();
}

function listen(page) {
  for (const graph of Object.values(page.views.graphs)) listenToGraph(page, graph);
  for (const view of VIEWS) byId(view).onclick = () => page.go({ view, zoom: "" });
  byId("event").onchange = event => page.go({ event: event.target.value });
  byId("thread").onchange = event => page.go({ thread: event.target.value });
  byId("search").oninput = event =>
    page.go({ search: event.target.value }, Boolean(page.state.search));
  byId("reset").onclick = () => page.go({ zoom: "", above: "", below: "" });
  byId("whole").onclick = () => page.go({ range: "" });
  byId("show-source").onclick = () => page.go({ source: page.state.source ? "" : "1" });
  byId("save").onclick = () => page.save();
  byId("scheme").onclick = () => page.go({ scheme: page.palette.isDark ? "light" : "dark" }, true);
  // A button hands the keys back, or Enter would press it again.
  document.onclick = event => event.target.closest("button") && page.focus();
  document.onkeydown = event => press(page, event);
  addEventListener("popstate", () => page.show(readState()));
}
