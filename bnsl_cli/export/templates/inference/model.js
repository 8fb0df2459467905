// The reader of the format that page_model.py writes.

/** Return the number whose IEEE 754 half-precision encoding is `bits`. */
function decodeHalfFloat(bits) {
  const exponent = (bits >> 10) & 31, fraction = bits & 1023;
  return ((bits >> 15 ? -1 : 1) * (exponent ? (1024 + fraction) * (1 << (exponent - 1)) : fraction)) / (1 << 24);
}

/** Return the array that `part` locates in the DataView `view`, as a Float64Array with a `shape`. */
function readArray({ type, shape, offset, scale }, view) {
  const readEntry = {
    "<f2": (index) => decodeHalfFloat(view.getUint16(offset + 2 * index, true)),
    "<f4": (index) => view.getFloat32(offset + 4 * index, true),
    "<f8": (index) => view.getFloat64(offset + 8 * index, true),
    "<i8": (index) => Number(view.getBigInt64(offset + 8 * index, true)),
  }[type];
  const array = new Float64Array(shape.reduce((product, length) => product * length, 1));
  for (let index = 0; index < array.length; index++) array[index] = scale * readEntry(index);
  return Object.assign(array, { shape });
}

/** Return the ensemble in `packedText`, with its distributions as instances of STORED_CLASSES. */
async function readEnsemble(packedText) {
  const characters = atob(packedText), compressed = new Uint8Array(characters.length);
  for (let index = 0; index < compressed.length; index++) compressed[index] = characters.charCodeAt(index);
  const source = new ReadableStream({ start: (controller) => (controller.enqueue(compressed), controller.close()) });
  const bytes = new Uint8Array(await new Response(source.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer());
  const headerLength = bytes.indexOf(0), view = new DataView(bytes.buffer, headerLength + 1);
  const parts = [];
  const resolveReference = (value) => (value && value.part !== undefined ? parts[value.part] : value);
  for (const part of JSON.parse(new TextDecoder().decode(bytes.subarray(0, headerLength)))) {
    if (Array.isArray(part)) {
      parts.push(part.map(resolveReference));
    } else if (part.offset !== undefined) {
      parts.push(readArray(part, view));
    } else {
      const fields = Object.fromEntries(Object.entries(part).map(([key, value]) => [key, resolveReference(value)]));
      parts.push(STORED_CLASSES[part.type] ? new STORED_CLASSES[part.type](fields) : fields);
    }
  }
  return parts.at(-1);
}
