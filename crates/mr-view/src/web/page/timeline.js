// Attempts over time. They are drawn on a canvas, because thousands of elements would be slow, and
// listed as text a part at a time.

const AXIS = 20;
const HEADING = 20;
const MAX_CANVAS_HEIGHT = 16000;
const ATTEMPTS_AT_A_TIME = 200;
const SPECIAL_TONES = [
  ["retry", "retry"],
  ["backup", "backup"],
  ["failed", "failed or lost"],
  ["cancelled", "not needed"],
  ["straggler", "straggler"],
];

let listedAttempts = ATTEMPTS_AT_A_TIME;

// Clears a canvas to the given height. `box` draws a rectangle that tells of itself under the pointer.
function startChart(canvas, height) {
  const width = canvas.clientWidth;
  const scale = Math.min(devicePixelRatio, MAX_CANVAS_HEIGHT / height);
  Object.assign(canvas, { width: width * scale, height: height * scale });
  canvas.style.height = `${height}px`;
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";

  const style = getComputedStyle(canvas);
  const colours = {};
  const boxes = [];
  const colour = (tone) => (colours[tone] ??= style.getPropertyValue(`--${tone}`));
  const paint = (tone, x, y, w, h) => {
    pen.fillStyle = colour(tone);
    pen.fillRect(x, y, w, h);
  };
  canvas.onpointermove = canvas.onpointerdown = (event) => {
    const { offsetX: x, offsetY: y } = event;
    const hit = boxes.findLast((box) => x >= box.x - 1 && x <= box.x + box.w + 1 && y >= box.y && y <= box.y + box.h);
    showTip(hit?.describe(), event);
  };
  canvas.onpointerleave = (event) => event.pointerType === "mouse" && showTip();
  return {
    width,
    paint,
    measure: (text) => pen.measureText(text).width,
    box(tone, x, y, w, h, describe) {
      paint(tone, x, y, w, h);
      boxes.push({ x, y, w, h, describe });
    },
    outline(x, y, w, h) {
      Object.assign(pen, { strokeStyle: colour("text"), lineWidth: 1.5 });
      pen.strokeRect(x, y, w, h);
    },
    write(tone, text, x, y) {
      pen.fillStyle = colour(tone);
      pen.fillText(text, x, y);
    },
  };
}

function showTip(text, event) {
  const tip = Object.assign($("tip"), { hidden: !text, textContent: text ?? "" });
  if (!text) return;
  tip.style.left = `${Math.max(4, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.max(4, event.clientY - tip.offsetHeight - 12)}px`;
}
addEventListener("scroll", () => showTip());

// For each worker, as few rows as keep its attempts from overlapping.
function packRows(attempts) {
  const lanes = new Map();
  for (const attempt of attempts) {
    if (!lanes.has(attempt.worker_id)) lanes.set(attempt.worker_id, []);
    const rows = lanes.get(attempt.worker_id);
    const free = rows.find((row) => row.at(-1).to <= attempt.from);
    if (free) free.push(attempt);
    else rows.push([attempt]);
  }
  return [...lanes.values()];
}

function drawTimeline({ from, to, ticks, attempts }) {
  const lanes = packRows(attempts);
  const rowCount = lanes.reduce((sum, rows) => sum + rows.length, 0);
  const pitch = Math.max(3, Math.min(22, Math.floor(480 / rowCount)));
  const height = lanes.length * HEADING + rowCount * pitch + AXIS + 4;
  const chart = startChart($("timeline"), height);
  const xOf = (time) => 1 + ((time - from) / (to - from)) * (chart.width - 2);

  const widestLabel = Math.max(...ticks.map(({ label }) => chart.measure(label))) + 16;
  const stride = Math.ceil((widestLabel * ticks.length) / chart.width);
  for (const { at, label } of ticks.filter((_, position) => position % stride === 0)) {
    const x = Math.round(xOf(at));
    chart.paint("line", x, 0, 1, height);
    if (x + chart.measure(label) + 4 < chart.width) chart.write("muted", label, x + 4, height - AXIS / 2 + 2);
  }

  let y = 0;
  for (const rows of lanes) {
    const { worker } = rows[0][0];
    chart.paint("card", 0, y + 3, chart.measure(worker) + 4, HEADING - 5);
    chart.write("muted", worker, 0, y + HEADING / 2 + 1);
    y += HEADING;
    for (const row of rows) {
      // Rare attempts go on top and are wider, so that thousands of plain ones do not hide them.
      const isRare = (attempt) => attempt.is_straggler || attempt.tone !== null;
      for (const attempt of row.toSorted((a, b) => isRare(a) - isRare(b))) {
        const x = xOf(attempt.from);
        const h = pitch - (pitch > 8 ? 3 : 1);
        const tone = attempt.tone ?? stageTone(attempt.stage);
        const w = Math.max(xOf(attempt.to) - x - 1, isRare(attempt) ? 3 : 1);
        const describe = () => [`${attempt.task}, attempt id ${attempt.id}`, attempt.outcome, ...attempt.details].join("\n");
        chart.box(tone, x, y, w, h, describe);
        if (attempt.is_straggler) chart.outline(x, y, w, h);
        if (h >= 14 && w > 40 && chart.measure(attempt.task) + 8 < w) {
          chart.write(tone === "cancelled" ? "text" : "label", attempt.task, x + 4, y + h / 2 + 1);
        }
      }
      y += pitch;
    }
  }
}

function listAttempts(attempts) {
  const row = (attempt) =>
    element(
      "li",
      { "data-key": attempt.id },
      element("b", {}, attempt.task),
      element("span", {}, attempt.outcome),
      element("span", { class: "muted" }, `from ${attempt.started} on ${attempt.worker}`),
      element("span", { class: "muted" }, attempt.details.join(", ")),
    );
  const listed = $("attempts-details").open ? attempts.slice(0, listedAttempts) : [];
  fill($("attempts"), listed.map(row));
  $("more-attempts").hidden = attempts.length <= listedAttempts;
}

function showTimeline(timeline, stages) {
  $("timeline-section").hidden = !timeline;
  if (!timeline) return;
  const drawn = new Set(timeline.attempts.map(({ stage }) => stage));
  const stageEntries = stages.map(({ name }, position) => [stageTone(position), `${position + 1} ${name}`]);
  const entries = [...stageEntries.filter((_, position) => drawn.has(position)), ...SPECIAL_TONES];
  fill($("legend"), entries.map(([tone, label]) => element("li", { class: tone }, label)));
  setText("timeline-note", timeline.caption);
  drawTimeline(timeline);
  listAttempts(timeline.attempts);
}
