// The timeline and the partitions. They are canvases, because thousands of elements would be slow.

const AXIS = 20;
const HEADING = 20;
const SECOND = 1000;
const STAGE_TONES = ["stage0", "stage1", "stage2", "stage3", "stage4"];
const TICKS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600];

// Clears a canvas to the given height. `box` draws a rectangle that tells of itself under the pointer.
function startChart(canvas, height) {
  const width = canvas.clientWidth;
  const scale = Math.min(devicePixelRatio, 16000 / height);
  Object.assign(canvas, { width: width * scale, height: height * scale });
  canvas.style.height = `${height}px`;
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";

  const [style, colours, boxes] = [getComputedStyle(canvas), {}, []];
  const colour = (tone) => (colours[tone] ??= style.getPropertyValue(`--${tone}`));
  const paint = (tone, x, y, w, h) => {
    pen.fillStyle = colour(tone);
    pen.fillRect(x, y, w, h);
  };
  canvas.onpointermove = canvas.onpointerdown = (event) => {
    const [x, y] = [event.offsetX, event.offsetY];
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
    write(tone, text, x, y, textAlign = "left") {
      Object.assign(pen, { fillStyle: colour(tone), textAlign });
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
    const rows = lanes.get(attempt.worker) ?? lanes.set(attempt.worker, []).get(attempt.worker);
    const free = rows.find((row) => (row.at(-1).ended ?? Infinity) <= attempt.started);
    if (free) free.push(attempt);
    else rows.push([attempt]);
  }
  return lanes;
}

// A colour for each stage. `map` and `reduce` always have their own, and the others take turns.
function stageTones({ stages }) {
  let turn = 0;
  return stages.map(({ name }) => (["map", "reduce"].includes(name) ? name : STAGE_TONES[turn++ % STAGE_TONES.length]));
}

// The colour of an attempt that is not a plain one, which has its stage's.
function specialTone({ state, backup, retry }) {
  if (["failed", "fetch_failed", "lost"].includes(state)) return "failed";
  if (state === "cancelled") return "cancelled";
  if (backup) return "backup";
  return retry ? "retry" : null;
}

function showLegend(job) {
  const tones = stageTones(job);
  const entries = [
    ...job.stages.map(({ name }, position) => [tones[position], name]),
    ["retry", "retry"],
    ["backup", "backup"],
    ["failed", "failed or lost"],
    ["cancelled", "not needed"],
    ["straggler", "straggler"],
  ];
  fill($("legend"), entries.map(([tone, label]) => element("li", tone, label)));
}

function describeAttempt(attempt, now) {
  const marks = ["retry", "backup", "straggler"].filter((mark) => attempt[mark]);
  const state = `${attempt.state.replace("_", " ")}, ${duration((attempt.ended ?? now) - attempt.started)}`;
  const lines = [[attempt.task, `attempt ${attempt.id}`, ...marks].join(", "), state, attempt.input, attempt.status];
  return lines.filter(Boolean).join("\n");
}

function drawTimeline(job, attempts, { workers, now }) {
  const lanes = packRows(attempts);
  const tones = stageTones(job);
  const rowCount = [...lanes.values()].reduce((sum, rows) => sum + rows.length, 0);
  const pitch = Math.max(3, Math.min(22, Math.floor(480 / rowCount)));
  const height = lanes.size * HEADING + rowCount * pitch + AXIS + 4;
  const chart = startChart($("timeline"), height);
  const from = attempts[0].started;
  const span = Math.max((job.ended ?? now) - from, 1);
  const xOf = (time) => 1 + ((time - from) / span) * (chart.width - 2);

  // Ticks are no finer than their labels can tell apart.
  const least = Math.max((span * 90) / chart.width, job.elapsed_ms / 60);
  const step = TICKS.map((tick) => tick * SECOND).find((tick) => tick >= least) ?? Math.ceil(least / 3.6e6) * 3.6e6;
  for (let age = Math.ceil((from - job.started) / step) * step; job.started + age <= from + span; age += step) {
    const [x, label] = [Math.round(xOf(job.started + age)), duration(age)];
    chart.paint("line", x, 0, 1, height);
    if (x + chart.measure(label) + 4 < chart.width) chart.write("muted", label, x + 4, height - AXIS / 2 + 2);
  }

  const byId = new Map(workers.map((worker) => [worker.id, worker]));
  let y = 0;
  for (const [id, rows] of lanes) {
    const { name = id, state } = byId.get(id) ?? {};
    const isAmiss = state === "lost" || state === "silent";
    const heading = isAmiss ? `${name} (${state})` : name;
    chart.paint("card", 0, y + 3, chart.measure(heading) + 4, HEADING - 5);
    chart.write(isAmiss ? "failed" : "muted", heading, 0, y + HEADING / 2 + 1);
    y += HEADING;
    for (const row of rows) {
      // Rare attempts go on top and are wider, so that thousands of plain ones do not hide them.
      const isRare = (attempt) => attempt.straggler || specialTone(attempt) !== null;
      for (const attempt of row.toSorted((a, b) => isRare(a) - isRare(b))) {
        const x = xOf(attempt.started);
        const h = pitch - (pitch > 8 ? 3 : 1);
        const tone = specialTone(attempt) ?? tones[attempt.stage];
        const w = Math.max(xOf(attempt.ended ?? now) - x - 1, isRare(attempt) ? 3 : 1);
        chart.box(tone, x, y, w, h, () => describeAttempt(attempt, now));
        if (attempt.straggler) chart.outline(x, y, w, h);
        if (h >= 14 && w > 40 && chart.measure(attempt.task) + 8 < w) {
          chart.write(tone === "cancelled" ? "text" : "label", attempt.task, x + 4, y + h / 2 + 1);
        }
      }
      y += pitch;
    }
  }
}

// The stage whose partitions are shown, in words, if the job has several to choose from.
function ofShownStage({ stages, skew }) {
  const partitioned = stages.filter(({ partitions }) => partitions.length);
  return partitioned.length > 1 ? ` of ${skew?.stage ?? partitioned[0].name}` : "";
}

function drawPartitions(job) {
  const { partitions, skew } = job;
  const height = 130;
  const chart = startChart($("partitions"), height + AXIS);
  const largest = partitions.reduce((most, size) => Math.max(most, size), 1);
  // Where partitions outnumber the columns, each column shows its largest.
  const group = Math.ceil(partitions.length / (chart.width / 3));
  const pitch = chart.width / Math.ceil(partitions.length / group);
  for (let first = 0; first < partitions.length; first += group) {
    const sizes = partitions.slice(first, first + group);
    const size = Math.max(...sizes);
    const index = first + Math.max(0, sizes.indexOf(size));
    const isKnown = partitions[index] !== null;
    const tone = !isKnown ? "line" : index === skew?.partition ? "retry" : "reduce";
    const h = Math.max(2, (size / largest) * height);
    const describe = () => `partition ${index}: ${isKnown ? bytes(size) : "not reduced yet"}`;
    chart.box(tone, (first / group) * pitch, height - h, pitch - Math.min(4, pitch / 4), h, describe);
  }
  chart.write("muted", "0", 0, height + AXIS / 2 + 2);
  chart.write("muted", number(partitions.length - 1), chart.width - 4, height + AXIS / 2 + 2, "right");
  $("partitions-note").textContent = `the largest${ofShownStage(job)} holds ${bytes(largest)}`;
}
