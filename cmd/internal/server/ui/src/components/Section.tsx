import type { ComponentChildren } from "preact";

interface Props {
  title: string;
  /** Controls to show beside the title. */
  tools?: ComponentChildren;
  children: ComponentChildren;
}

/** A card with a heading. */
export function Section({ title, tools, children }: Props) {
  return (
    <section class="card" aria-label={title}>
      <div class="row tools">
        <h2 class="grow">{title}</h2>
        {tools}
      </div>
      {children}
    </section>
  );
}
