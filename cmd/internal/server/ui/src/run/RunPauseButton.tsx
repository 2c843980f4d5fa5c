import { post } from "../api/client.ts";
import { getRunPath } from "../api/paths.ts";
import type { Run } from "../api/types.ts";
import { ConfirmButton } from "../components/ConfirmButton.tsx";

export function RunPauseButton({ run: { id, paused } }: { run: Run }) {
  const label = paused ? "Unpause" : "Pause";
  return (
    <ConfirmButton
      key={label}
      label={label}
      title={`${label} this run?`}
      submitLabel={`${label} the run`}
      sendRequest={() => post(getRunPath(id, paused ? "/unpause" : "/pause"))}
    >
      {paused
        ? "The run starts its remaining steps."
        : "Running steps finish, and no new step starts until the run is unpaused."}
    </ConfirmButton>
  );
}
