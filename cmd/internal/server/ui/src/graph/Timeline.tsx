import { getRunPath } from "../api/paths.ts";
import type { StepBrief, StepPage } from "../api/types.ts";
import { StatusIcon } from "../components/StatusIcon.tsx";
import { formatCount } from "../format/number.ts";
import { formatElapsed, getShortName, isActive } from "../format/status.ts";
import { formatDuration } from "../format/time.ts";
import { useNow } from "../hooks/useNow.ts";
import { StepList } from "./StepList.tsx";

interface Props {
  runId: string;
  isRunActive: boolean;
  scope: string;
  selectedStep: string | undefined;
  onSelect: (stepName: string) => void;
}

/** Shows a bar for each step in scope, in the order in which they started. */
export function Timeline({ runId, isRunActive, scope, selectedStep, onSelect }: Props) {
  const nowMs = useNow(isRunActive ? 1000 : null);

  function getAxis({ started, ended }: StepPage) {
    const startMs = started ? Date.parse(started) : nowMs;
    const endMs = isRunActive ? nowMs : ended ? Date.parse(ended) : startMs;
    return { startMs, spanMs: Math.max(endMs - startMs, 1) };
  }

  function getBarStyle(step: StepBrief, started: string, page: StepPage) {
    const { startMs, spanMs } = getAxis(page);
    const stepStartMs = Date.parse(started);
    const stepEndMs = step.ended ? Date.parse(step.ended) : isRunActive && isActive(step.status) ? nowMs : stepStartMs;
    return {
      left: `${(100 * (stepStartMs - startMs)) / spanMs}%`,
      width: `${(100 * (stepEndMs - stepStartMs)) / spanMs}%`,
    };
  }

  const renderAxis = (page: StepPage) => (
    <div class="timeline-row muted">
      <span />
      <small>{formatCount(page.total, "step")}</small>
      <small class="axis">
        {[0, 0.5, 1].map((fraction) => (
          <span key={fraction}>{formatDuration(fraction * getAxis(page).spanMs)}</span>
        ))}
      </small>
      <span />
    </div>
  );

  return (
    <div class="timeline">
      <StepList
        key={scope}
        path={getRunPath(runId, "/steps")}
        query={{ parent: scope, order: "started" }}
        renderHeader={renderAxis}
      >
        {(step, page) => (
          <button
            class={`timeline-row ${step.status}`}
            aria-pressed={step.name === selectedStep}
            onClick={() => onSelect(step.name)}
          >
            <StatusIcon status={step.status} />
            <span class="clip">{getShortName(step, scope)}</span>
            <span class="track">{step.started && <span style={getBarStyle(step, step.started, page)} />}</span>
            <small class="muted clip">{formatElapsed(step, nowMs) || step.status}</small>
          </button>
        )}
      </StepList>
    </div>
  );
}
