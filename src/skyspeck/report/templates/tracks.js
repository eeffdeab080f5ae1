// The controls, and one page at a time of the tracks that the timeline has in view.

const PAGE_SIZE = 60;
const ORDERS = {
  time: () => 0,
  best: (a, b) => b.confidence - a.confidence,
  longest: (a, b) => b.last - b.first - (a.last - a.first),
};
const video = byId("video");
const list = { tracks: [], page: 0, waiting: 0 };

function card(track) {
  const crossings = track.crossings.map(([time, place, direction]) => `${clock(time)} ${place}, ${direction}`);
  return element(
    "button",
    { className: track === view.chosen ? "chosen" : "", title: [titleOf(track), ...crossings].join("\n"), onclick: () => choose(track) },
    element("img", { src: `${run.snapshots}/${track.id}-ended.jpg`, alt: "", loading: "lazy" }),
    element("span", {}, element("bdi", {}, titleOf(track)), `, ${track.confidence.toFixed(2)}`),
    element("span", { className: "quiet" }, timesOf(track)),
  );
}

function showPage(page) {
  const pages = Math.max(Math.ceil(list.tracks.length / PAGE_SIZE), 1);
  list.page = page;
  byId("page").textContent = `${page + 1} of ${pages}`;
  byId("page-back").disabled = page === 0;
  byId("page-on").disabled = page === pages - 1;
  byId("tracks").replaceChildren(...list.tracks.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE).map(card));
}

function refresh() {
  drawTimeline();
  list.tracks = inView().sort(ORDERS[byId("order").value]);
  const count = counted(list.tracks.length, "track");
  byId("shown").textContent = `${count} from ${clock(view.start)} to ${clock(view.start + view.span)}`;
  showPage(0);
}

function seek(time) {
  if (video) video.currentTime = view.playhead = time + 1e-4;
  drawCursors();
}

function choose(track, time = track.confirmed ?? track.first) {
  view.chosen = track;
  showPage(Math.max(Math.floor(list.tracks.indexOf(track) / PAGE_SIZE), 0));
  seek(time);
  video?.scrollIntoView({ block: "nearest" });
}

function look(start, span = view.span) {
  view.span = span;
  view.start = Math.min(Math.max(start, 0), total - span);
  cancelAnimationFrame(list.waiting);
  list.waiting = requestAnimationFrame(refresh);
}

function zoom(factor, about) {
  const span = Math.min(Math.max(view.span / factor, SHORTEST_SPAN), total);
  const playing = view.playhead > view.start && view.playhead < view.start + view.span;
  about ??= playing ? view.playhead : view.start + view.span / 2;
  look(about - ((about - view.start) * span) / view.span, span);
}

function filter() {
  const kinds = new Set([...document.querySelectorAll("#classes input:checked")].map(({ value }) => Number(value)));
  layOut(tracks.filter(({ kind }) => kinds.has(kind)));
  refresh();
}

let drag = null;
canvas.onpointerdown = ({ offsetX, pointerId }) => {
  drag = { x: offsetX, start: view.start, moved: false };
  canvas.setPointerCapture(pointerId);
};
canvas.onpointermove = ({ offsetX, offsetY }) => {
  if (drag && (drag.moved ||= Math.abs(offsetX - drag.x) > 4)) {
    return look(drag.start + ((drag.x - offsetX) / canvas.clientWidth) * view.span);
  }
  const track = trackAt(offsetX, offsetY);
  byId("pointed").textContent = track ? `${titleOf(track)}, ${timesOf(track)}` : clock(Math.max(timeAt(offsetX), 0));
};
canvas.onpointerup = ({ offsetX, offsetY }) => {
  const [track, time] = [trackAt(offsetX, offsetY), timeAt(offsetX)];
  if (drag && !drag.moved) track ? choose(track, Math.min(Math.max(time, track.first), track.last)) : seek(time);
  drag = null;
};
canvas.onpointercancel = () => (drag = null);
canvas.onwheel = (event) => {
  if (!event.ctrlKey) return;
  event.preventDefault();
  zoom(Math.exp(-event.deltaY / 200), timeAt(event.offsetX));
};

byId("classes").oninput = filter;
byId("order").oninput = refresh;
byId("zoom-in").onclick = () => zoom(2);
byId("zoom-out").onclick = () => zoom(0.5);
byId("whole").onclick = () => look(0, total);
byId("earlier").onclick = () => look(view.start - view.span / 2);
byId("later").onclick = () => look(view.start + view.span / 2);
byId("page-back").onclick = () => showPage(list.page - 1);
byId("page-on").onclick = () => showPage(list.page + 1);
addEventListener("resize", drawTimeline);
matchMedia("(prefers-color-scheme: dark)").onchange = drawTimeline;
filter();
if (video) {
  video.src = run.video.split("/").map((part) => encodeURIComponent(part.toWellFormed())).join("/");
  video.ontimeupdate = () => {
    view.playhead = video.currentTime;
    drawCursors();
  };
}
