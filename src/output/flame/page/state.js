// All that the reader has chosen lives in the URL, so that reloading, Back and sharing keep it.

/** A zoom is the keys on the way to a box, then how many of its children are skipped: "3.14_200". */
const DEFAULT_STATE = {
  view: "callees", // or "callers" or "functions"
  event: "", // its name
  thread: "", // see threads.js
  range: "", // the first and last slot: "3-17"
  search: "",
  sort: "", // see table.js
  function: "", // the key of the one that is chosen in the table
  source: "", // "1" if its lines stand in place of its callees
  zoom: "",
  above: "", // the zooms among that function's callers and callees
  below: "",
  scheme: "", // "dark" or "light", if not the system's
};

function readState() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(
    Object.entries(DEFAULT_STATE).map(([name, usual]) => [name, given.get(name) ?? usual]),
  );
}

/** A change that `replaces` is no step of its own for Back. */
function writeState(state, replaces) {
  const changed = Object.entries(state).filter(([name, value]) => value !== DEFAULT_STATE[name]);
  const hash = `${new URLSearchParams(changed)}`;
  if (hash !== location.hash.slice(1))
    history[replaces ? "replaceState" : "pushState"](null, "", `#${hash}`);
}

function formatZoom(path, skip = 0) {
  return path.join(".") + (skip ? `_${skip}` : "");
}

function parseZoom(text) {
  const [, path, skip] = /^([\d.]*)(?:_(\d+))?$/.exec(text) ?? [];
  return { path: path ? path.split(".").map(Number) : [], skip: Number(skip ?? 0) };
}
