import type { TargetedEvent } from "preact";
import { useId } from "preact/hooks";
import { formatValue } from "../api/json.ts";
import type { FormParam } from "../api/types.ts";
import { acceptsEmptyText } from "./formValues.ts";

const TYPE_HINTS: Record<string, string> = {
  int: "an integer",
  float: "a number",
  list: "one item per line, a,b,c or JSON",
  dict: "a JSON object",
};

function getChoices(param: FormParam): string[] | undefined {
  if (param.type === "bool") return ["true", "false"];
  return param.type === "list" ? undefined : param.choices?.map((choice) => formatValue(choice));
}

interface Props {
  param: FormParam;
  /** What the user has entered, if the field was edited. */
  editedText: string | undefined;
  error: string | undefined;
  isLocked: boolean;
  onInput: (text: string) => void;
}

export function ParamField({ param, editedText, error, isLocked, onInput }: Props) {
  const id = useId();
  const value = editedText ?? param.text ?? "";
  const choices = getChoices(param);
  const isMultiline = param.type === "list" || param.type === "dict" || formatValue(param.default ?? "").includes("\n");
  const attributes = {
    id,
    value,
    name: param.name,
    "aria-required": param.required,
    "aria-invalid": error !== undefined,
    "aria-describedby": `${id}-hint ${id}-error`,
    onInput: (event: TargetedEvent<HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement>) =>
      onInput(event.currentTarget.value),
  };
  // An emptied field falls back to its default, so the placeholder shows that.
  const textAttributes = {
    ...attributes,
    readOnly: isLocked,
    placeholder: acceptsEmptyText(param) ? "" : (param.text ?? ""),
  };

  return (
    <div class="field">
      <label for={id}>{param.name}</label>
      {choices ? (
        <select {...attributes} disabled={isLocked}>
          {[...new Set([...(param.default === null ? [""] : []), ...choices, value])].map((choice) => (
            <option key={choice} value={choice}>
              {choice}
            </option>
          ))}
        </select>
      ) : isMultiline ? (
        <textarea {...textAttributes} rows={3} />
      ) : param.secret ? (
        <input {...textAttributes} type="password" autocomplete="new-password" />
      ) : (
        <input {...textAttributes} autocomplete="off" />
      )}
      <small id={`${id}-hint`} class="muted">
        {[param.help, TYPE_HINTS[param.type], param.required && "required"].filter(Boolean).join(" · ")}
      </small>
      <small id={`${id}-error`} class="field-error failed">
        {error}
      </small>
    </div>
  );
}
