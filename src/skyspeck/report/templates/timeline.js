// Tracks as bars on one canvas, a band for each class: no element is made for a track.

const run = JSON.parse(byId("results").textContent);
const tracks = run.rows
  .map(([id, kind, confidence, first, last, confirmed, crossings]) => ({ id, kind, confidence, first, last, confirmed, crossings }))
  .sort((a, b) => a.first - b.first || a.id - b.id);
const total = Math.max(run.seconds, ...run.gaps.slice(-1).map(([, end]) => end), 0.1);
const canvas = byId("timeline");
const view = { width: 0, start: 0, span: total, tracks: [], bands: [], chosen: null, playhead: null, drawn: null };

const [AXIS, TITLE, TALLEST_LANE, ROOM, SHORTEST_SPAN] = [22, 18, 14, 220, 0.5];
const TICKS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400];

function clock(seconds, decimals = 1) {
  const rounded = Number(seconds.toFixed(decimals));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

const titleOf = (track) => `${run.names[track.kind]} #${track.id}`;
const timesOf = (track) => `${clock(track.first)} to ${clock(track.last)}`;
const xOf = (time) => ((time - view.start) / view.span) * view.width;
const timeAt = (x) => view.start + (x / view.width) * view.span;
const ink = (name) => getComputedStyle(canvas).getPropertyValue(`--${name}`);

/** Give each track the first lane of its class that is free, and each class its rows of pixels. */
function layOut(shown) {
  const bands = new Map();
  for (const track of shown) {
    if (!bands.has(track.kind)) bands.set(track.kind, { kind: track.kind, ends: [] });
    const { ends } = (track.band = bands.get(track.kind));
    const free = ends.findIndex((end) => end < track.first);
    ends[(track.lane = free < 0 ? ends.length : free)] = track.last;
  }
  view.tracks = shown;
  view.bands = [...bands.values()].sort((a, b) => a.kind - b.kind);
  view.lane = Math.min(TALLEST_LANE, ROOM / view.bands.reduce((sum, { ends }) => sum + ends.length, 0));
  let bottom = AXIS;
  for (const band of view.bands) {
    band.top = bottom + TITLE;
    bottom = band.top + Math.ceil(band.ends.length * view.lane) + 4;
  }
  canvas.style.height = `${Math.max(bottom + 6, 60)}px`;
}

const inView = () => view.tracks.filter(({ first, last }) => last >= view.start && first <= view.start + view.span);

function barOf(track) {
  const [left, top] = [xOf(track.first), track.band.top + track.lane * view.lane];
  return [left, top, Math.max(xOf(track.last) - left, 2), Math.max(view.lane * 0.8, 1)];
}

function drawAxis(pen, width, height) {
  const step = TICKS.find((each) => (each / view.span) * width >= 70) ?? Math.ceil(view.span / 5 / 86400) * 86400;
  for (let tick = Math.ceil(view.start / step); tick * step <= view.start + view.span; tick++) {
    pen.fillStyle = ink("rule");
    pen.fillRect(Math.round(xOf(tick * step)), 0, 1, height);
    pen.fillStyle = ink("quiet");
    pen.fillText(clock(tick * step, step < 1 ? 1 : 0), xOf(tick * step) + 4, 15);
  }
  pen.fillStyle = `${ink("bad")}44`;
  for (const [start, end] of run.gaps) pen.fillRect(xOf(start), AXIS, Math.max(xOf(end) - xOf(start), 1), height);
}

function drawEvents(pen, track, [left, top, width, height]) {
  const [middle, reach] = [top + height / 2, Math.min(height / 2, 4)];
  if (track.confirmed !== null) {
    const x = xOf(track.confirmed);
    pen.beginPath();
    for (const [dx, dy] of [[-1, 0], [0, -1], [1, 0], [0, 1]]) pen.lineTo(x + dx * reach, middle + dy * reach);
    pen.fill();
    pen.fillRect(left + width - 2, top, 2, height);
  }
  for (const [time] of track.crossings) {
    pen.beginPath();
    pen.arc(xOf(time), middle, reach, 0, 7);
    pen.stroke();
  }
}

function drawTimeline() {
  const [width, height] = [(view.width = canvas.clientWidth), canvas.clientHeight];
  const layer = new OffscreenCanvas(Math.max(width, 1) * devicePixelRatio, height * devicePixelRatio);
  const pen = layer.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  drawAxis(pen, width, height);
  const mark = (pen.strokeStyle = ink("ink"));
  for (const track of inView()) {
    const bar = barOf(track);
    pen.fillStyle = run.colours[track.kind];
    pen.fillRect(...bar);
    // On a smaller bar the marks would hide its colour.
    if (bar[2] < 12 || bar[3] < 3) continue;
    pen.fillStyle = mark;
    drawEvents(pen, track, bar);
  }
  pen.fillStyle = mark;
  for (const band of view.bands) pen.fillText(run.names[band.kind], 4, band.top - 5);
  view.drawn = layer;
  drawCursors();
}

/** Over the kept picture, so that playing the video costs the same however many tracks there are. */
function drawCursors() {
  [canvas.width, canvas.height] = [view.drawn.width, view.drawn.height];
  const pen = canvas.getContext("2d");
  pen.drawImage(view.drawn, 0, 0);
  pen.scale(devicePixelRatio, devicePixelRatio);
  [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = [ink("accent"), ink("ink"), 2];
  if (view.playhead !== null) pen.fillRect(xOf(view.playhead) - 1, 0, 2, canvas.clientHeight);
  if (view.tracks.includes(view.chosen)) pen.strokeRect(...barOf(view.chosen));
}

function trackAt(x, y) {
  let [nearest, least] = [null, 4];
  for (const track of inView()) {
    const [left, top, width, height] = barOf(track);
    const distance = Math.hypot(Math.max(left - x, x - left - width, 0), Math.max(top - y, y - top - height, 0));
    if (distance < least) [nearest, least] = [track, distance];
  }
  return nearest;
}
