// Shows the document: the one saved in a report, or each that the server gives.

const POLL = 500;
let latest = JSON.parse($("saved").textContent);

const tally = ({ completed, total }) => `${number(completed)} / ${number(total)}`;

// The job in the URL's fragment, else the newest that runs, else the newest.
function chosenJob({ jobs }) {
  return jobs.find((job) => `#${job.id}` === location.hash) ?? jobs.findLast((job) => job.ended === null) ?? jobs.at(-1);
}

function showJobs({ jobs }, chosen) {
  const row = (job) => {
    const link = Object.assign(element("a", "", job.name), { href: `#${job.id}`, title: job.id });
    if (job === chosen) link.setAttribute("aria-current", "true");
    const started = new Date(job.started).toLocaleString();
    return [link, phasePill(job), tally(job.maps), tally(job.reducers), duration(job.elapsed_ms), started];
  };
  const rows = jobs.length > 1 ? jobs.map(row).reverse() : [];
  fillTable("jobs", ["Job", "Phase", "Maps", "Reducers", "Time", "Started"], rows);
}

// Whatever explains a slow or failed job.
function notesOn(job, attempts, { workers, now }) {
  const notes = [];
  const note = (text, kind = "") => notes.push(element("p", `note ${kind}`, text));
  if (job.error) note(job.error, "error");
  if (job.waiting) {
    note("The job keeps its finished tasks. Submit it again to resume it.");
  } else if (job.ended === null && !workers.some(({ state }) => state === "active" || state === "draining")) {
    note("Waiting for workers.");
  }
  const slow = attempts.filter((attempt) => attempt.straggler && attempt.ended === null);
  if (slow.length) {
    const [{ task, input, started }, others] = [slow[0], slow.length - 1];
    const rest = others ? ` ${number(others)} more are slow.` : "";
    note(`Slow: ${task}${input ? ` (${input})` : ""} has run for ${duration(now - started)}.${rest}`);
  }
  if (job.skew) {
    const { partition, bytes: size, others_mean_bytes: others, heaviest_key: key } = job.skew;
    const cause = key ? ` Its heaviest key is ${key}.` : "";
    const sizes = `holds ${bytes(size)}, and the others ${bytes(others)} on average`;
    note(`Skew: partition ${partition}${ofShownStage(job)} ${sizes}.${cause}`);
  }
  return notes;
}

function showOverview(job, attempts) {
  const tones = stageTones(job);
  const stageRow = (stage, position) => {
    const bar = element("div", `fill ${tones[position]}`);
    bar.style.width = `${stage.progress * 100}%`;
    const running = stage.running && job.ended === null ? `, ${number(stage.running)} running` : "";
    const words = element("span", "muted", `${percent(stage.progress)} · ${tally(stage)} tasks${running}`);
    return element("div", "stage", element("b", "", stage.name), element("div", "track", bar), words);
  };
  const total = (name) => job.counters[`mr.${name}`] ?? 0;
  const fact = ([name, ...values]) =>
    element("div", "", element("dt", "", name), ...values.map((value) => element("dd", "", value)));
  const facts = [
    ["Read", bytes(total("bytes_in")), `${number(total("records_in"))} records`],
    ["Shuffled", bytes(total("bytes_shuffled"))],
    ["Wrote", bytes(total("bytes_out")), `${number(total("records_out"))} records`],
    ["Time", duration(job.elapsed_ms)],
    ["Retries", number(job.retries)],
    ["Backups", number(job.backups)],
  ];
  fill($("notes"), notesOn(job, attempts, latest));
  fill($("stages"), job.stages.map(stageRow));
  fill($("facts"), facts.map(fact));
}

function showFailures(job, failures) {
  const article = ({ task, input, attempt, worker_name: worker, at, message }) => {
    const where = ` ${input ? `(${input}) ` : ""}on ${worker}, attempt ${attempt}, at ${duration(at - job.started)}`;
    return element("article", "", element("b", "", task), element("span", "muted", where), element("pre", "", message));
  };
  $("failures-section").hidden = failures.length === 0;
  fill($("failures"), failures.map(article).reverse());
}

function showWorkers({ workers, now }, job) {
  const row = (worker) => {
    const state = element("span", "", pill(worker.state), worker.set_aside_by.includes(job?.id) ? " set aside" : "");
    const slots = worker.running + worker.free_slots;
    const busy = slots ? `${worker.running} / ${slots}` : "";
    return [worker.name, state, busy, `${duration(now - worker.last_heard)} ago`];
  };
  fillTable("workers", ["Worker", "State", "Busy", "Heard"], workers.map(row));
}

function show() {
  if (!latest) return;
  const job = chosenJob(latest);
  const [attempts, failures] = [latest.attempts, latest.failures].map((all) => all.filter((it) => it.job === job?.id));
  document.title = job ? `${job.name}: ${job.phase} · mr` : "mr";
  $("name").textContent = job?.name ?? "";
  $("subtitle").textContent = job?.id ?? "No jobs yet";
  fill($("phase"), job ? [phasePill(job)] : []);
  showJobs(latest, job);
  showWorkers(latest, job);
  showFailures(job, failures);

  const isEngines = ([name]) => name.startsWith("mr.");
  const counters = Object.entries(job?.counters ?? {}).sort((a, b) => isEngines(a) - isEngines(b));
  fillTable("counters", ["Counter", "Total"], counters.map(([name, total]) => [name, number(total)]));

  const hasPartitions = job?.partitions.some((size) => size !== null);
  $("overview").hidden = !job;
  $("timeline-section").hidden = attempts.length === 0;
  $("partitions-section").hidden = !hasPartitions;
  if (job) showOverview(job, attempts);
  if (hasPartitions) drawPartitions(job);
  if (attempts.length) {
    const isPartial = attempts.length < job.maps.completed + job.reduces.completed;
    $("timeline-note").textContent = `${isPartial ? "the latest " : ""}${number(attempts.length)} attempts`;
    showLegend(job);
    drawTimeline(job, attempts, latest);
  }
}

async function poll() {
  const began = performance.now();
  try {
    const response = await fetch(`status.json${location.search}`);
    if (response.status === 200) latest = await response.json();
    const state = { 200: "Live", 403: "Restarted: open the new URL" }[response.status];
    $("link").textContent = state ?? (await response.text());
  } catch {
    $("link").textContent = latest?.jobs.every((job) => job.ended !== null) ? "Ended" : "Not connected";
  }
  // A slow link or a busy coordinator gets longer pauses.
  setTimeout(poll, Math.max(POLL, performance.now() - began));
  show();
}

addEventListener("hashchange", show);
addEventListener("resize", show);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", show);
if (latest) {
  $("link").textContent = `Saved ${new Date(latest.now).toLocaleString()}`;
  show();
} else {
  poll();
}
