// One event: its facts, its spectrogram and its sound.

const player = byId("player");
const short = (value) => String(Number(value.toPrecision(3)));
const asLength = (seconds) => (seconds < 1 ? `${short(1000 * seconds)} ms` : `${short(seconds)} s`);
const asHertz = (hertz) => (hertz < 1000 ? `${short(hertz)} Hz` : `${short(hertz / 1000)} kHz`);
const across = ({ seen }, time) => (time - seen[0]) / (seen[1] - seen[0]);
const up = ({ top, warp }, hertz) => (hertz / top) ** (1 / warp);
const within = (share, margin = 0) => Math.min(1 - margin, Math.max(margin, share));
let staged = null;

function asPlace(seconds) {
  const [whole, thousandths] = seconds.toFixed(3).split(".");
  const padded = [Math.floor(whole / 60) % 60, whole % 60].map((n) => String(n).padStart(2, "0"));
  return `${Math.floor(whole / 3600)}:${padded.join(":")}.${thousandths}`;
}

function asClock(text) {
  const zone = text.slice(23).replace("+00:00", " ");
  return `${text.slice(0, 10)} ${text.slice(11, 19)}${zone && ` UTC${zone}`}`;
}

function showFacts(event) {
  const facts = {
    Confidence: event.confidence !== null && String(Number(event.confidence.toPrecision(4))),
    Length: asLength(event.offset - event.onset),
    Band: event.band?.map(asHertz).join(" – "),
    Clock: event.clock && asClock(event.clock),
    Channel: event.channel && String(event.channel),
    At: asPlace(event.onset),
    Recording: event.file,
  };
  const known = Object.entries(facts).filter(([, text]) => text);
  byId("facts").replaceChildren(
    ...known.map(([name, text]) =>
      element("div", {}, element("dt", {}, name), element("dd", { title: text }, text)),
    ),
  );
}

// About `count` round values from `low` to `high`.
function ticks(low, high, count) {
  const least = (high - low) / count;
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(least))).find((n) => n >= least);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

function showAxes(event) {
  const warped = [0, ...[1, 10, 100, 1e3, 1e4].flatMap((n) => [n, 2 * n, 5 * n])];
  const hertz = event.warp === 1 ? ticks(0, event.top, 8) : warped;
  const drawn = hertz.filter((f) => f <= event.top && (!f || f > event.top / 100));
  byId("hertz").replaceChildren(
    ...drawn.map((f) => element("span", { style: { bottom: percent(up(event, f)) } }, asHertz(f))),
  );
  const times = ticks(...event.seen.map((time) => time - event.onset), 12);
  const unit = event.seen[1] - event.seen[0] < 1 ? ["ms", 1000] : ["s", 1];
  byId("seconds").replaceChildren(
    ...times.map((time) => {
      const left = percent(across(event, event.onset + time));
      return element("span", { style: { left } }, `${short(time * unit[1])} ${unit[0]}`);
    }),
  );
}

function showEvent(event) {
  staged = event;
  const [low, high] = event.band ?? [0, event.top];
  const label = review.labels[event.label] || "Event";
  Object.assign(byId("label"), { textContent: label, title: label });
  byId("picture").src = dataUrl("image/jpeg", `picture-${event.row}`);
  Object.assign(byId("box").style, {
    left: percent(within(across(event, event.onset), 0.002)),
    right: percent(within(1 - across(event, event.offset), 0.002)),
    bottom: percent(within(up(event, low), 0.006)),
    top: percent(within(1 - up(event, high), 0.006)),
  });
  const isCut = event.heard[1] < Math.min(event.offset, event.seen[1]);
  const part = isCut ? ` first ${asLength(event.heard[1] - event.onset)}` : "";
  const pace = event.slowed > 1 ? `${event.slowed}× slower` : `${1 / event.slowed}× faster`;
  byId("speed").textContent = `Play${part}${event.slowed === 1 ? "" : `, ${pace}`}`;
  player.src = dataUrl("audio/mpeg", `sound-${event.row}`);
  showFacts(event);
  showAxes(event);
}

// `from` is a time in the recording.
function play(rate = 1, from = 0) {
  player.preservesPitch = false;
  player.playbackRate = rate;
  player.currentTime = Math.max(0, from - staged.heard[0]) * staged.slowed;
  // This fails harmlessly when the next event takes over, or before the first key is pressed.
  player.play().catch(() => {});
}

function followSound() {
  const share = across(staged, staged.heard[0] + player.currentTime / staged.slowed);
  Object.assign(byId("playhead"), { hidden: player.paused }).style.left = percent(share);
  if (!player.paused) requestAnimationFrame(followSound);
}

player.addEventListener("playing", followSound);
byId("view").addEventListener("click", (click) => {
  const share = click.offsetX / byId("view").clientWidth;
  const time = staged.seen[0] + share * (staged.seen[1] - staged.seen[0]);
  play(1, time < staged.heard[1] ? time : 0);
});
