import type { TargetedEvent } from "preact";

interface Props {
  label: string;
  name: string;
  value: string;
  hint?: string;
  isRequired?: boolean;
  isMultiline?: boolean;
  onInput: (value: string) => void;
}

export function TextField({ label, name, value, hint, isRequired, isMultiline, onInput }: Props) {
  const attributes = {
    name,
    value,
    required: isRequired,
    onInput: (event: TargetedEvent<HTMLInputElement | HTMLTextAreaElement>) => onInput(event.currentTarget.value),
  };
  return (
    <label>
      {label}
      {isMultiline ? <textarea rows={3} {...attributes} /> : <input autocomplete="off" {...attributes} />}
      {hint && <small class="muted">{hint}</small>}
    </label>
  );
}
