// Saving an SVG element as an image file.

const MAX_PNG_SCALE = 3;
const MAX_PNG_SIDE_PIXELS = 8000;

function downloadBlob(blob, fileName) {
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: fileName }).click();
}

/** Return `svg` as an SVG Blob without hyperlinks. */
function createSvgBlob(svg) {
  const copy = svg.cloneNode(true);
  for (const link of copy.querySelectorAll("a")) link.replaceWith(...link.childNodes);
  return new Blob([new XMLSerializer().serializeToString(copy)], { type: "image/svg+xml" });
}

/** Rasterise `svg`, and download it as `fileName`. */
async function downloadPng(svg, fileName) {
  const image = Object.assign(new Image(), { src: URL.createObjectURL(createSvgBlob(svg)) });
  await image.decode();
  const scale = Math.min(MAX_PNG_SCALE, MAX_PNG_SIDE_PIXELS / Math.max(image.width, image.height));
  const canvas = Object.assign(document.createElement("canvas"), { width: scale * image.width, height: scale * image.height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((blob) => downloadBlob(blob, fileName));
}
