const compactFormat = new Intl.NumberFormat("en", { notation: "compact", roundingMode: "trunc" });

export function formatNumber(count: number): string {
  return count.toLocaleString("en");
}

/** Formats count in at most four characters, such as 96 or 12K. */
export function formatCompactNumber(count: number): string {
  return compactFormat.format(count);
}

/** Formats count with a noun that has a regular plural: "1 step", "1,200 steps". */
export function formatCount(count: number, noun: string): string {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}
