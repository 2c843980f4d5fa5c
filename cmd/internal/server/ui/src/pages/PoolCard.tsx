import { useState } from "preact/hooks";
import type { Pool } from "../api/types.ts";
import { OffsetPager } from "../components/OffsetPager.tsx";
import { Section } from "../components/Section.tsx";
import { StatusBadge } from "../components/StatusBadge.tsx";
import { Subject } from "../components/Subject.tsx";
import { Table } from "../components/Table.tsx";
import { Time } from "../components/Time.tsx";
import { formatCount } from "../format/number.ts";
import { formatFullTime } from "../format/time.ts";

const PAGE_SIZE = 20;

function describeUsage(pool: Pool): string {
  return [
    pool.size && `${pool.used} of ${formatCount(pool.size, "permit")} in use${pool.per_key ? " per key" : ""}`,
    pool.rate && `${formatCount(pool.rate_used, "start")} against a rate of ${pool.rate}`,
    `${pool.waiters.length} waiting`,
    pool.paused_until && `paused until ${formatFullTime(pool.paused_until)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** The steps that hold permits of a pool, followed by those that wait, in order. */
export function PoolCard({ pool }: { pool: Pool }) {
  const [offset, setOffset] = useState(0);
  const entries = [...pool.holders, ...pool.waiters].map((entry, index) => ({
    ...entry,
    queuePosition: index + 1 - pool.holders.length,
  }));
  return (
    <Section
      title={pool.key ? `${pool.name} (${pool.key})` : pool.name}
      tools={<small class="muted">{describeUsage(pool)}</small>}
    >
      <Table
        class="pool"
        columns={["State", "Run", "Step", "Permits", "Since"]}
        rows={entries.slice(offset, offset + PAGE_SIZE)}
        empty="No step uses this pool now."
      >
        {(entry) => (
          <tr key={`${entry.run} ${entry.step}`}>
            <td>
              {entry.queuePosition > 0 ? (
                <StatusBadge status="queued" label={`waiting, #${entry.queuePosition}`} />
              ) : (
                <StatusBadge status="running" label="holding" />
              )}
            </td>
            <td>
              <Subject flow={entry.flow} runId={entry.run} />
            </td>
            <td>
              {entry.step}
              <small class="muted block">{entry.reason}</small>
            </td>
            <td>{formatCount(entry.weight, "permit")}</td>
            <td>
              <Time time={entry.since} />
            </td>
          </tr>
        )}
      </Table>
      <OffsetPager offset={offset} pageSize={PAGE_SIZE} total={entries.length} onChange={setOffset} />
    </Section>
  );
}
