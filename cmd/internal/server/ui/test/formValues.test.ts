import assert from "node:assert/strict";
import { test } from "node:test";
import type { Form, FormParam } from "../src/api/types.ts";
import { getDisplayedValues, getExplicitValues, listChangedFields } from "../src/start/formValues.ts";

function createForm(...params: Partial<FormParam>[]): Form {
  const defaults = { name: "", type: "string", required: false, default: null, text: null };
  return { complete: true, params: params.map((param) => ({ ...defaults, ...param })) };
}

test("an emptied field is the empty string only if it replaces a text default", () => {
  const form = createForm(
    { name: "suffix", default: "-old", text: "-old" },
    { name: "label" },
    { name: "size", type: "int", default: 5, text: "5" },
  );
  const edits = new Map([
    ["suffix", ""],
    ["label", ""],
    ["size", ""],
    ["undeclared", "x"],
  ]);
  const displayed = getDisplayedValues(form, getExplicitValues(form, edits));
  assert.deepEqual(Object.fromEntries(displayed), { suffix: "", size: "5" });
});

test("a new field and a changed default require a review, but an edited field does not", () => {
  const before = createForm({ name: "region", text: "eu" }, { name: "bucket", text: "reports-eu" });
  const after = createForm({ name: "region", text: "us" }, { name: "bucket", text: "reports-us" }, { name: "state" });
  assert.deepEqual(listChangedFields(before, after, new Map([["region", "us"]])), ["bucket", "state"]);
});
