// Reads the lists of numbers that columns.c packs.

async function unpackColumn(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Response(packed).body.pipeThrough(new DecompressionStream("deflate"));
  return readNumbers(new Uint8Array(await new Response(stream).arrayBuffer()));
}

function readNumbers(bytes) {
  let count = 0;
  for (let i = 0; i < bytes.length; i++) count += bytes[i] < 0x80;
  const numbers = new Float64Array(count);
  for (let i = 0, at = 0, scale = 1; i < bytes.length; i++) {
    numbers[at] += (bytes[i] & 0x7f) * scale;
    if (bytes[i] < 0x80) {
      at++;
      scale = 1;
    } else {
      scale *= 0x80;
    }
  }
  return numbers;
}

async function unpackColumns(columns) {
  const unpack = async ([name, base64]) => [name, await unpackColumn(base64)];
  return Object.fromEntries(await Promise.all(Object.entries(columns).map(unpack)));
}

/** Makes an object of every `make.length` numbers. */
function records(numbers, make) {
  const size = make.length;
  return Array.from({ length: numbers.length / size }, (_, i) =>
    make(...numbers.subarray(i * size, (i + 1) * size)),
  );
}
