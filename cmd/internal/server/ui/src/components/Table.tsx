import type { ComponentChildren } from "preact";

interface Props<T> {
  class: string;
  /** The column headings. An empty one is a column of buttons. */
  columns: string[];
  rows: T[];
  /** What to show instead of the table if there are no rows. */
  empty: ComponentChildren;
  children: (row: T) => ComponentChildren;
}

export function Table<T>({ class: className, columns, rows, empty, children }: Props<T>) {
  if (rows.length === 0) return <p class="empty">{empty}</p>;
  return (
    <table class={`list ${className}`}>
      <thead>
        <tr>
          {columns.map((column) => (
            <th key={column}>{column || <span class="visually-hidden">Actions</span>}</th>
          ))}
        </tr>
      </thead>
      <tbody>{rows.map(children)}</tbody>
    </table>
  );
}
