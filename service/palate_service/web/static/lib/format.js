// Numbers, times and lists as the pages write them.

const numberFormat = (options) => new Intl.NumberFormat("en", options).format;
const PERCENT = { style: "percent", minimumFractionDigits: 1, maximumFractionDigits: 1 };

export const NO_VALUE = "–";
const orNone = (format) => (value) => (Number.isFinite(value) ? format(value) : NO_VALUE);

export const count = orNone(numberFormat({ maximumFractionDigits: 0 }));
export const compact = orNone(numberFormat({ notation: "compact", maximumFractionDigits: 1 }));
export const decimal = orNone(numberFormat({ minimumFractionDigits: 2, maximumFractionDigits: 2 }));
export const percent = orNone(numberFormat(PERCENT));
export const signedPercent = orNone(numberFormat({ ...PERCENT, signDisplay: "exceptZero" }));

export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const listed = (words) => new Intl.ListFormat("en-GB").format(words);
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** Takes ISO 8601 or epoch seconds. */
export const dateOf = (time) => new Date(typeof time === "number" ? 1000 * time : time);
export const dateTime = (time) =>
  dateOf(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

export const titleOf = (item) => item.title || item.item_id;
