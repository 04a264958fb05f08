// The lines under the graph: the selected box, how far the stacks can be trusted, and the legend.

const HINT = "Click or Enter zooms · arrows move · Esc zooms out · F opens a function · / searches";

/** It calls onOpen(key) to show a function's callers and callees. */
function showStatus(selection, box, onOpen) {
  const named = (key, title) => {
    const { name, brief, isFunction } = selection.profile.names[key];
    const made = isFunction
      ? button("name", brief ?? name, () => onOpen(key))
      : element("b.name", name);
    return Object.assign(made, { title: `${name}\n${title}` });
  };
  const changed = !box && selection.base ? selection.hottest() : undefined;
  if (box) {
    const doubts = doubtsOfBox(box).map(doubt => element("span.doubt", doubt));
    byId("status").replaceChildren(
      named(box.key, kindOfBox(box)),
      " ",
      ...figureSpans(figuresOfBox(box)),
      ...doubts,
    );
  } else if (changed !== undefined && selection.measure(changed, "self")) {
    const figures = figureSpans([figuresOfFunction(selection, changed)[1]]);
    byId("status").replaceChildren(
      element("span.faint", "Largest change"),
      " ",
      named(changed, ""),
      " ",
      ...figures,
    );
  } else {
    byId("status").replaceChildren(element("span.faint.hint", HINT));
  }
}

function describeQualities({ now }) {
  const shares = QUALITIES.flatMap((name, i) =>
    now.qualities[i] ? [`${percent(now.qualities[i], now.whole)} ${name}`] : [],
  );
  return shares.length ? `Stacks: ${shares.join(", ")}` : "";
}

function showLegend(profile, palette) {
  const present = profile.frames.reduce((flags, frame) => flags | frame.flags, 0);
  const usual = flags => palette.ofFrame({ name: "", module: "", isFunction: true }, flags);
  const fill = flags => (profile.compares ? palette.ofChange(0) : usual(flags));
  const entry = (text, colour, flags = 0) => {
    const swatch = element("canvas");
    const pen = freshPen(swatch, 16, 11);
    for (const style of flags & (INFERRED | LOST) ? [colour, palette.hatch] : [colour]) {
      pen.fillStyle = style;
      pen.fillRect(0, 0, 16, 11);
    }
    pen.fillStyle = palette.ink;
    if (profile.compares && flags & KERNEL) pen.fillRect(0, 10, 16, 1);
    return element("span", swatch, flags === INLINED ? element("i", text) : text);
  };
  const shades = profile.compares
    ? [entry("more", palette.ofChange(1)), entry("less", palette.ofChange(-1))]
    : [entry("user", usual(0))];
  const kinds = Object.entries({
    kernel: KERNEL,
    inlined: INLINED,
    inferred: INFERRED,
    "truncated or lost": TRUNCATED | LOST,
  })
    .filter(([, flags]) => flags & present)
    .map(([text, flags]) => entry(text, fill(flags), flags));
  if (!profile.compares && profile.names.some(names => names.isWait))
    kinds.push(entry("waiting", palette.ofFrame({ isWait: true }, 0)));
  byId("legend").replaceChildren(...shades, ...kinds);
}
