// Numbers as text, rounded as `unspool report` rounds them.

const GROUPING = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

const grouped = number => GROUPING.format(number);
const signed = (number, format) =>
  (number > 0 ? "+" : number < 0 ? "-" : "") + format(Math.abs(number));

/** It never rounds a part up to all, or something down to nothing. */
function percent(part, whole) {
  let hundredths = whole ? Math.floor((part * 10000) / whole + 0.5) : 0;
  if (part < whole) hundredths = Math.min(hundredths, 9999);
  return part && !hundredths ? "<0.01%" : `${(hundredths / 100).toFixed(2)}%`;
}

function percentChange(change, whole) {
  return signed(change, size => `${((100 * size) / Math.max(whole, 1)).toFixed(2)}%`);
}

function duration(ns) {
  const units = ["ns", "µs", "ms", "s"];
  let unit = 0;
  for (; ns >= 999.95 && unit + 1 < units.length; unit++) ns /= 1000;
  return `${ns.toFixed(!unit ? 0 : ns < 9.9995 ? 3 : ns < 99.995 ? 2 : 1)} ${units[unit]}`;
}

/** A weight of the event. */
function amount(event, weight) {
  if (event.unit === "nanoseconds") return duration(weight);
  return event.unit === "count" ? grouped(weight) : `${grouped(weight)} ${event.unit}`;
}
