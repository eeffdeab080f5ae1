// The results, the filters on them, and drawing that the gallery and the viewer share.
// A find is an index into a picture's parallel arrays.

const { settings, pictures } = JSON.parse(byId("results").textContent);
pictures.forEach((picture, number) => Object.assign(picture, { number, kept: [] }));

const CROP_SIDE = 160;
const CLOSE_UPS_ACROSS = 32;

/** Text goes in only as text nodes, so no name is ever read as markup. */
const boxOf = (picture, find) => picture.boxes.slice(4 * find, 4 * find + 4);
const colourOf = (picture, find) => settings.colours[picture.classes[find]];
const captionOf = (picture, find) =>
  `${settings.names[picture.classes[find]]} ${picture.scores[find].toFixed(2)}`;
const titleOf = ({ name, frame, time }) =>
  frame === null ? name : `${name} at ${(time ?? 0).toFixed(2)} s, frame ${frame}`;

function sizeOf(picture, find) {
  const [left, top, right, bottom] = boxOf(picture, find);
  return `${Math.round(right - left)} × ${Math.round(bottom - top)} px`;
}

/** Sets `kept` on each of `among`. Returns how many finds of each class pass `conf`. */
function applyFilters(among, conf, wanted) {
  const counts = settings.names.map(() => 0);
  for (const { scores, classes, kept } of among) {
    kept.length = 0;
    for (let find = 0; find < scores.length; find++) {
      if (scores[find] < conf) continue;
      counts[classes[find]]++;
      if (wanted[classes[find]]) kept.push(find);
    }
  }
  return counts;
}

/** Resolves to the image, or to null if its file is gone. */
function loadImage(picture, suffix = "") {
  return new Promise((resolve) => {
    const image = new Image();
    image.onload = async () => {
      if (picture.closeUps && !suffix) image.sheet = await loadImage(picture, "-close");
      resolve(image);
    };
    image.onerror = () => resolve(null);
    image.src = `${settings.folder}/${picture.number}${suffix}.jpg`;
  });
}

/** A view puts the picture's point (x, y) at (view.x + x * view.scale, view.y + y * view.scale). */
function placeBox(picture, find, { x, y, scale }, margin = 0) {
  const [left, top, right, bottom] = boxOf(picture, find);
  const [width, height] = [(right - left) * scale, (bottom - top) * scale];
  return [x + left * scale - margin, y + top * scale - margin, width + 2 * margin, height + 2 * margin];
}

function centredView(x, y, scale, width, height) {
  return { x: width / 2 - x * scale, y: height / 2 - y * scale, scale };
}

/** The view that shows a find with `context` times its length around it. */
function viewAround(picture, find, width, height, context) {
  const [left, top, right, bottom] = boxOf(picture, find);
  const reach = context * Math.max(right - left, bottom - top, 12);
  const scale = Math.min(width, height) / reach;
  return centredView((left + right) / 2, (top + bottom) / 2, scale, width, height);
}

/** A large raster comes as an overview, with a sheet that shows its best finds in full detail. */
function paintCloseUps(pen, image, picture, finds, { x, y, scale }) {
  const side = image.sheet.width / CLOSE_UPS_ACROSS;
  const reach = (find) => picture.closeUps[find][2] - picture.closeUps[find][0];
  const sharper = (find) => picture.closeUps[find] && side / reach(find) > image.width / picture.width;
  const rim = 2 / side; // A square's rim is left out, since its neighbours bleed into it.
  const inner = (u, v, w, h) => [u + w * rim, v + h * rim, w * (1 - 2 * rim), h * (1 - 2 * rim)];
  for (const find of finds.filter(sharper).sort((a, b) => reach(b) - reach(a))) {
    const [left, top, right, bottom] = picture.closeUps[find].map((at) => at * scale);
    const [column, row] = [find % CLOSE_UPS_ACROSS, Math.floor(find / CLOSE_UPS_ACROSS)];
    const square = inner(column * side, row * side, side, side);
    pen.drawImage(image.sheet, ...square, ...inner(x + left, y + top, right - left, bottom - top));
  }
}

/** Outlines lie outside their boxes, so they cover nothing of the object. */
function paint(pen, image, picture, finds, view) {
  if (image) pen.drawImage(image, view.x, view.y, picture.width * view.scale, picture.height * view.scale);
  if (image?.sheet) paintCloseUps(pen, image, picture, finds, view);
  pen.lineWidth = 1.5;
  for (const find of finds) {
    pen.strokeStyle = colourOf(picture, find);
    pen.strokeRect(...placeBox(picture, find, view, 2));
  }
}

function itemButton(canvas, caption, note, onclick) {
  const lines = [element("span", {}, caption), element("span", { className: "quiet" }, note)];
  return element("button", { className: "item", title: `${caption}\n${note}`, onclick }, canvas, ...lines);
}

/** Fills `holder` with crops of [picture, find] pairs, decoding one large picture at a time. */
async function showCrops(holder, pairs, noteOf, choose) {
  const waiting = new Map();
  const buttons = pairs.map(([picture, find]) => {
    const canvas = element("canvas", { width: CROP_SIDE, height: CROP_SIDE });
    if (!waiting.has(picture)) waiting.set(picture, []);
    waiting.get(picture).push([canvas, find]);
    return itemButton(canvas, captionOf(picture, find), noteOf(picture, find), () => choose(picture, find));
  });
  holder.replaceChildren(...buttons);
  for (const [picture, crops] of waiting) {
    const image = await loadImage(picture);
    if (!buttons[0].isConnected) return;
    for (const [canvas, find] of crops) {
      // A canvas kept in main memory is painted at once, and does not hold on to the picture.
      const pen = canvas.getContext("2d", { willReadFrequently: true });
      paint(pen, image, picture, [find], viewAround(picture, find, CROP_SIDE, CROP_SIDE, 2.5));
    }
  }
}
