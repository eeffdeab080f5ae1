// One picture at full size, with zoom and pan.

const MOST_ZOOM = 64;
const MOST_SIDE_CROPS = 200;
const CAPTION_HEIGHT = 16;
const stage = byId("stage");
const viewer = { picture: null, image: null, view: null, drawing: 0, pointers: new Map() };

function fittedView() {
  const { width, height } = viewer.picture;
  const scale = Math.min(stage.clientWidth / width, stage.clientHeight / height);
  return centredView(width / 2, height / 2, scale, stage.clientWidth, stage.clientHeight);
}

function setView(view) {
  viewer.view = view;
  byId("fit").textContent = `${Math.round(100 * view.scale)}%`;
  redraw();
}

function zoom(factor, x = stage.clientWidth / 2, y = stage.clientHeight / 2) {
  const { view } = viewer;
  const scale = Math.max(Math.min(view.scale * factor, MOST_ZOOM), Math.min(fittedView().scale, 1));
  const grown = scale / view.scale;
  setView({ x: x - (x - view.x) * grown, y: y - (y - view.y) * grown, scale });
}

function zoomToFind(find) {
  const close = viewAround(viewer.picture, find, stage.clientWidth, stage.clientHeight, 6);
  const fitted = fittedView();
  setView(close.scale > fitted.scale ? close : fitted);
}

const overlap = ([x, y, width, height], [u, v, across, down]) =>
  x < u + across && u < x + width && y < v + down && v < y + height;

/** A caption is drawn only where it covers no other caption and no small object. */
function paintCaptions(pen, finds) {
  const { picture, view } = viewer;
  const taken = finds.map((find) => placeBox(picture, find, view)).filter((box) => box[2] * box[3] < 200 ** 2);
  pen.font = "12px system-ui, sans-serif";
  for (const find of finds.slice(0, 300)) {
    const [x, y, , height] = placeBox(picture, find, view, 3);
    const caption = captionOf(picture, find);
    const width = pen.measureText(caption).width + 6;
    const left = Math.min(Math.max(x, 0), stage.clientWidth - width);
    const places = [y - CAPTION_HEIGHT, y + height].map((top) => [left, top, width, CAPTION_HEIGHT]);
    const place = places.find((each) => each[1] >= 0 && !taken.some((other) => overlap(each, other)));
    if (!place) continue;
    taken.push(place);
    pen.fillStyle = colourOf(picture, find);
    pen.fillRect(...place);
    pen.fillStyle = "#000";
    pen.fillText(caption, place[0] + 3, place[1] + 12);
  }
}

function redraw() {
  cancelAnimationFrame(viewer.drawing);
  viewer.drawing = requestAnimationFrame(() => {
    const { picture, image, view } = viewer;
    if (!picture) return;
    const visible = [0, 0, stage.clientWidth, stage.clientHeight];
    stage.width = visible[2] * devicePixelRatio;
    stage.height = visible[3] * devicePixelRatio;
    const pen = stage.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    // Close up, square pixels show honestly how little there is to see.
    pen.imageSmoothingEnabled = view.scale < 4;
    pen.imageSmoothingQuality = "medium";
    const wanted = byId("show-boxes").checked ? picture.kept : [];
    const finds = wanted.filter((find) => overlap(placeBox(picture, find, view, 1), visible));
    paint(pen, image, picture, finds, view);
    paintCaptions(pen, finds);
  });
}

function showViewedFinds() {
  const { picture } = viewer;
  const pairs = picture.kept.slice(0, MOST_SIDE_CROPS).map((find) => [picture, find]);
  const cut = pairs.length < picture.kept.length ? `, the best ${pairs.length} below` : "";
  viewer.hint = `${counted(picture.kept.length, "find")}${cut}. Scroll to zoom, drag to pan.`;
  byId("pointed").textContent = viewer.hint;
  showCrops(byId("finds"), pairs, sizeOf, (_, find) => zoomToFind(find));
  redraw();
}

async function openViewer(picture, find) {
  if (!viewer.picture) viewer.scrolled = scrollY;
  Object.assign(viewer, { picture, image: null });
  document.body.classList.add("viewing");
  byId("viewer").hidden = false;
  byId("viewed").textContent = titleOf(picture);
  byId("annotated").textContent = picture.frame === null ? "Annotated picture" : "Annotated video";
  const moment = picture.frame === null ? "" : `#t=${picture.time ?? 0}`;
  byId("annotated").href = picture.annotated.split("/").map(encodeURIComponent).join("/") + moment;
  if (find === undefined) setView(fittedView());
  else zoomToFind(find);
  showViewedFinds();
  const image = await loadImage(picture);
  if (viewer.picture !== picture) return;
  viewer.image = image;
  if (!image) byId("viewed").append(`: keep the folder “${settings.folder}” beside this page`);
  redraw();
}

function closeViewer() {
  viewer.picture = viewer.image = null;
  byId("viewer").hidden = true;
  document.body.classList.remove("viewing");
  scrollTo(0, viewer.scrolled);
}

/** Names the smallest find under the pointer, whose caption may have had no room. */
function point(x, y) {
  const { picture, view } = viewer;
  const under = picture.kept
    .map((find) => [find, placeBox(picture, find, view, 3)])
    .filter(([, box]) => overlap(box, [x, y, 0, 0]))
    .sort(([, a], [, b]) => a[2] * a[3] - b[2] * b[3]);
  const find = under[0]?.[0];
  stage.title = find === undefined ? "" : `${captionOf(picture, find)}, ${sizeOf(picture, find)}`;
  byId("pointed").textContent = stage.title || viewer.hint;
}

stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY);
}, { passive: false });
stage.ondblclick = (event) => zoom(3, event.offsetX, event.offsetY);
stage.onpointerdown = (event) => {
  stage.setPointerCapture(event.pointerId);
  viewer.pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
};
stage.onpointerup = stage.onpointercancel = (event) => viewer.pointers.delete(event.pointerId);
stage.onpointermove = ({ pointerId, offsetX: x, offsetY: y }) => {
  const { pointers, view } = viewer;
  const before = pointers.get(pointerId);
  if (!before) return point(x, y);
  const other = [...pointers.values()].find((place) => place !== before);
  pointers.set(pointerId, [x, y]);
  if (!other) return setView({ ...view, x: view.x + x - before[0], y: view.y + y - before[1] });
  const spread = (u, v) => Math.hypot(u - other[0], v - other[1]) || 1;
  zoom(spread(x, y) / spread(...before), ...other);
};
byId("zoom-in").onclick = () => zoom(2);
byId("zoom-out").onclick = () => zoom(1 / 2);
byId("fit").onclick = () => setView(fittedView());
byId("show-boxes").onchange = redraw;
new ResizeObserver(redraw).observe(stage);
