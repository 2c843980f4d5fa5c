import { getRunPath } from "../api/paths.ts";
import type { Run, StepDetail, StepPage } from "../api/types.ts";
import { type Resource, useResource } from "../api/useResource.ts";
import { Loaded } from "../components/Loaded.tsx";
import { StatusBadge } from "../components/StatusBadge.tsx";
import { formatCount } from "../format/number.ts";
import { isActive } from "../format/status.ts";
import { Panel } from "../graph/Panel.tsx";
import { LogViewer } from "../log/LogViewer.tsx";
import { canRerun } from "./resume.ts";
import { StepActions } from "./StepActions.tsx";
import { Attempts, Needs, Result, Source, StepFacts } from "./StepDetails.tsx";
import { StepFiles } from "./StepFiles.tsx";

interface Props {
  run: Run;
  name: string;
  resource: Resource<StepDetail>;
  onOpenScope: (parent: string) => void;
  onClose: () => void;
}

export function StepPanel({ run, name, resource, onOpenScope, onClose }: Props) {
  const childCount = useResource<StepPage>(getRunPath(run.id, "/steps", { parent: name, limit: 1 })).data?.total ?? 0;
  return (
    <Panel title={name} badge={resource.data && <StatusBadge status={resource.data.status} />} onClose={onClose}>
      <Loaded resource={resource}>
        {(step) => (
          <>
            <StepFacts step={step} />
            {childCount > 0 && (
              <button onClick={() => onOpenScope(name)}>Open its {formatCount(childCount, "step")}</button>
            )}
            {canRerun(run) && (
              <StepActions
                runId={run.id}
                stepName={name}
                canRerunStep={!step.role && step.started !== undefined}
                canMarkDone={step.status === "failed" || step.status === "cancelled"}
              />
            )}
            <div class="row">
              <h3 class="grow">Log</h3>
              <a class="link small" href={getRunPath(run.id, "/log", { step: name })}>
                Full window
              </a>
            </div>
            <LogViewer runId={run.id} step={name} attemptCount={step.attempts ?? 0} isActive={isActive(step.status)} />
            <Attempts attempts={step.tries ?? []} />
            <Result result={step.result ?? {}} />
            {step.file_count > 0 && (
              <StepFiles key={step.ended} runId={run.id} stepName={name} fileCount={step.file_count} />
            )}
            <Needs names={step.needs} />
            {step.source && <Source excerpt={step.source} />}
          </>
        )}
      </Loaded>
    </Panel>
  );
}
