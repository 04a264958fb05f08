// One function's source lines with their weights, as in `report --sort function,srcline`.

/** For each of the function's files, a map from the number of a line to its { self, total }. */
function weighLines({ profile, now, base }, key) {
  const files = new Map();
  const change = (kind, node) => now[kind][node] - (base?.[kind][node] ?? 0);
  for (let node = profile.key.indexOf(key); node >= 0; node = profile.key.indexOf(key, node + 1)) {
    const { file, line } = profile.frames[profile.frame[node]];
    if (!line || !(now.total[node] || base?.total[node])) continue;
    if (!files.has(file)) files.set(file, new Map());
    const lines = files.get(file);
    if (!lines.has(line)) lines.set(line, { self: 0, total: 0, countedUntil: 0 });
    const sums = lines.get(line);
    sums.self += change("self", node);
    if (node < sums.countedUntil) continue;
    sums.countedUntil = profile.end[node];
    sums.total += change("total", node);
  }
  return files;
}

/** The numbers of the lines that have weight and of those around them, in order. */
function linesToShow(weighed, texts, context) {
  const numbers = new Set(weighed.keys());
  for (const line of weighed.keys())
    for (let near = line - context; near <= line + context; near++)
      if (texts.has(near)) numbers.add(near);
  return [...numbers].sort((a, b) => a - b);
}

function makeSourceLine(selection, number, text, sums, heaviest) {
  const cell = kind => {
    const weight = Math.round(sums?.[kind] ?? 0);
    const made = element(`td.${kind}`, weight ? selection.share(weight) : "");
    if (weight) made.title = selection.amount(weight);
    return made;
  };
  const row = element(
    "tr",
    cell("self"),
    cell("total"),
    element("td.faint", number),
    element("td.text", text),
  );
  if (!sums) return row;
  row.style.setProperty("--share", `${(100 * Math.abs(sums.total)) / (heaviest || 1)}%`);
  row.classList.toggle("less", sums.total < 0);
  return row;
}

/** The heaviest line comes into sight. */
function showSource(selection, key) {
  const { sources, sourceContext } = selection.profile;
  const files = weighLines(selection, key);
  const all = [...files.values()].flatMap(lines => [...lines.values()]);
  const heaviest = all.reduce((most, { total }) => Math.max(most, Math.abs(total)), 0);
  const rows = [];
  let hottest;
  for (const [file, weighed] of files) {
    const { path, problem, lines } = sources[file];
    const texts = new Map(lines.map(({ number, text }) => [number, text]));
    const note = problem ? ` (${problem})` : "";
    rows.push(
      element("tr", ...["Self", "Total", "Line", path + note].map(text => element("th", text))),
    );
    linesToShow(weighed, texts, sourceContext).forEach((number, i, numbers) => {
      const sums = weighed.get(number);
      const row = makeSourceLine(selection, number, texts.get(number) ?? "", sums, heaviest);
      row.classList.toggle("after-gap", i > 0 && numbers[i - 1] !== number - 1);
      if (sums && Math.abs(sums.total) === heaviest) hottest ??= row;
      rows.push(row);
    });
  }
  const table = element("table");
  for (const row of rows) table.append(row);
  const pane = byId("source");
  pane.replaceChildren(rows.length ? table : element("p.faint", "No line of it is known."));
  pane.scrollTop = hottest ? hottest.offsetTop - pane.clientHeight / 2 : 0;
}
