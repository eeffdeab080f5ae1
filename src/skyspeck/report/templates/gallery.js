// The filters, and one page at a time of pictures or crops: the work does not grow with the run.

const PAGE_SIZES = { pictures: 48, crops: 120 };
const MOST_PAGE_CHOICES = 100;
const gallery = { listed: [], page: 0, pages: 1, waiting: 0 };

const classFilters = settings.names.map((name, index) => {
  const box = element("input", { type: "checkbox", checked: true });
  box.style.accentColor = settings.colours[index];
  const count = element("b", {});
  return { box, count, label: element("label", {}, box, " ", element("bdi", {}, name), count) };
});

const chosenView = () => document.querySelector("[name=view]:checked").value;
const bestScore = ({ kept, scores }) => (kept.length ? scores[kept[0]] : null);
const PICTURE_ORDERS = {
  source: () => 0,
  best: (a, b) => bestScore(b) - bestScore(a),
  worst: (a, b) => (bestScore(a) ?? 2) - (bestScore(b) ?? 2),
  most: (a, b) => b.kept.length - a.kept.length,
};

function thumbnail(picture) {
  const scale = 360 / Math.max(picture.width, picture.height);
  const [width, height] = [picture.width, picture.height].map((side) => Math.ceil(side * scale));
  const canvas = element("canvas", { width, height });
  loadImage(picture, "-small").then((image) =>
    paint(canvas.getContext("2d"), image, picture, picture.kept, { x: 0, y: 0, scale }),
  );
  const best = picture.kept.length ? `, best: ${captionOf(picture, picture.kept[0])}` : "";
  const note = counted(picture.kept.length, "find") + best;
  return itemButton(canvas, titleOf(picture), note, () => openViewer(picture));
}

/** The [picture, find] pairs at places `start` to `end`. There may be millions, so arrays are typed. */
function cropsBetween(start, end, total) {
  const [numbers, finds] = [new Uint32Array(total), new Uint32Array(total)];
  const order = byId("order").value;
  const keys = new Float64Array(total);
  let place = 0;
  for (const { number, kept, scores } of gallery.listed) {
    for (const find of kept) {
      const level = Math.round(scores[find] * 1e5);
      const rank = order === "best" ? 1e5 - level : order === "worst" ? level : 0;
      keys[place] = rank * total + place;
      numbers[place] = number;
      finds[place++] = find;
    }
  }
  const places = [...keys.sort().subarray(start, end)].map((key) => key % total);
  return places.map((each) => [pictures[numbers[each]], finds[each]]);
}

function showPager() {
  const { page, pages } = gallery;
  const stride = Math.ceil(pages / MOST_PAGE_CHOICES);
  const offered = [...Array(pages).keys()].filter((each) => each % stride === 0 || each === page || each === pages - 1);
  byId("page").replaceChildren(...offered.map((each) => new Option(`${each + 1} of ${pages}`, each)));
  byId("page").value = page;
  byId("page-back").disabled = page === 0;
  byId("page-on").disabled = page === pages - 1;
}

function showPage(page) {
  const { listed } = gallery;
  const view = chosenView();
  const finds = listed.reduce((sum, picture) => sum + picture.kept.length, 0);
  const size = PAGE_SIZES[view];
  gallery.pages = Math.max(Math.ceil((view === "crops" ? finds : listed.length) / size), 1);
  gallery.page = Math.min(page, gallery.pages - 1);
  showPager();
  byId("shown").textContent = `${counted(finds, "find")} in ${counted(listed.length, "picture")}`;
  if (viewer.picture) return showViewedFinds();

  const items = byId("items");
  const start = gallery.page * size;
  items.className = view;
  if (view === "crops") showCrops(items, cropsBetween(start, start + size, finds), titleOf, openViewer);
  else items.replaceChildren(...listed.slice(start, start + size).map(thumbnail));
}

function refresh() {
  // At its lowest the slider hides nothing, however the run's own threshold was rounded.
  const { valueAsNumber: conf, min } = byId("conf");
  byId("conf-text").value = Math.max(conf, settings.conf).toFixed(conf || !settings.conf ? 2 : 3);
  const search = byId("search").value.normalize().toLowerCase();
  const named = pictures.filter(({ name }) => name.normalize().toLowerCase().includes(search));
  const counts = applyFilters(named, conf > min ? conf : 0, classFilters.map(({ box }) => box.checked));
  classFilters.forEach(({ count }, index) => (count.textContent = counts[index].toLocaleString("en")));
  const listed = byId("only-finds").checked ? named.filter(({ kept }) => kept.length) : named;
  gallery.listed = listed.sort(PICTURE_ORDERS[byId("order").value]);
  showPage(viewer.picture ? gallery.page : 0);
}

function step(by) {
  const { listed } = gallery;
  const next = listed[listed.indexOf(viewer.picture) + by];
  if (next) openViewer(next);
}

byId("classes").append(...classFilters.map(({ label }) => label));
byId("conf").value = byId("conf").min = Math.floor(settings.conf * 100 + 1e-6) / 100;
for (const id of ["filters", "views", "order", "search", "only-finds"]) {
  byId(id).oninput = () => {
    cancelAnimationFrame(gallery.waiting);
    gallery.waiting = requestAnimationFrame(refresh);
  };
}
byId("page").onchange = () => showPage(Number(byId("page").value));
byId("page-back").onclick = () => showPage(gallery.page - 1);
byId("page-on").onclick = () => showPage(gallery.page + 1);
byId("back").onclick = () => step(-1);
byId("on").onclick = () => step(1);
byId("close").onclick = () => {
  closeViewer();
  showPage(gallery.page);
};

const KEYS = {
  Escape: "close", ArrowLeft: "back", ArrowRight: "on",
  "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", 0: "fit", b: "show-boxes",
};
addEventListener("keydown", ({ key, target, ctrlKey, metaKey, altKey }) => {
  const forSlider = target === byId("conf") && key.startsWith("Arrow");
  if (viewer.picture && key in KEYS && !(forSlider || ctrlKey || metaKey || altKey)) byId(KEYS[key]).click();
});
refresh();
