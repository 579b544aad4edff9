// Places the content that the server has put into words. While that is stale, whatever may have
// changed since is put in the past.

function pill(state, { tone, isPast }) {
  return element("span", { class: `pill ${isPast ? "past" : tone}` }, isPast ? `was ${state}` : state);
}

// A running job's phase is a stage's name, which must not become a class.
function phasePill({ phase, has_ended: hasEnded }, isStale) {
  if (hasEnded) return pill(phase, { tone: phase });
  return pill(isStale ? `at ${phase}` : phase, { tone: "running", isPast: isStale });
}

function message({ head, fold }) {
  const folded = fold && element("details", {}, element("summary", {}, fold.label), element("pre", {}, fold.hidden));
  return element("div", { class: "message" }, element("pre", {}, head), folded, fold && element("pre", {}, fold.tail));
}

function showJobs(jobs, shown, isStale) {
  const row = (job) => {
    const link = element(
      "a",
      { href: `#${job.id}`, "aria-current": job.id === shown?.id ? "true" : null },
      element("span", { class: "job" }, element("b", {}, job.name), " ", element("span", {}, job.outline)),
      element("span", { class: "state" }, phasePill(job, isStale)),
      element("span", { class: "output muted" }, job.output && `to ${job.output}`),
      element("span", { class: "when muted" }, `${job.stages} in ${job.time}, from ${localTime(job.started)}`),
    );
    return element("li", { "data-key": job.id }, link);
  };
  $("jobs-section").hidden = jobs.length === 0;
  fill($("jobs"), jobs.map(row));
}

function showOverview(job, absence) {
  const note = (kind, key, content) => element("div", { class: `note ${kind}`, "data-key": `${kind} ${key}` }, content);
  fill($("notes"), [
    absence && note("gap", "absence", absence),
    job?.error && note("error", job.id, message(job.error)),
    ...(job?.delays ?? []).map((text, position) => note("delay", position, text)),
    ...(job?.gaps ?? []).map((text, position) => note("gap", position, text)),
  ]);
  const facts = [...(job?.facts ?? []), { label: "output", text: job?.output }, { label: "id", text: job?.id }];
  const fact = ({ label, text }) =>
    text && element("div", { "data-key": label }, element("dt", {}, label), element("dd", {}, text));
  fill($("facts"), facts.map(fact));
  setText("scope", job?.scope);
  $("overview").hidden = false;
}

function showFailures(failures) {
  const article = (failure) =>
    element(
      "article",
      { "data-key": failure.attempt },
      element("b", {}, failure.task),
      element("span", { class: "muted" }, ` ${failure.place}`),
      message(failure.message),
    );
  $("failures-section").hidden = failures.length === 0;
  fill($("failures"), failures.map(article));
}

function showWorkers(workers, isPast) {
  const row = (worker) => {
    const state = pill(worker.state, { tone: worker.state, isPast: isPast && worker.is_present });
    const cells = [worker.name, element("span", {}, state, worker.is_set_aside && " set aside")];
    return { key: worker.id, cells: isPast ? cells : [...cells, worker.busy, worker.heard] };
  };
  fillTable("workers", isPast ? ["Worker", "State"] : ["Worker", "State", "Busy", "Heard"], workers.map(row));
}

// Workers are in the past also in a report, and once the run has ended.
function show({ jobs, job, absence, workers }, { isStale, isOver }) {
  document.title = job ? `${job.name}: ${isStale ? "no answer" : job.phase} · mr` : "mr";
  setText("name", job?.name);
  fill($("phase"), [job && phasePill(job, isStale)]);
  showJobs(jobs, job, isStale);
  showOverview(job, absence);
  showStages(job?.graph ?? []);
  showTimeline(job?.timeline, job?.graph);
  showFailures(job?.failures ?? []);
  showWorkers(workers, isStale || isOver);
  const counters = (job?.counters ?? []).map(({ name, total }) => ({ cells: [name, total] }));
  fillTable("counters", ["Counter", "Total"], counters);
  setText("counters-scope", job?.scope);
}
