import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { ConnectionError } from "../api/client.ts";
import { buildPath } from "../api/paths.ts";
import type { Question, QuestionPage } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { ErrorNote } from "../components/ErrorNote.tsx";
import { OffsetPager } from "../components/OffsetPager.tsx";
import { QuestionCard } from "./QuestionCard.tsx";

const PAGE_SIZE = 50;

interface Props {
  /** Limits the list to this run and its subflows. */
  runId?: string;
  intervalMs?: number;
  /** What to show if no question waits. */
  empty?: ComponentChildren;
}

/**
 * Lists the questions that wait for a person. A card stays in its position after its question has closed, and new cards
 * are appended, so that another question never takes the position of the one that the user is answering.
 */
export function QuestionList({ runId, intervalMs, empty }: Props) {
  const [{ offset, displayed }, setView] = useState({ offset: 0, displayed: new Map<string, Question>() });
  const { data, error } = useResource<QuestionPage>(buildPath("/questions", { run: runId, offset, limit: PAGE_SIZE }), {
    intervalMs,
  });
  const openIds = useMemo(() => new Set(data?.questions.map((question) => question.id)), [data]);
  for (const question of data?.questions ?? []) displayed.set(question.id, question);

  const showPage = (newOffset: number) => setView({ offset: newOffset, displayed: new Map() });
  const closedLabel = offset === 0 ? "No longer waiting" : "Answered, or now on an earlier page";
  return (
    <div class="stack questions">
      {[...displayed.values()].map((question) => (
        <QuestionCard
          key={question.id}
          question={question}
          closedLabel={openIds.has(question.id) ? undefined : closedLabel}
        />
      ))}
      {data && displayed.size === 0 && empty}
      {data && <OffsetPager offset={offset} pageSize={PAGE_SIZE} total={data.total} onChange={showPage} />}
      {/* The button keeps its space while it is invisible, so that a closing question does not move the page. */}
      {displayed.size > 0 && (
        <button
          class={`quiet small ${displayed.size > openIds.size ? "" : "invisible"}`}
          onClick={() => showPage(offset)}
        >
          Hide closed questions
        </button>
      )}
      {!(error instanceof ConnectionError) && <ErrorNote error={error} />}
    </div>
  );
}
