// The note that follows the mouse over a graph.

function hideTip() {
  byId("tip").hidden = true;
}

function describeRest({ box, skip }) {
  const { event, now } = box.tree.selection;
  const rest = box.children.slice(skip);
  const weight = rest.reduce((sum, child) => sum + child.weight, 0);
  return [
    `${grouped(rest.length)} more`,
    "too narrow to draw; click to see them",
    [["Together", amount(event, weight), percent(weight, now.whole)]],
    [],
  ];
}

function showTip(place, { clientX, clientY }) {
  const { box } = place;
  const [name, kind, figures, doubts] =
    place.skip === undefined
      ? [box.names.name, kindOfBox(box), figuresOfBox(box), doubtsOfBox(box)]
      : describeRest(place);
  const rows = figures.map(row => element("tr", ...row.map(cell => element("td", cell))));
  const tip = byId("tip");
  tip.replaceChildren(
    element("b", name),
    element("p.faint", kind),
    element("table", ...rows),
    ...doubts.map(doubt => element("p.doubt", doubt)),
  );
  tip.hidden = false;
  tip.style.left = "0";
  const under = clientY + 18;
  tip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${under + tip.offsetHeight < innerHeight ? under : Math.max(clientY - tip.offsetHeight - 10, 0)}px`;
}
