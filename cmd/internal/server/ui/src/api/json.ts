/** Parses JSON. A number that JavaScript would round or reformat becomes a raw JSON object with the original digits. */
export function parseJson(text: string): unknown {
  return JSON.parse(text, (_key, value: unknown, { source }: { source?: string }) =>
    typeof value === "number" && source !== undefined && String(value) !== source ? JSON.rawJSON(source) : value,
  );
}

/** Formats a value as a user would type it: a string unchanged, and anything else as JSON. */
export function formatValue(value: unknown, indent?: number): string {
  return typeof value === "string" ? value : JSON.stringify(value, null, indent);
}
