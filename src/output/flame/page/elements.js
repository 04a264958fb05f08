// Making parts of the page. Names from the recording only ever become text nodes.

const byId = id => document.getElementById(id);

/** `kind` is a tag, perhaps with classes: "span.name.faint". */
function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = document.createElement(tag);
  if (classes.length) made.className = classes.join(" ");
  made.append(...children);
  return made;
}

function button(kind, text, action) {
  return Object.assign(element(`button.${kind}`, text), { onclick: action });
}

/** Clears the canvas and sizes it in CSS pixels. Its pen draws in those too. */
function freshPen(canvas, width, height) {
  const pen = canvas.getContext("2d");
  const [across, down] = [width, height].map(size => Math.round(size * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) {
    canvas.width = across;
    canvas.height = down;
  }
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = "middle";
  return pen;
}
