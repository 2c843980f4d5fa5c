import { post } from "../api/client.ts";
import { getRunPath } from "../api/paths.ts";
import type { Run } from "../api/types.ts";
import { isActive } from "../format/status.ts";

export interface ResumeOptions {
  rerun?: string[];
  mark_done?: string[];
  rerun_failed?: boolean;
}

export function resumeRun(runId: string, options: ResumeOptions = {}): Promise<unknown> {
  return post(getRunPath(runId, "/resume", { steps: "false" }), options);
}

/** Reports whether steps of run can be run again or marked as done. */
export function canRerun(run: Run): boolean {
  return !isActive(run.status) && run.status !== "skipped";
}
