// Moving through the events and judging them, by key or by mouse.

const ORDERS = {
  mixed: () => 0,
  time: (a, b) => a.file.localeCompare(b.file, "en", { numeric: true }) || a.onset - b.onset,
  confidence: (a, b) => b.bin - a.bin || b.confidence - a.confidence,
};
const NEIGHBOURS = [-2, -1, 0, 1, 2, 3, 4];
const judgements = []; // each with the verdict that it replaced
let listed = [];
let brightness = 1;

const chosenLabel = () => (byId("only").value === "" ? null : Number(byId("only").value));

function listEvents() {
  const label = chosenLabel();
  listed = review.events.filter((event) => label === null || event.label === label);
  listed.sort(ORDERS[byId("order").value]);
  byId("map").className = listed.length > 100 ? "" : "few";
  byId("map").replaceChildren(...listed.map((event) => element("div", { onclick: () => go(event) })));
  showEvent(listed.find((event) => !event.verdict) ?? listed[0]);
  refresh();
}

function refresh() {
  const index = listed.indexOf(staged);
  const classOf = (event) => `${event.verdict} ${event === staged ? "current" : ""}`;
  const [right, wrong] = ["right", "wrong"].map((v) => sum(review.events, (e) => e.verdict === v));
  const left = review.events.length - right - wrong;
  byId("tally").textContent = `${right} right, ${wrong} wrong, ${left ? `${left} to go` : "all done"}`;
  byId("save").className = memory.get("unsaved") ? "unsaved" : "";
  byId("position").textContent = `${index + 1} of ${listed.length}`;
  byId("view").className = staged.verdict;
  const { verdict } = staged;
  Object.assign(byId("verdict"), { className: verdict, textContent: verdict, hidden: !verdict });
  [...byId("map").children].forEach((square, n) => (square.className = classOf(listed[n])));
  const neighbours = NEIGHBOURS.map((step) => listed[index + step]).map((event) => {
    if (!event) return element("span");
    const picture = element("img", { src: dataUrl("image/jpeg", `picture-${event.row}`), alt: "" });
    return element("div", { className: classOf(event), onclick: () => go(event) }, picture);
  });
  byId("neighbours").replaceChildren(...neighbours);
  showPrecision(chosenLabel());
}

function go(event) {
  if (event) {
    showEvent(event);
    if (byId("autoplay").checked) play();
  }
  refresh();
}

const step = (by) => go(listed[listed.indexOf(staged) + by]);

function judge(verdict) {
  judgements.push([staged, staged.verdict]);
  setVerdict(staged, verdict);
  const next = listed[listed.indexOf(staged) + 1] ?? listed.find((event) => !event.verdict);
  go(verdict ? next : null);
}

function undo() {
  const [event, verdict] = judgements.pop() ?? [];
  if (!event) return;
  setVerdict(event, verdict);
  if (!listed.includes(event)) {
    byId("only").value = "";
    listEvents();
  }
  go(event);
}

function brighten(factor) {
  brightness = Math.min(4, Math.max(0.4, brightness * factor));
  document.body.style.setProperty("--brightness", brightness);
}

const BUTTONS = {
  right: () => judge("right"),
  wrong: () => judge("wrong"),
  undo,
  previous: () => step(-1),
  next: () => step(1),
  play: () => (player.paused ? play() : player.pause()),
  slower: () => play(0.25),
  save: () => saveTable().then(refresh),
};
const KEYS = {
  r: BUTTONS.right,
  y: BUTTONS.right,
  w: BUTTONS.wrong,
  n: BUTTONS.wrong,
  u: undo,
  delete: () => judge(""),
  backspace: () => judge(""),
  " ": BUTTONS.play,
  s: BUTTONS.slower,
  arrowleft: BUTTONS.previous,
  arrowright: BUTTONS.next,
  arrowup: () => brighten(1.15),
  arrowdown: () => brighten(1 / 1.15),
};
const KEYS_WITH_CONTROL = { s: BUTTONS.save, z: undo };

function onKey(press) {
  // On a keyboard of another script, the key in the letter's place serves.
  const isLatin = /^[ -~]+$/.test(press.key);
  const key = (isLatin ? press.key : press.code.replace("Key", "")).toLowerCase();
  const action = (press.ctrlKey || press.metaKey ? KEYS_WITH_CONTROL : KEYS)[key];
  const isArrow = key.startsWith("arrow");
  const isForControl = press.target.matches("select") ? isArrow : press.target.matches("input, button") && key === " ";
  if (!action || press.altKey || isForControl) return;
  press.preventDefault();
  if (!press.repeat || isArrow) action(); // a key held down must not judge unseen events
}

function start() {
  const total = sum(review.cells, (cell) => cell.size);
  document.title = `Review of ${review.title}`;
  byId("title").textContent = review.title;
  if (total > review.events.length) {
    byId("sampling").textContent = `Weighted for a sample of ${counted(review.events.length)} from ${counted(total)}.`;
  }
  const shown = [...new Set(review.events.map((event) => event.label))].sort((a, b) => a - b);
  byId("only").append(...shown.map((n) => new Option(review.labels[n] || "No label", n)));
  byId("label-choice").hidden = shown.length < 2;
  byId("order").value = memory.get("order") ?? "mixed";
  byId("autoplay").checked = memory.get("autoplay") !== "false";
  for (const [id, action] of Object.entries(BUTTONS)) {
    byId(id).onclick = action;
    byId(id).onmousedown = (click) => click.preventDefault(); // so that space still plays
  }
  byId("choices").addEventListener("change", ({ target }) => {
    memory.set("order", byId("order").value);
    memory.set("autoplay", String(byId("autoplay").checked));
    target.blur();
    if (target.matches("select")) listEvents();
  });
  addEventListener("keydown", onKey);
  addEventListener("storage", () => {
    recallVerdicts();
    refresh();
  });
  addEventListener("beforeunload", (leaving) => {
    if (!byId("forgetful").hidden && memory.get("unsaved")) leaving.preventDefault();
  });
  recallVerdicts();
  listEvents();
}

start();
