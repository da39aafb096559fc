// Each threshold's precision, from a sample that was drawn within strata.

const percent = (share) => `${100 * share}%`;
const rounded = (share) => (Number.isNaN(share) ? "–" : `${Math.round(100 * share)}%`);
const counted = (count) => count.toLocaleString("en");
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);

// For one label, or all if it is null: each stratum's events, and those judged and right.
function strataOf(label) {
  const strata = new Map();
  const add = (cell, size, right, wrong) => {
    if (label !== null && cell.label !== label) return;
    const key = `${cell.bin} ${review.byLabel ? cell.label : ""}`;
    if (!strata.has(key)) strata.set(key, { bin: cell.bin, size: 0, judged: 0, right: 0 });
    const stratum = strata.get(key);
    stratum.size += size;
    stratum.judged += right + wrong;
    stratum.right += right;
  };
  for (const cell of review.cells) add(cell, cell.size, cell.right, cell.wrong);
  for (const e of review.events) add(e, 0, +(e.verdict === "right"), +(e.verdict === "wrong"));
  return [...strata.values()];
}

// A verdict stands for as many events as its stratum has for each one judged. The interval is
// Wilson's, at the size of a simple sample that would be as exact. A stratum without verdicts may
// be all right or all wrong.
function estimate(strata) {
  const known = strata.filter((stratum) => stratum.judged);
  const [size, covered] = [strata, known].map((own) => sum(own, (stratum) => stratum.size));
  const right = sum(known, (s) => (s.size * s.right) / s.judged);
  const precision = right / covered;
  const spread = 1.96 ** 2 * sum(known, (s) => ((s.size / covered) ** 2 * (1 - s.judged / s.size)) / s.judged);
  const centre = (precision + spread / 2) / (1 + spread);
  const reach = Math.sqrt(spread * precision * (1 - precision) + spread ** 2 / 4) / (1 + spread);
  const cover = covered / size;
  const [low, high] = [(centre - reach) * cover, (centre + reach) * cover + 1 - cover];
  return { size, judged: sum(known, (s) => s.judged), right, precision, low, high, cover };
}

function intervalCell({ precision, low, high }) {
  if (Number.isNaN(precision)) return element("td", { className: "interval" });
  return element(
    "td",
    { className: "interval", title: `${rounded(low)} to ${rounded(high)}` },
    element("div", { className: "range", style: { left: percent(low), right: percent(1 - high) } }),
    element("div", { className: "point", style: { left: percent(precision) } }),
  );
}

function showPrecision(label) {
  const strata = strataOf(label);
  const all = estimate(strata);
  const bins = [...new Set(strata.map((stratum) => stratum.bin))].sort((a, b) => b - a);
  const cell = (text) => element("td", {}, text);
  const rows = bins.map((bin) => {
    const own = estimate(strata.filter((stratum) => stratum.bin >= bin));
    return element(
      "tr",
      { className: own.cover < 1 ? "partial" : "" },
      ...[String(review.thresholds[bin] ?? "all"), counted(own.size), counted(own.judged)].map(cell),
      intervalCell(own),
      cell(rounded(own.precision)),
      cell(rounded(own.judged && all.cover === 1 ? own.right / all.right : NaN)),
    );
  });
  byId("precision").replaceChildren(...rows);
}
