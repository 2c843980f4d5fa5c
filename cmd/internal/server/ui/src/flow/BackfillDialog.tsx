import { useState } from "preact/hooks";
import { post } from "../api/client.ts";
import { buildPath } from "../api/paths.ts";
import type { BackfillSlot, Flow } from "../api/types.ts";
import { navigate } from "../app/router.ts";
import { Dialog } from "../components/Dialog.tsx";
import { TextField } from "../components/TextField.tsx";
import { formatCount, formatNumber } from "../format/number.ts";
import { formatFullTime } from "../format/time.ts";
import { useMutation } from "../hooks/useMutation.ts";

function Preview({ slots }: { slots: BackfillSlot[] }) {
  const [first, last] = [slots[0], slots.at(-1)];
  if (!first || !last)
    return (
      <p class="note" role="status">
        The schedule has no slot in this range.
      </p>
    );
  const actionCounts = [...Map.groupBy(slots, (slot) => slot.action)].map(
    ([action, group]) => `${formatNumber(group.length)} to ${action}`,
  );
  return (
    <p class="note" role="status">
      {formatCount(slots.length, "slot")} from {formatFullTime(first.time)} to {formatFullTime(last.time)}:{" "}
      {actionCounts.join(", ")}.
    </p>
  );
}

/** Runs past slots of a schedule, after a preview of them. */
export function BackfillDialog({ flow, onClose }: { flow: Flow; onClose: () => void }) {
  const [range, setRange] = useState({ from: "", to: "", rerunsSuccesses: false });
  const [preview, setPreview] = useState<{ range: typeof range; slots: BackfillSlot[] }>();
  const { isPending, error, execute } = useMutation();
  const slots = preview?.range === range ? preview.slots : undefined;

  const requestBackfill = (isDryRun: boolean) =>
    post<BackfillSlot[]>("/backfills", {
      flow: flow.name,
      from: range.from,
      to: range.to,
      rerun: range.rerunsSuccesses ? ["*"] : [],
      dry_run: isDryRun,
    });

  async function submit() {
    if (!slots?.length) return setPreview({ range, slots: await requestBackfill(true) });
    await requestBackfill(false);
    navigate(buildPath("/runs", { flow: flow.name }));
  }

  const timeHint = `2026-03-01 or 2026-03-01 14:30, in ${flow.timezone ?? "the server's time zone"}`;
  return (
    <Dialog
      title={`Backfill ${flow.name}`}
      submitLabel={slots?.length ? "Start the backfill" : "Preview"}
      isPending={isPending}
      error={error}
      onSubmit={() => execute(submit)}
      onClose={onClose}
    >
      <TextField
        label="From"
        name="from"
        value={range.from}
        onInput={(from) => setRange({ ...range, from })}
        hint={timeHint}
        isRequired
      />
      <TextField
        label="To"
        name="to"
        value={range.to}
        onInput={(to) => setRange({ ...range, to })}
        hint="Empty means now."
      />
      <label class="checkbox">
        <input
          type="checkbox"
          checked={range.rerunsSuccesses}
          onChange={(event) => setRange({ ...range, rerunsSuccesses: event.currentTarget.checked })}
        />
        Also rerun slots that succeeded
      </label>
      {slots && <Preview slots={slots} />}
    </Dialog>
  );
}
