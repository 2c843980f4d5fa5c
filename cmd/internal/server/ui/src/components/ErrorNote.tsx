/** Shows an error, if there is one. The lines after the first quote source code, so they keep their alignment. */
export function ErrorNote({ error }: { error: Error | string | undefined }) {
  if (!error) return null;
  const [firstLine, ...otherLines] = (typeof error === "string" ? error : error.message).split("\n");
  return (
    <div class="note failed" role="alert">
      {firstLine}
      {otherLines.length > 0 && <pre tabIndex={0}>{otherLines.join("\n")}</pre>}
    </div>
  );
}
