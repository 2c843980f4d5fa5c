import assert from "node:assert/strict";
import { test } from "node:test";
import { formatValue, parseJson } from "../src/api/json.ts";

test("numbers keep their digits", () => {
  const text = '{"id":9007199254740993123,"ratio":1.0,"count":3,"large":1e+21}';
  assert.equal(formatValue(parseJson(text)), text);
  assert.equal(parseJson("3"), 3);
});
