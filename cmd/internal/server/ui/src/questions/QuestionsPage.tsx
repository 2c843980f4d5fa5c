import { useTitle } from "../hooks/useTitle.ts";
import { QuestionList } from "./QuestionList.tsx";

export function QuestionsPage() {
  useTitle("Questions");
  return (
    <>
      <h1>Questions</h1>
      <QuestionList empty={<p class="card empty">No run is waiting for a person.</p>} />
    </>
  );
}
