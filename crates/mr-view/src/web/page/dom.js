// Elements that hold text and never markup, and that are updated in place.

const $ = (id) => document.getElementById(id);
const localTime = (millis) => new Date(millis).toLocaleString();

// Strings among the children become text nodes. Absent children and attributes are left out.
function build(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null && value !== undefined) made.setAttribute(name, value);
  }
  made.append(...children.filter(Boolean));
  return made;
}

const element = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);

const shape = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Makes the children of `parent` equal to `wanted`. A node that has its counterpart is kept and never
// moved without need, so the focus, a selection, an open fold and a click that has begun all survive.
// Nodes with a `data-key` are matched by it, and the others by their order.
function fill(parent, wanted) {
  const keyOf = (node, position) => `${node.nodeName} ${node.dataset?.key ?? position}`;
  const old = new Map([...parent.childNodes].map((node, position) => [keyOf(node, position), node]));
  const children = wanted.filter(Boolean).map((node, position) => {
    const kept = old.get(keyOf(node, position));
    old.delete(keyOf(node, position));
    return kept ? update(kept, node) : node;
  });
  for (const node of old.values()) node.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

function update(node, wanted) {
  if (node.isEqualNode(wanted)) return node;
  if (node.nodeType === Node.TEXT_NODE) return Object.assign(node, { data: wanted.data });
  for (const name of node.getAttributeNames()) {
    // Whether a fold is open is for the user to say.
    if (name !== "open" && !wanted.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  fill(node, [...wanted.childNodes]);
  return node;
}

// Unchanged text is left alone, so that a screen reader does not say it again.
const setText = (id, text) => fill($(id), text ? [document.createTextNode(text)] : []);

// Each row has `cells`, and may have a `key` that no other row has.
function fillTable(id, headings, rows) {
  const head = element("tr", {}, ...headings.map((heading) => element("th", { scope: "col" }, heading)));
  const row = ({ key, cells }) => element("tr", { "data-key": key }, ...cells.map((cell) => element("td", {}, cell)));
  $(`${id}-section`).hidden = rows.length === 0;
  fill($(id), [element("thead", {}, head), element("tbody", {}, ...rows.map(row))]);
}
