import { useState } from "preact/hooks";
import { request } from "../api/client.ts";
import { getRunPath } from "../api/paths.ts";
import type { Question } from "../api/types.ts";
import { ErrorNote } from "../components/ErrorNote.tsx";
import { formatShortTime } from "../format/time.ts";
import { useMutation } from "../hooks/useMutation.ts";
import { type Answer, AnswerControls } from "./AnswerControls.tsx";

/** Sends the answer to the URL of question, which the server accepts only for that very wait. */
function sendAnswer(question: Question, { value, reason }: Answer): Promise<unknown> {
  const query = reason && `&${new URLSearchParams({ reason })}`;
  return request("POST", question.url.replace(/^\/api/, "") + query, { body: value });
}

interface Props {
  question: Question;
  /** Set once the question has left the list, to the text that explains it. */
  closedLabel: string | undefined;
}

export function QuestionCard({ question, closedLabel }: Props) {
  const { isPending, error, execute } = useMutation();
  const [outcome, setOutcome] = useState<string>();
  const finalLabel = outcome ?? closedLabel;
  const prompt = question.prompt || `${question.step} waits for a decision`;
  const submitAnswer = (answer: Answer) =>
    execute(() => sendAnswer(question, answer).then(() => setOutcome(answer.outcome)));

  return (
    <div class={`note question ${finalLabel ? "closed" : "waiting"}`} role="group" aria-label={prompt}>
      <div>
        <strong class="prompt">{prompt}</strong>
        <small class="muted block">
          <a class="link" href={getRunPath(question.run, "", { step: question.step })}>
            {question.flow} › {question.step}
          </a>
          {` · run ${question.run} · signal ${question.signal}`}
          {question.deadline && ` · expires ${formatShortTime(question.deadline, Date.now())}`}
          {question.approvers && ` · approvers: ${question.approvers.join(", ")}`}
        </small>
        <small class="clip outcome" role="status">
          {finalLabel ?? `Waiting since ${formatShortTime(question.since, Date.now())}`}
        </small>
      </div>
      {question.can_answer && (
        <AnswerControls
          question={question}
          isDisabled={isPending || finalLabel !== undefined}
          onAnswer={submitAnswer}
        />
      )}
      <ErrorNote error={error} />
    </div>
  );
}
