import type { LogLine } from "../api/types.ts";

// eslint-disable-next-line no-control-regex -- ANSI sequences start with the escape character
const ANSI_SEQUENCE = /\x1b\[[\d;?]*[a-z]/gi;

const clockFormat = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

function highlightMatches(text: string, search: string) {
  if (!search) return text;
  // Splitting at a capturing group puts the matches at the odd indexes.
  const parts = text.split(new RegExp(`(${RegExp.escape(search)})`, "i"));
  return parts.map((part, index) => (index % 2 === 1 ? <mark key={index}>{part}</mark> : part));
}

interface Props {
  line: LogLine;
  search: string;
  hasStepName: boolean;
  isTarget: boolean;
  onShowContext: (line: LogLine) => void;
}

export function LogLineView({ line, search, hasStepName, isTarget, onShowContext }: Props) {
  return (
    <div class={`log-line ${line.stream ?? "muted"} ${isTarget ? "target" : ""}`}>
      {search && (
        <button class="quiet small" onClick={() => onShowContext(line)}>
          Context
        </button>
      )}
      {!line.stream && `${clockFormat.format(new Date(line.time))} `}
      {hasStepName && line.step && <span class="muted">{line.step} | </span>}
      {highlightMatches(line.text.replace(ANSI_SEQUENCE, ""), search)}
    </div>
  );
}
