// The read-only sections of StepPanel.
import { Fragment } from "preact";
import { formatValue } from "../api/json.ts";
import { getRunPath } from "../api/paths.ts";
import type { SourceExcerpt, StepDetail } from "../api/types.ts";
import { Elapsed } from "../components/Elapsed.tsx";
import { ErrorNote } from "../components/ErrorNote.tsx";
import { Fact, Facts } from "../components/Facts.tsx";
import { formatNumber } from "../format/number.ts";
import { formatElapsed } from "../format/status.ts";
import { formatFullTime } from "../format/time.ts";

const MAX_LISTED_NEEDS = 20;

export function StepFacts({ step }: { step: StepDetail }) {
  return (
    <>
      {step.description && <p class="muted">{step.description}</p>}
      <Facts>
        <Fact name="Action">{step.action}</Fact>
        <Fact name="Started">{step.started && formatFullTime(step.started)}</Fact>
        <Fact name={step.ended ? "Took" : "So far"}>{step.started && <Elapsed interval={step} />}</Fact>
        <Fact name="Until">{step.wake && formatFullTime(step.wake)}</Fact>
        <Fact name="Result">{step.cached ? "from the cache" : step.kept && "kept on resume"}</Fact>
        <Fact name="Child run">
          {step.child_run && (
            <a class="link" href={getRunPath(step.child_run)}>
              {step.child_run}
            </a>
          )}
        </Fact>
      </Facts>
      <ErrorNote error={step.error} />
      {step.error && step.allow_failure && <p class="muted">This step is allowed to fail.</p>}
      {step.reason && <p class="note">{step.reason}</p>}
    </>
  );
}

export function Attempts({ attempts }: { attempts: NonNullable<StepDetail["tries"]> }) {
  if (attempts.length < 2) return null;
  return (
    <>
      <h3>Attempts</h3>
      <ol class="attempts" tabIndex={0}>
        {attempts.map((attempt, index) => (
          <li key={index}>
            {attempt.started && formatFullTime(attempt.started)}{" "}
            <span class="muted">{[formatElapsed(attempt, Date.now()), attempt.error].filter(Boolean).join(" · ")}</span>
          </li>
        ))}
      </ol>
    </>
  );
}

export function Result({ result }: { result: Record<string, unknown> }) {
  // The log has stderr, and StepFiles has the files.
  const fields = Object.entries(result).filter(
    ([name, value]) => value !== null && value !== "" && !name.endsWith("_file") && name !== "stderr",
  );
  if (fields.length === 0) return null;
  return (
    <>
      <h3>Result</h3>
      <pre class="code result" tabIndex={0}>
        {fields.map(([name, value]) => (
          <Fragment key={name}>
            <span class="muted">{name}: </span>
            {formatValue(value, 2).trimEnd() + "\n"}
          </Fragment>
        ))}
      </pre>
    </>
  );
}

export function Needs({ names }: { names: string[] }) {
  if (names.length === 0) return null;
  return (
    <>
      <h3>Needs</h3>
      <p class="block">
        {names.slice(0, MAX_LISTED_NEEDS).join(", ")}
        {names.length > MAX_LISTED_NEEDS && `, and ${formatNumber(names.length - MAX_LISTED_NEEDS)} more`}
      </p>
    </>
  );
}

export function Source({ excerpt }: { excerpt: SourceExcerpt }) {
  return (
    <>
      <h3>
        Source: {excerpt.file.split("/").at(-1)}, line {excerpt.line}
      </h3>
      <pre class="code source" tabIndex={0}>
        {excerpt.lines.map((text, index) => {
          const lineNumber = excerpt.first_line + index;
          return (
            <Fragment key={lineNumber}>
              <span class="muted">{String(lineNumber).padStart(3) + "  "}</span>
              {lineNumber === excerpt.line ? <mark>{text}</mark> : text}
              {"\n"}
            </Fragment>
          );
        })}
      </pre>
    </>
  );
}
