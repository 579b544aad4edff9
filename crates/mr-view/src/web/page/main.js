// Gets the content, from a report's own file or from the server, and says how fresh it is.
// The server defines POLL_MILLIS and STALE_AFTER_MILLIS.

const GIVE_UP_MILLIS = 15000;
const UNREACHABLE = "The coordinator is unreachable";

const saved = JSON.parse($("saved").textContent);
// The latest content, with the time at which it was fresh on this machine's clock.
let latest = saved;
// Why there is no newer content, if there is none.
let trouble = null;
let request = null;

const askedJob = () => location.hash.slice(1);

function refresh() {
  const isOver = Boolean(saved || (trouble && latest?.content.is_final));
  const isStale = Boolean(trouble && latest && !isOver);
  if (saved) setText("link", `Saved ${localTime(saved.at)}`);
  else if (isOver) setText("link", "The run has ended");
  else if (isStale) setText("link", "Not live");
  else setText("link", trouble ?? (latest ? "Live" : "Connecting"));

  document.body.classList.toggle("stale", isStale);
  $("stale").hidden = !isStale;
  if (isStale) setText("stale", `${trouble}. There has been no news since ${localTime(latest.at)}, and all below is from then.`);
  // Another job's figures must not stand under this URL while its own are on their way.
  const shownId = latest?.content.job?.id;
  if (isStale && shownId && shownId !== askedJob()) {
    show({ ...latest.content, job: null, absence: "This job cannot be shown until the coordinator answers." }, { isStale });
  } else if (latest) {
    show(latest.content, { isStale, isOver });
  }
}

async function ask(signal) {
  const query = new URLSearchParams(location.search);
  if (askedJob()) query.set("job", askedJob());
  const response = await fetch(`page.json?${query}`, { signal });
  if (response.status === 200) return { content: await response.json() };
  // Any other answer is not from mr, but from something in between.
  if (![202, 403].includes(response.status)) return { trouble: UNREACHABLE };
  return { trouble: (await response.text()).trim().replace(/\.$/, "") };
}

// A new poll takes the place of any that is under way.
async function poll() {
  request?.abort();
  const own = new AbortController();
  request = own;
  const began = Date.now();
  // Content counts as stale once this request has waited too long, though its answer may still come.
  const staleTimer = setTimeout(() => {
    trouble ??= UNREACHABLE;
    refresh();
  }, STALE_AFTER_MILLIS);
  const giveUpTimer = setTimeout(() => own.abort(), GIVE_UP_MILLIS);
  const answer = await ask(own.signal).catch(() => ({ trouble: UNREACHABLE }));
  clearTimeout(staleTimer);
  clearTimeout(giveUpTimer);
  if (request !== own) return;

  trouble = answer.trouble ?? null;
  if (answer.content) latest = { at: Date.now(), content: answer.content };
  // From here on the URL names the job, so the page stays with it and can be passed on.
  if (answer.content?.job && !askedJob()) history.replaceState(null, "", `#${answer.content.job.id}`);
  // A slow link or a busy coordinator gets longer pauses.
  const took = Math.min(Date.now() - began, STALE_AFTER_MILLIS);
  setTimeout(() => request === own && poll(), Math.max(POLL_MILLIS, took));
  refresh();
}

addEventListener("resize", refresh);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", refresh);
$("attempts-details").addEventListener("toggle", refresh);
$("more-attempts").addEventListener("click", () => {
  listedAttempts += ATTEMPTS_AT_A_TIME;
  refresh();
});
refresh();
if (!saved) {
  addEventListener("hashchange", poll);
  // A hidden tab's timers are slowed down, so what it shows on its return may be old.
  document.addEventListener("visibilitychange", () => document.hidden || poll());
  poll();
}
