/** Returns an ID in the server's format: the UTC time to the millisecond, followed by random characters. */
export function createRunId(): string {
  const digits = new Date().toISOString().replace(/\D/g, "");
  const suffix = [...crypto.getRandomValues(new Uint8Array(4))].map((byte) => (byte % 32).toString(32)).join("");
  return `${digits.slice(0, 8)}-${digits.slice(8, 14)}-${digits.slice(14)}${suffix}`;
}
