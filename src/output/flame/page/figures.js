// What the page says about a box or a function.

const COUNT_HEADINGS = { calls: "Calls", samples: "Samples" };

/** Rows of a heading, an amount and a share. */
function figuresOfBox(box) {
  const { selection, goesUp } = box.tree;
  const { event, now, base } = selection;
  const row = (heading, weight, whole = now.whole) => [
    heading,
    amount(event, weight),
    percent(weight, whole),
  ];
  const rows = [row(weightHeading(box), box.weight)];
  if (base) {
    const change = box.weight - Math.round(box.base);
    rows.push(row("Base", box.base, base.whole));
    rows.push(["Change", selection.amount(change), selection.share(change)]);
  }
  if (goesUp || !box.names.isFunction) return rows;
  rows.push(row("Self", box.sum(now.self)));
  if (event.counted) {
    const heading = event.counted === "samples" ? "Own samples" : COUNT_HEADINGS[event.counted];
    rows.push([heading, grouped(box.sum(now.count)), ""]);
  }
  return rows;
}

/** Among callers, a weight belongs to the function where the graph starts. */
function weightHeading(box) {
  if (!box.tree.goesUp || !box.parent) return "Total";
  return box.depth === 1 && box.tree.measure === "self" ? "Self" : "Through this caller";
}

function figuresOfFunction(selection, key) {
  const row = (heading, kind) => {
    const measure = selection.measure(key, kind);
    return [
      selection.base ? `${heading} change` : heading,
      selection.amount(measure),
      selection.share(measure),
    ];
  };
  const rows = [row("Total", "total"), row("Self", "self")];
  const counts = COUNT_HEADINGS[selection.event.counted];
  return counts ? [...rows, [counts, selection.count(selection.measure(key, "count")), ""]] : rows;
}

/** The figures on one line, which breaks only between them. */
function figureSpans(rows) {
  return rows.flatMap(([heading, ...cells]) => [
    element("span.figure", element("span.faint", heading), " ", cells.join(" ").trim()),
    " ",
  ]);
}

function kindOfBox({ names, flags, key, tree }) {
  if (!names.isFunction) return key < tree.profile.names.length - 1 ? "command" : "";
  return [names.module, flags & KERNEL && "kernel", flags & INLINED && "inlined"]
    .filter(Boolean)
    .join(", ");
}

/** Why the frame may be wrong: a sentence for each cause. */
function doubtsOfBox(box) {
  if (box.flags & TRUNCATED) return ["The outer callers are unknown."];
  if (box.flags & LOST) return ["Callers are missing here."];
  const { profile, weights, baseWeights } = box.tree;
  const sizes = profile.doubts.map(() => 0);
  box.each((node, origin) => {
    const flags = profile.flags[node];
    if (flags & INFERRED)
      sizes[flags >> DOUBT_SHIFT] += weights[origin] + (baseWeights?.[origin] ?? 0);
  });
  return profile.doubts.flatMap(({ cause, remedy }, i) =>
    sizes[i] ? [`${percent(sizes[i], box.size)} inferred: ${cause} (${remedy}).`] : [],
  );
}

/** Such as "1,624,282 instructions in 47,617 calls". */
function describeTotals({ event, now, base, unscaledBase }) {
  const weight = `${amount(event, now.whole)}${event.unit === "count" ? "" : " of"} ${event.name}`;
  if (!base)
    return event.counted ? `${weight} in ${grouped(now.wholeCount)} ${event.counted}` : weight;
  const scaled = base.whole === unscaledBase ? "" : ", scaled to match";
  return `${weight}, ${percentChange(now.whole - unscaledBase, unscaledBase)} from ${amount(event, unscaledBase)}${scaled}`;
}
