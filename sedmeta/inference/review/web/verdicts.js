// The page's data, its verdicts, and the table that it saves.

const byId = (id) => document.getElementById(id);
const review = JSON.parse(byId("review").textContent);
const dataUrl = (type, id) => `data:${type};base64,${byId(id).textContent}`;

// Users' text only ever goes into the page as `children`, which are never parsed.
function element(tag, { style, ...properties } = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  Object.assign(made.style, style);
  made.append(...children);
  return made;
}

// Each verdict has a key of its own, so two tabs of one page do not undo each other's work.
const memory = {
  key: (name) => `sedmeta-review:${review.id}:${name}`,
  values: new Map(),
  get(name) {
    try {
      return this.values.get(name) ?? localStorage.getItem(this.key(name));
    } catch {
      byId("forgetful").hidden = false;
      return null;
    }
  },
  set(name, value) {
    try {
      localStorage.setItem(this.key(name), value);
      this.values.delete(name);
    } catch {
      byId("forgetful").hidden = false;
      this.values.set(name, value);
    }
  },
};

function recallVerdicts() {
  for (const event of review.events) event.verdict = memory.get(event.row) ?? event.verdict;
}

function setVerdict(event, verdict) {
  event.verdict = verdict;
  memory.set(event.row, verdict);
  memory.set("unsaved", "yes");
}

async function saveTable() {
  const packed = Uint8Array.from(atob(byId("table").textContent), (c) => c.charCodeAt(0));
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const lines = await new Response(unpacked).json();
  for (const event of review.events) lines[event.row + 1] += event.verdict;
  const href = URL.createObjectURL(new Blob([lines.join("\n"), "\n"], { type: "text/csv" }));
  element("a", { href, download: review.saveAs }).click();
  memory.set("unsaved", "");
}
