import { buildPath } from "../api/paths.ts";
import type { AuditEntry } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { AuditTable } from "../components/AuditTable.tsx";
import { Section } from "../components/Section.tsx";

const MAX_ENTRIES = 10;

/** Shows who started, signalled, cancelled or resumed a run. */
export function Activity({ runId }: { runId: string }) {
  const { data: entries = [] } = useResource<AuditEntry[]>(
    buildPath("/audit", { run: runId, limit: MAX_ENTRIES + 1 }),
    { intervalMs: 5000 },
  );
  if (entries.length === 0) return null;
  const auditLink = entries.length > MAX_ENTRIES && (
    <a class="link" href={buildPath("/audit", { run: runId })}>
      Older entries
    </a>
  );
  return (
    <Section title="Activity" tools={auditLink}>
      <AuditTable entries={entries.slice(0, MAX_ENTRIES)} />
    </Section>
  );
}
