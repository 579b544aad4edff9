// Numbers as words, and elements that hold text and never markup.

const $ = (id) => document.getElementById(id);
const number = new Intl.NumberFormat("en").format;
const percent = (fraction) => `${Math.floor(fraction * 100)}%`;

function bytes(size) {
  const power = Math.min(5, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  return power ? `${(size / 1024 ** power).toFixed(1)} ${"KMGTP"[power - 1]}iB` : `${Math.round(size)} B`;
}

function duration(millis) {
  const seconds = Math.floor(millis / 1000);
  const pair = (large, unit, small, subunit) => `${Math.floor(large)} ${unit}${small ? ` ${small} ${subunit}` : ""}`;
  if (seconds < 1) return `${Math.round(Math.max(millis, 0))} ms`;
  if (seconds < 60) return `${Math.round(millis / 100) / 10} s`;
  if (seconds < 3600) return pair(seconds / 60, "min", seconds % 60, "s");
  return pair(seconds / 3600, "h", Math.floor(seconds / 60) % 60, "min");
}

// Strings among the children become text nodes.
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

const pill = (state) => element("span", `pill ${state}`, state);

// A running job's phase is a stage's name, which must not become a class.
const phasePill = ({ phase, ended }) => (ended === null ? element("span", "pill", phase) : pill(phase));

// Leaves alone what has not changed, so that a selection or the focus survives an update.
function fill(parent, children) {
  children.forEach((child, index) => {
    const old = parent.children[index];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastElementChild.remove();
}

function fillTable(id, headings, rows) {
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  $(`${id}-section`).hidden = rows.length === 0;
  fill($(id), [row("th", headings), ...rows.map((cells) => row("td", cells))]);
}
