import { post } from "../api/client.ts";
import { getFlowPath } from "../api/paths.ts";
import type { Flow } from "../api/types.ts";
import { useHasRole } from "../app/session.ts";
import { ConfirmButton } from "../components/ConfirmButton.tsx";
import { DialogButton } from "../components/DialogButton.tsx";
import { StartButton } from "../start/StartButton.tsx";
import { BackfillDialog } from "./BackfillDialog.tsx";

function PauseButton({ flow: { name, paused_since } }: { flow: Flow }) {
  const label = paused_since ? "Unpause" : "Pause";
  return (
    <ConfirmButton
      key={label}
      label={label}
      title={`${label} ${name}?`}
      submitLabel={`${label} the flow`}
      sendRequest={() => post(getFlowPath(name, paused_since ? "/unpause" : "/pause"))}
    >
      {paused_since
        ? "Its schedule and triggers start runs again. The flow's catchup setting decides whether missed slots run."
        : "Its schedule and triggers start no runs until it is unpaused. Active runs continue."}
    </ConfirmButton>
  );
}

export function FlowHeader({ flow }: { flow: Flow }) {
  const isOperator = useHasRole("operator");
  const isPausable = Boolean(flow.schedule || flow.triggers?.length || flow.paused_since);
  return (
    <div class="row">
      <h1>{flow.name}</h1>
      <span class="grow" />
      <div class="row">
        {isOperator && isPausable && <PauseButton flow={flow} />}
        {isOperator && flow.schedule && (
          <DialogButton label="Backfill">{(close) => <BackfillDialog flow={flow} onClose={close} />}</DialogButton>
        )}
        <StartButton flowName={flow.name} isPrimary />
      </div>
    </div>
  );
}
