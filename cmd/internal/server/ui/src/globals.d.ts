declare module "*.css";

// The JSON source text access API, which TypeScript's libraries do not declare.
interface JSON {
  parse(text: string, reviver: (key: string, value: unknown, context: { source?: string }) => unknown): unknown;
  rawJSON(text: string): object;
}
