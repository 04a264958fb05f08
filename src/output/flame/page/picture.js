// Saves the graphs that are in sight as a PNG file, under the lines that say what they show.

const PICTURE_MARGIN = 12;
const MOST_PICTURE_ROWS = 200;

/** Breaks the text at spaces. */
function wrapText(pen, text, width) {
  const lines = [];
  for (const word of text.split(" ")) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length && pen.measureText(longer).width <= width) lines[lines.length - 1] = longer;
    else lines.push(word);
  }
  return lines;
}

/** `paragraphs` are pairs of a text and its colour. */
function savePicture(graphs, paragraphs, palette) {
  const canvas = element("canvas");
  const { width } = graphs[0];
  const measurer = Object.assign(canvas.getContext("2d"), { font: FONT });
  const lines = paragraphs.flatMap(([text, colour]) =>
    (text ? wrapText(measurer, text, width) : []).map(line => [line, colour]),
  );
  const spans = graphs.map(graph => {
    const first = Math.max(graph.zoom.depth - ANCESTORS_IN_SIGHT, 0);
    graph.growTo((first + MOST_PICTURE_ROWS) * ROW_HEIGHT);
    return { graph, first, count: Math.min(graph.rows.length - first, MOST_PICTURE_ROWS) };
  });
  const height = spans.reduce(
    (sum, { count }) => sum + count * ROW_HEIGHT + PICTURE_MARGIN,
    lines.length * ROW_HEIGHT + 2 * PICTURE_MARGIN,
  );
  const pen = freshPen(canvas, width + 2 * PICTURE_MARGIN, height);
  pen.fillStyle = palette.page;
  pen.fillRect(0, 0, width + 2 * PICTURE_MARGIN, height);
  pen.translate(PICTURE_MARGIN, PICTURE_MARGIN);
  pen.font = FONT;
  for (const [line, colour] of lines) {
    pen.fillStyle = colour;
    pen.fillText(line, 0, ROW_HEIGHT / 2);
    pen.translate(0, ROW_HEIGHT);
  }
  for (const { graph, first, count } of spans) {
    pen.translate(0, PICTURE_MARGIN);
    graph.paint(
      pen,
      first,
      first + count,
      depth => ROW_HEIGHT * (graph.isUpward ? first + count - 1 - depth : depth - first),
    );
    pen.translate(0, count * ROW_HEIGHT);
  }
  canvas.toBlob(blob => {
    const link = Object.assign(element("a"), {
      href: URL.createObjectURL(blob),
      download: "flame.png",
    });
    link.click();
    URL.revokeObjectURL(link.href);
  });
}
