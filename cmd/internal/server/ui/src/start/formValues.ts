import type { Form, FormParam } from "../api/types.ts";

/** Text by parameter name. */
export type TextValues = ReadonlyMap<string, string>;

/** An empty field means the empty string only if that replaces a text default. Otherwise it means "not set". */
export function acceptsEmptyText(param: FormParam): boolean {
  return param.type === "string" && typeof param.default === "string" && !param.secret;
}

/** Returns the edits that set a value. The server computes defaults for all other parameters. */
export function getExplicitValues(form: Form | undefined, edits: TextValues): TextValues {
  const isSet = (name: string, text: string) =>
    text !== "" || form?.params.some((param) => param.name === name && acceptsEmptyText(param));
  return new Map([...edits].filter(([name, text]) => isSet(name, text)));
}

/** Returns the value that each field displays, which is what the run receives. */
export function getDisplayedValues(form: Form, explicitValues: TextValues): TextValues {
  return new Map(
    form.params.flatMap(({ name, text }) => {
      const value = explicitValues.get(name) ?? text;
      return value === null ? [] : [[name, value]];
    }),
  );
}

/** Returns the names of the fields that have appeared, or display another value, in after compared with before. */
export function listChangedFields(before: Form, after: Form, explicitValues: TextValues): string[] {
  const valuesBefore = getDisplayedValues(before, explicitValues);
  const valuesAfter = getDisplayedValues(after, explicitValues);
  const namesBefore = new Set(before.params.map(({ name }) => name));
  return after.params
    .map(({ name }) => name)
    .filter((name) => !namesBefore.has(name) || valuesBefore.get(name) !== valuesAfter.get(name));
}
