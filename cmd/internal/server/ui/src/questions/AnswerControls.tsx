import { useRef, useState } from "preact/hooks";
import type { Question } from "../api/types.ts";
import { useClickGuard } from "./useClickGuard.ts";
import { useDraft } from "./useDraft.ts";

export interface Answer {
  /** The value of the signal, as JSON text. */
  value: string;
  reason: string;
  /** What the card shows once the answer is accepted. */
  outcome: string;
}

interface Props {
  question: Question;
  isDisabled: boolean;
  onAnswer: (answer: Answer) => void;
}

/** This is not a form, so that Enter in a text field never answers a question. */
export function AnswerControls({ question, isDisabled, onAnswer }: Props) {
  const [reason, setReason] = useDraft(`reason ${question.id}`);
  const [value, setValue] = useDraft(`value ${question.id}`);
  const [hasValueField, setHasValueField] = useState(value !== "");
  const buttons = useRef<HTMLDivElement>(null);
  const isEnabled = useClickGuard(buttons) && !isDisabled;

  function renderButton(label: string, answer: Omit<Answer, "reason">, isAvailable: boolean) {
    const isClickable = isEnabled && isAvailable;
    return (
      <button
        class={label === "Approve" ? "primary" : undefined}
        aria-disabled={!isClickable}
        onClick={() => isClickable && onAnswer({ ...answer, reason: reason.trim() })}
      >
        {label}
      </button>
    );
  }

  // Approve and Reject would discard a value that the user has typed.
  const hasValue = hasValueField && value.trim() !== "";
  return (
    <div class="answer" ref={buttons}>
      <div class="row">
        <input
          class="grow"
          name="reason"
          aria-label="Reason"
          placeholder="Reason (optional)"
          autocomplete="off"
          value={reason}
          readOnly={isDisabled}
          onInput={(event) => setReason(event.currentTarget.value)}
        />
        {renderButton("Reject", { value: "false", outcome: "Rejected" }, !hasValue)}
        {renderButton("Approve", { value: "true", outcome: "Approved" }, !hasValue)}
      </div>
      <details open={hasValueField} onToggle={(event) => setHasValueField(event.currentTarget.open)}>
        <summary>Send another value</summary>
        <div class="row">
          <input
            class="grow"
            name="value"
            aria-label="Value, as JSON"
            placeholder='JSON, such as 42 or "eu"'
            autocomplete="off"
            value={value}
            readOnly={isDisabled}
            onInput={(event) => setValue(event.currentTarget.value)}
          />
          {renderButton("Send", { value, outcome: "Sent" }, hasValue)}
        </div>
      </details>
    </div>
  );
}
